from op_extension import ops as ops
