// Runs one step of a curve on a block of values.
#pragma once

#include "loops/loops.h"
#include "pixels/curve.h"

namespace augpad {

template <class Real>
using CurveLoop = void (*)(Real* result, const Real* a, const Real* b, const Real* c, Index count);

struct CurveLoops {
  static constexpr int kSteps = static_cast<int>(CurveStep::power) + 1;
  CurveLoop<float> floats[kSteps];
  CurveLoop<double> doubles[kSteps];
};
AUGPAD_DECLARE_LOOPS(CurveLoops, curve_loops)

}  // namespace augpad
