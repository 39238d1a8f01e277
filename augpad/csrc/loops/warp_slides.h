// Blending warps of planes of bytes that slide each row along itself, as shifts and shears along x
// do. All pixels of a row then have the same weights, and their taps lie side by side.
#pragma once

#include <cstring>

#include "loops/warp_blending.h"

namespace augpad {
namespace {

constexpr Index kSlidColumns = 1024;
using SlidLine = Byte[kSlidColumns + 64];

// An axis on which the pixels fall on their source has nothing to blend.
template <int Taps, bool BlendsAcross, bool BlendsDown>
AUGPAD_STAGE void blend_lines(Byte* __restrict to, const SlidLine* __restrict lines, Index count,
                              Bits32 x_part, Bits32 y_part) {
  constexpr int kBase = Taps / 2 - 1;
  const float x = fraction_of(x_part), y = fraction_of(y_part);
  for (Index k = 0; k < count; ++k) {
    const auto tap = [&](int v, int u) -> int {
      return lines[BlendsDown ? v : kBase][k + (BlendsAcross ? u : kBase)];
    };
    if constexpr (Taps == 2) {
      to[k] = static_cast<Byte>(blend_bytes(tap, x_part, y_part));
    } else {
      const auto row = [&](int v) {
        const auto at = [&](int u) { return static_cast<float>(tap(v, u)); };
        return BlendsAcross ? blend_taps<4, float>({at(0), at(1), at(2), at(3)}, x) : at(kBase);
      };
      const float value =
          BlendsDown ? blend_taps<4, float>({row(0), row(1), row(2), row(3)}, y) : row(kBase);
      to[k] = static_cast<Byte>(Blending<Byte, 4>::rounded(value));
    }
  }
}

// Copies `count` pixels of a row from column `x` on, with the fill for those that do not exist.
inline void read_line(Byte* line, const Picture& plane, Index y, Index x, Index count, Byte fill) {
  const Index first = x < 0 ? -x : 0, end = plane.width - x < count ? plane.width - x : count;
  const bool is_seen = y >= 0 && y < plane.height && first < end;
  if (!is_seen || first > 0 || end < count) std::memset(line, fill, count);
  if (is_seen)
    std::memcpy(line + first, plane.data + y * plane.row_stride + x + first, end - first);
}

template <int Taps>
void slide_plane(const Picture& from, const Picture& to, const Warp& warp, Byte fill, Index first,
                 Index last) {
  constexpr int kBase = Taps / 2 - 1;
  const Position xs(warp.affine.x, Taps), ys(warp.affine.y, Taps);
  alignas(64) SlidLine lines[Taps];
  for (Index row = first; row < last; ++row) {
    const Index y = ys(row, 0) >> 32;
    const auto x_part = static_cast<Bits32>(xs(row, 0)), y_part = static_cast<Bits32>(ys(row, 0));
    const auto blend =
        x_part ? (y_part ? blend_lines<Taps, true, true> : blend_lines<Taps, true, false>)
               : blend_lines<Taps, false, true>;
    for (Index column = 0; column < to.width; column += kSlidColumns) {
      const Index count = to.width - column < kSlidColumns ? to.width - column : kSlidColumns;
      const Index x = xs(row, column) >> 32;
      Byte* const made = to.data + row * to.row_stride + column;
      if (!x_part && !y_part) {
        read_line(made, from, y + kBase, x + kBase, count, fill);
        continue;
      }
      for (int v = y_part ? 0 : kBase; v < (y_part ? Taps : kBase + 1); ++v)
        read_line(lines[v], from, y + v, x, count + Taps - 1, fill);
      blend(made, lines, count, x_part, y_part);
    }
  }
}

// False if the warp is of another kind.
AUGPAD_APART bool warp_slides(const Picture& source, const Picture& destination, const Warp& warp,
                              Index first, Index last) {
  constexpr Index kLeastWidth = 64;  // for shorter rows, tiles are quicker
  if (warp.taps == 1 || source.type != Scalar::uint8 || warp.mode != Mode::constant ||
      warp.affine.x.per_column != 1 || warp.affine.y.per_column != 0 || source.pixel_stride != 1 ||
      destination.pixel_stride != 1 || destination.width < kLeastWidth) {
    return false;
  }
  for (Index c = 0; c < source.channels; ++c) {
    Picture from = source, to = destination;
    from.data += c * from.channel_stride, to.data += c * to.channel_stride;
    (warp.taps == 2 ? slide_plane<2> : slide_plane<4>)(from, to, warp, warp.fill[c], first, last);
  }
  return true;
}

}  // namespace
}  // namespace augpad
