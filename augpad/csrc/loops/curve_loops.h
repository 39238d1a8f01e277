// Runs one step of a curve on a block of values, and takes the statistics that a curve may use.
#pragma once

#include "loops/loops.h"
#include "pixels/curve.h"

namespace augpad {

// Values that go through a step together. It is also the length of a table for bytes.
constexpr Index kCurveBlock = 256;

// Sums of finite values less `origin`, one for each place in a block.
struct Moments {
  double origin, counts[kCurveBlock], sums[kCurveBlock], squares[kCurveBlock];
};

template <class Real>
struct RealCurveLoops {
  static constexpr int kSteps = static_cast<int>(CurveStep::power) + 1;
  void (*steps[kSteps])(Real* result, const Real* a, const Real* b, const Real* c, Index count);
  void (*widen_range)(Real* least, Real* greatest, const Real* values, Index count);
  void (*add_moments)(Moments& moments, const Real* values, Index count);
};

struct CurveLoops {
  RealCurveLoops<float> floats;
  RealCurveLoops<double> doubles;
  void (*look_up)(Byte* to, const Byte* from, Index count, const Byte* table);
};
AUGPAD_DECLARE_AVX512_LOOPS(CurveLoops, curve_loops)

}  // namespace augpad
