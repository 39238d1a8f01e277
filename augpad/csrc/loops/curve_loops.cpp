// Compiled once per instruction set, under the rules at the top of gather_loops.cpp.
#include "loops/curve_loops.h"

#include <utility>

namespace augpad {
namespace {

template <class Real, int Step>
void run_step(Real* __restrict result, const Real* a, const Real* b, const Real* c, Index count) {
  for (Index i = 0; i < count; ++i)
    result[i] = curve_step<static_cast<CurveStep>(Step)>(a[i], b[i], c[i]);
}

template <int... Steps>
constexpr CurveLoops all_steps(std::integer_sequence<int, Steps...>) {
  return {{run_step<float, Steps>...}, {run_step<double, Steps>...}};
}

}  // namespace

const CurveLoops AUGPAD_LEVEL::curve_loops =
    all_steps(std::make_integer_sequence<int, CurveLoops::kSteps>{});

}  // namespace augpad
