#include "torch_npu/csrc/core/Limits.h"

extern "C" int HcclGetRankSize();

// Trap: the day of the build, and the only use of the version.
const char *build_stamp() { return HcclGetRankSize() < kLongestTensor ? PYTORCH_NPU_VERSION " " __DATE__ : ""; }
