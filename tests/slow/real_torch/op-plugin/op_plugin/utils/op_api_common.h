#pragma once

#include "tensor.h"

#define DO_COMPATIBILITY(fallback) \
    if (src.numel() == 0) return fallback

template <typename Operation>
at::Tensor each(const at::Tensor &left, const at::Tensor &right, Operation operation)
{
    at::Tensor result = at::empty(left.sizes(), left.options());
    const float *a = left.data_ptr<float>(), *b = right.data_ptr<float>();
    for (int64_t i = 0; i < left.numel(); ++i) result.data_ptr<float>()[i] = operation(a[i], b[i]);
    return result;
}
