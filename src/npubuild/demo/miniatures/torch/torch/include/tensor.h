// A stand-in for torch's headers.
#pragma once

namespace at {
struct Tensor {
    int size;
    double values[16];
    // Trap: where torch is installed ends up in the library.
    const char *made_in = __FILE__;
};
}  // namespace at
