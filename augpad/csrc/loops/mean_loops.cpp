// Compiled once per instruction set; see gather_loops.cpp.
#include "loops/mean_loops.h"

#include <string.h>

#include <type_traits>

namespace augpad {
namespace {

// A choice by bits, as compilers do not vectorise a branch between floats that might trap.
template <class Real>
inline Real select(bool condition, Real chosen, Real otherwise) {
  using Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
  Bits a, b;
  memcpy(&a, &chosen, sizeof a);
  memcpy(&b, &otherwise, sizeof b);
  const Bits mask = Bits{0} - condition, bits = (a & mask) | (b & ~mask);
  memcpy(&chosen, &bits, sizeof bits);
  return chosen;
}

template <class Real>
inline Real at_least(Real value, Real least) {
  return value > least ? value : least;
}

template <class Real>
void add_weights(Real* __restrict sums, const Real* curve, Real scale, Real least, Index count) {
  for (Index i = 0; i < count; ++i) sums[i] += at_least(scale * curve[i], least);
}

template <class Real>
void to_shares(Real* __restrict sums, const Real* curve, Real scale, Real least, Index count) {
  for (Index i = 0; i < count; ++i) {
    const Real weight = at_least(scale * curve[i], least);
    sums[i] = weight / (sums[i] + weight);
  }
}

template <class Real>
void approach(Real* __restrict means, const Real* values, const Real* shares, Index count) {
  for (Index i = 0; i < count; ++i) {
    const Real mean = means[i], value = values[i], share = shares[i], step = value - mean;
    means[i] = select(step - step == 0, mean + share * step, mean * (1 - share) + value * share);
  }
}

template <class Real>
constexpr MeanRowLoops<Real> kRowLoops{add_weights<Real>, to_shares<Real>, approach<Real>};

}  // namespace

const MeanLoops AUGPAD_LEVEL::mean_loops{kRowLoops<float>, kRowLoops<double>};

}  // namespace augpad
