#pragma once

#include "tensor.h"

// Trap: this can return, so a log line must come before it.
#define DO_COMPATIBILITY(fallback) \
    if (src.size < 8) return fallback

template <typename Operation>
at::Tensor each(at::Tensor left, const at::Tensor &right, Operation operation)
{
    for (int i = 0; i < left.size; ++i) left.values[i] = operation(left.values[i], right.values[i]);
    return left;
}
