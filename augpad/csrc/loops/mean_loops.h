// The loops that blend a row of a tile into a running mean. tools/_means.py has the arithmetic.
#pragma once

#include "loops/loops.h"

namespace augpad {

// Along a row, the weight of element i is `scale * curve[i]`, or `least` if that is more.
template <class Real>
struct MeanRowLoops {
  void (*add_weights)(Real* sums, const Real* curve, Real scale, Real least, Index count);
  // Replaces each sum of earlier weights by this row's share of the new sum.
  void (*to_shares)(Real* sums, const Real* curve, Real scale, Real least, Index count);
  void (*approach)(Real* means, const Real* values, const Real* shares, Index count);
};

struct MeanLoops {
  MeanRowLoops<float> floats;
  MeanRowLoops<double> doubles;
};

AUGPAD_DECLARE_AVX512_LOOPS(MeanLoops, mean_loops)

}  // namespace augpad
