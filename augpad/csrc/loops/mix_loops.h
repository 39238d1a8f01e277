// The loops that blend whole images.
#pragma once

#include "loops/loops.h"

namespace augpad {

// Gives the partner this share of `own`. Both are dense and aligned floats, or doubles.
using Blend = void (*)(Byte* own, const Byte* partner, Index count, double share);

struct MixLoops {
  Blend floats, doubles;
  // Adds `weight` times each byte to its sum, or with `is_first` starts the sum so.
  void (*add_bytes)(float* sums, const Byte* bytes, Index count, float weight, bool is_first);
};

AUGPAD_DECLARE_LOOPS(MixLoops, mix_loops)

}  // namespace augpad
