// The loop that blends two samples.
#pragma once

#include "loops/loops.h"

namespace augpad {

// Gives the partner this share of `own`. Both are dense and aligned floats, or doubles.
using Blend = void (*)(Byte* own, const Byte* partner, Index count, double share);

struct MixLoops {
  Blend floats, doubles;
};

AUGPAD_DECLARE_LOOPS(MixLoops, mix_loops)

}  // namespace augpad
