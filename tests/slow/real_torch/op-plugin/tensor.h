#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
