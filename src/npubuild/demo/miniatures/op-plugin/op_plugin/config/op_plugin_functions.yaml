# Each operator has a function of its name in op_plugin/ops.
operators:
  - add
  - mul
  - sub
  - negate
