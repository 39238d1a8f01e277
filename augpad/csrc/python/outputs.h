// New arrays for the kernels to fill.
#pragma once

#include "python/arrays.h"

namespace augpad {

// As `new_array`, but a large one starts on a cache line. `bytes` is its size.
nb::object new_output(nb::handle dtype, int rank, const npy_intp* shape, const npy_intp* strides,
                      Index bytes);

}  // namespace augpad
