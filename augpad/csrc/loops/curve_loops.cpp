// Compiled once per instruction set, under the rules at the top of gather_loops.cpp.
#include "loops/curve_loops.h"

#include <utility>

#include "loops/byte_tables.h"

namespace augpad {
namespace {

template <class Real, int Step>
void run_step(Real* __restrict result, const Real* a, const Real* b, const Real* c, Index count) {
  for (Index i = 0; i < count; ++i)
    result[i] = curve_step<static_cast<CurveStep>(Step)>(a[i], b[i], c[i]);
}

template <class Real>
void widen_range(Real* __restrict least, Real* __restrict greatest, const Real* values,
                 Index count) {
  for (Index i = 0; i < count; ++i) {
    const Real value = values[i] + values[i] * 0;  // an infinity becomes NaN, which is left out
    least[i] = value < least[i] ? value : least[i];
    greatest[i] = value > greatest[i] ? value : greatest[i];
  }
}

template <class Real>
void add_moments(Moments& __restrict moments, const Real* __restrict values, Index count) {
  const double origin = moments.origin;
  for (Index i = 0; i < count; ++i) {
    const double difference = values[i] - origin;
    const bool is_finite = difference - difference == 0;
    const double term = is_finite ? difference : 0;
    moments.counts[i] += is_finite ? 1.0 : 0.0;
    moments.sums[i] += term;
    moments.squares[i] += term * term;
  }
}

template <class Real, int... Steps>
constexpr RealCurveLoops<Real> loops_for(std::integer_sequence<int, Steps...>) {
  return {{run_step<Real, Steps>...}, widen_range<Real>, add_moments<Real>};
}

constexpr auto kAllSteps = std::make_integer_sequence<int, RealCurveLoops<float>::kSteps>{};

}  // namespace

const CurveLoops AUGPAD_LEVEL::curve_loops{loops_for<float>(kAllSteps),
                                           loops_for<double>(kAllSteps), look_up_bytes};

}  // namespace augpad
