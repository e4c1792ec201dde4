#include "torch_npu/csrc/libs/torch_npu.h"

void torch_npu::init_npu(const std::string &) {}
