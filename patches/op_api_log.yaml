doc: Makes clone print "antares-test", which shows that the wheel in use is the one built here.
edits:
  - file: &clone torch_npu/csrc/aten/ops/op_api/CloneKernelOpApi.cpp
    after: '\A(?s:.*?)^#include .*$'  # the first include
    insert: '#include <cstdio>'
  # Right after the opening brace, since the first statement is a macro that can return.
  - file: *clone
    after: '\bNPUNativeOpApiFunctions::clone\([^)]*\)\s*\{'
    insert: |2
          std::puts("antares-test");
          std::fflush(stdout);
