// The loops that equalise an image tile by tile. Each works on one row.
#pragma once

#include "loops/loops.h"

namespace augpad {

// `Bin` also holds a new level.
template <class Bin>
struct BinLoops {
  // Rounds `values * scale` to the nearest bin.
  void (*to_bins)(Bin* bins, const float* values, float scale, Index count);
  void (*look_up)(Bin* levels, const Bin* bins, Index count, const Bin* table);
  // Blends the levels that four tiles give: upper left, upper right, lower left and lower right.
  void (*blend)(float* to, Bin* const* levels, const float* across, float down, Index count);
};

struct TileLoops {
  static constexpr Index kWhole = 32;  // these two round the count up to a multiple of this
  // Replaces the second of three planes by the pixels' lightness, from 0 to `white`.
  void (*to_lightness)(float* const* planes, float white, Index count);
  // Gives the pixels of three planes a lightness, which is `top` for white.
  void (*relight)(float* const* planes, float white, const float* lightness, float top,
                  Index count);
  BinLoops<Byte> bytes;
  BinLoops<Bits16> words;
};
AUGPAD_DECLARE_AVX512_LOOPS(TileLoops, tile_loops)

}  // namespace augpad
