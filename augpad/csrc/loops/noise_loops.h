// Makes runs of keyed noise.
#pragma once

#include "loops/loops.h"
#include "pixels/noise.h"

namespace augpad {

struct NoiseLoops {
  // The noise at `count` places from `first` on. One block of Threefry serves four places, and each
  // takes 16 of its bits to pick from the table of `kQuantiles` values.
  void (*pick)(float* to, NoiseKey key, Index first, Index count, const float* table);
};
AUGPAD_DECLARE_AVX512_LOOPS(NoiseLoops, noise_loops)

}  // namespace augpad
