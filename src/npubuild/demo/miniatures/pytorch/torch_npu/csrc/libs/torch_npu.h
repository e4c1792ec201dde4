// A stand-in for the header of libtorch_npu.
#pragma once

#include <string>

namespace torch_npu {
void init_npu(const std::string &device);
}
