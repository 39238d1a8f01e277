// The ufunc that blends the tiles of `predict_tiled`. tiling/_canvas.py has its portable form.
#include "python/arrays.h"
#include "python/entries.h"
// After arrays.h, which configures NumPy's headers.
#include <numpy/ufuncobject.h>

#include <cstring>
#include <type_traits>

namespace augpad {
namespace {

// A choice by bits, as compilers do not vectorise a branch between floats that might trap.
template <class Real>
Real select(bool condition, Real chosen, Real otherwise) {
  using Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
  Bits a, b;
  std::memcpy(&a, &chosen, sizeof a);
  std::memcpy(&b, &otherwise, sizeof b);
  const Bits mask = Bits{0} - condition, bits = (a & mask) | (b & ~mask);
  std::memcpy(&chosen, &bits, sizeof bits);
  return chosen;
}

template <class Real>
Real approach(Real mean, Real value, Real share) {
  const Real step = value - mean;
  const Real moved =
      select(step - step == 0, mean + share * step, mean * (1 - share) + value * share);
  return select(share == 1, value, moved);
}

template <class Real>
void approach_all(char** arrays, const npy_intp* lengths, const npy_intp* strides, void*) {
  const npy_intp count = lengths[0], size = sizeof(Real);
  const auto at = [&](int array, npy_intp i) {
    return reinterpret_cast<Real*>(arrays[array] + i * strides[array]);
  };
  Real* const means = at(0, 0);
  const Real *const values = at(1, 0), *const shares = at(2, 0);
  const bool is_dense =
      means == at(3, 0) && strides[0] == size && strides[1] == size && strides[3] == size;
  if (is_dense && strides[2] == size) {
    for (npy_intp i = 0; i < count; ++i) means[i] = approach(means[i], values[i], shares[i]);
  } else if (is_dense && strides[2] == 0 && count > 0) {
    const Real share = *shares;
    for (npy_intp i = 0; i < count; ++i) means[i] = approach(means[i], values[i], share);
  } else {
    for (npy_intp i = 0; i < count; ++i) *at(3, i) = approach(*at(0, i), *at(1, i), *at(2, i));
  }
}

}  // namespace

nb::object make_approach() {
  if (PyUFunc_ImportUFuncAPI() < 0) throw nb::python_error();
  static PyUFuncGenericFunction loops[] = {approach_all<float>, approach_all<double>};
  static const char types[] = {NPY_FLOAT,  NPY_FLOAT,  NPY_FLOAT,  NPY_FLOAT,
                               NPY_DOUBLE, NPY_DOUBLE, NPY_DOUBLE, NPY_DOUBLE};
  return checked(PyUFunc_FromFuncAndData(loops, nullptr, types, 2, 3, 1, PyUFunc_None, "approach",
                                         nullptr, 0));
}

}  // namespace augpad
