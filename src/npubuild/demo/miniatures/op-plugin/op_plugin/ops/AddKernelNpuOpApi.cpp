#include "op_plugin/utils/op_api_common.h"

at::Tensor op_add(const at::Tensor &left, const at::Tensor &right)
{
    return each(left, right, [](double a, double b) { return a + b; });
}
