#include <torch_npu/torch_npu.h>

#include <string>

// The name of this function in the library depends on the ABI, since it takes a std::string.
int main() { torch_npu::init_npu(std::string("npu:0")); }
