// Covers a box with noise. It mirrors ops/_noise.py.
#pragma once

#include "cuda/frames.h"
#include "pixels/noise.h"

namespace augpad {

template <class Pass, int Rank>
AUGPAD_PIXEL void noise_pass(const Pass& pass, const Work<Rank, Rank>& work) {
  constexpr Index kSize = Pass::to_size;
  constexpr bool kHasTable = decltype(pass.table)::size > 0;
  constexpr Index kBits = kHasTable ? 16 : 8 * kSize;
  const NoiseKey key{static_cast<Bits32>(pass.key[0]), static_cast<Bits32>(pass.key[1])};
  for_each_picture<Pass>(work, kAnyBlocks, [&](const Picture& from, const Picture& to, Team team) {
    for_each_pixel(to.height, to.width, team, [&](Index y, Index x) {
      const bool is_inside =
          y >= pass.rows[0] && y < pass.rows[1] && x >= pass.columns[0] && x < pass.columns[1];
      const Index row = Pass::is_solid ? 0 : y, bit = Pass::is_solid ? 0 : x * kBits;
#pragma unroll 1
      for (Index c = 0; c < to.channels; ++c) {
        Byte* const element = element_at(to, y, x, c);
        if (!is_inside) {
          copy_element(element, element_at(from, y, x, c), kSize);
          continue;
        }
        const auto bits = noise_block(key, bit / 64, c * to.height + row) >> bit % 64;
        if constexpr (kHasTable) {
          copy_element(element, pass.table.data + bits % kQuantiles * kSize, kSize);
        } else {
          write_low_bits(element, static_cast<Index>(bits), kSize);
        }
      }
    });
  });
}

}  // namespace augpad
