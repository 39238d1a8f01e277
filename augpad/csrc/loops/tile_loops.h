// The loops that equalise an image tile by tile. Each works on one row, whose planes are floats.
#pragma once

#include "loops/loops.h"

namespace augpad {

struct TileLoops {
  // Replaces the first of three planes by the pixels' lightness, from 0 to `white`.
  void (*to_lightness)(float* const* planes, float white, Index count);
  // Gives the pixels of three planes a lightness, which is `top` for white.
  void (*relight)(float* const* planes, float white, const float* lightness, float top,
                  Index count);
  // Rounds `values * scale` to the bins from 0 to `top`.
  void (*to_bins)(Bits16* bins, const float* values, float scale, float top, Index count);
  // Blends the levels that four tiles give each pixel's bin. `above` and `below` are the tables of
  // two rows of tiles, with `pitch` neighbouring tiles for each bin. A pixel takes the tile in
  // `lefts`, and by its share in `across` the next.
  void (*blend)(float* levels, const Bits16* bins, const Bits16* above, const Bits16* below,
                Index pitch, const Bits16* lefts, const float* across, float down, Index count);
};
AUGPAD_DECLARE_AVX512_LOOPS(TileLoops, tile_loops)

}  // namespace augpad
