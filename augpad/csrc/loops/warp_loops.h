// What a warp computes, and the tuned loops that compute it.
//
// Output pixel (row, column) reads the source at
//     x = x.per_column * column + (x.per_row * row + x.start)
// and likewise y. The six numbers are multiples of 2^-32, so near the image these sums are exact,
// in float64 and in fixed point alike. The taps are blended along x and then along y, by the
// functions at the end of this file: in float32 for types that fit in it, and otherwise in float64.
#pragma once

#include <limits>

#include "gather/recipe.h"
#include "loops/loops.h"
#include "passes/picture.h"

namespace augpad {

// One source coordinate, as a function of the output pixel.
struct Coordinate {
  double per_column, per_row, start;
};

struct Warp {
  Coordinate x, y;
  int taps;  // per axis: 1 is nearest, 2 bilinear and 4 bicubic
  Mode mode;
  const Byte* fill;  // an element per channel
  Index item_size;   // of an element, since nearest moves any type
};

constexpr double kWarpUnit = 4294967296.0;  // 2^32

struct WarpLoops {
  static constexpr Index kRun = 32;  // output pixels that are made together
  // The tuned loops need sizes, and positions up to a run past each row's end, to be below this.
  static constexpr Index kMaxCoordinate = Index{1} << 20;

  // Writes rows `first` to `last - 1`, or returns false if it has no loop for this type. Offsets
  // within one channel of the source must fit in 32 bits.
  bool (*warp)(const Picture& source, const Picture& destination, const Warp& warp, Index first,
               Index last);
};

AUGPAD_DECLARE_LOOPS(WarpLoops, warp_loops)

// The first tap is at the floor of a position plus this.
static inline double first_tap(int taps) { return 1 - 0.5 * taps; }

static inline Index warp_period(Mode mode, Index extent) {
  return mode == Mode::reflect     ? 2 * extent - 2
         : mode == Mode::symmetric ? 2 * extent
         : mode == Mode::wrap      ? extent
                                   : 0;
}

// A position's fraction comes as a `part` of 2^32. This keeps the bits that a float32 can.
static inline float fraction_of(std::uint32_t part) {
  return static_cast<float>(static_cast<std::int32_t>(part >> 8)) * 0x1p-24f;
}

// Bilinear on uint8 alone is in 16-bit integers, which halves its time: values have 6 bits of
// fraction, and weights 15. `tap(row, column)` gives the four bytes.
template <class Tap>
static inline std::int32_t blend_bytes(Tap tap, std::uint32_t x_part, std::uint32_t y_part) {
  const auto blend = [](std::int32_t a, std::int32_t b, std::uint32_t part) {
    return a + (((b - a) * static_cast<std::int32_t>(part >> 17) + (1 << 14)) >> 15);
  };
  const auto row = [&](int v) { return blend(tap(v, 0) << 6, tap(v, 1) << 6, x_part); };
  return (blend(row(0), row(1), y_part) + 32) >> 6;
}

// The value at `fraction` past the last tap of the first half.
template <int Taps, class Real>
static inline Real blend_taps(const Real (&taps)[Taps], Real fraction) {
  if constexpr (Taps == 2) {
    return taps[0] + fraction * (taps[1] - taps[0]);
  } else {
    // The cubic of Pillow's warps, whose parameter is -1. Differences keep a flat image flat.
    const Real left = taps[1] - taps[0], right = taps[3] - taps[2];
    const Real cubed = left + right, squared = -(left + cubed), linear = taps[2] - taps[0];
    return taps[1] + fraction * (linear + fraction * (squared + fraction * cubed));
  }
}

// The same, except that no NaN spreads through a weight of 0, and an infinite fill stays infinite.
template <int Taps, class Real>
static inline Real blend_any_taps(const Real (&taps)[Taps], Real fraction) {
  constexpr Real kInfinity = std::numeric_limits<Real>::infinity();
  const Real blended = blend_taps(taps, fraction), tap = taps[Taps / 2 - 1];
  if (blended == blended) return blended;
  return fraction == 0 || tap == kInfinity || tap == -kInfinity ? tap : blended;
}

}  // namespace augpad
