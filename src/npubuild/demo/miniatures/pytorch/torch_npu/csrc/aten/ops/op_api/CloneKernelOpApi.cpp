// A stand-in for the file that the log patch edits.
#include "op_plugin/utils/op_api_common.h"
#include "torch_npu/csrc/aten/NPUOpApiNativeFunctions.h"

namespace at_npu {
namespace native {

struct NPUNativeFunctions {
    static at::Tensor clone(const at::Tensor &src, int) { return src; }
};

at::Tensor NPUNativeOpApiFunctions::clone(const at::Tensor &src, int format)
{
    DO_COMPATIBILITY(NPUNativeFunctions::clone(src, format));
    return each(src, src, [](double value, double) { return value; });
}

}  // namespace native
}  // namespace at_npu
