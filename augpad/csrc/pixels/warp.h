// A warp: a map gives each output pixel its place in the source, and a sampler reads around that.
// The taps are blended along x and then along y.
#pragma once

#include "pixels/boundary.h"

namespace augpad {

constexpr double kWarpUnit = 4294967296.0;  // 2^32

// Along one axis of the source: the index of a pixel's first tap, and how far past it the pixel is.
struct Tap {
  Index index;
  Bits32 part;  // of 2^32
};

struct Place {
  Tap x, y, z;  // a picture has no z
};

// The first tap is at the floor of a position plus this.
AUGPAD_PIXEL double first_tap(int taps) { return 1 - 0.5 * taps; }

// Maps ---------------------------------------------------------------------------------------

enum class MapKind { affine, projective, field };

// `per_column * column + (per_row * row + start)`
template <class Real>
struct Line {
  Real per_column, per_row, start;
};

// The numbers are multiples of 2^-32, so near the image its sums are exact, in float64 and in fixed
// point alike.
struct AffineMap {
  Line<double> x, y, z;
};

// To a multiple of 2^-32. That also makes the cosine of a right angle 0.
AUGPAD_PIXEL double round_to_grid(double value) {
  return floor(value * kWarpUnit + 0.5) / kWarpUnit;
}

AUGPAD_PIXEL Line<double> on_grid(const Line<double>& line) {
  return {round_to_grid(line.per_column), round_to_grid(line.per_row), round_to_grid(line.start)};
}

AUGPAD_PIXEL Tap tap_on(const Line<double>& line, int taps, Index row, Index column) {
  constexpr double kFar = 0x1p40;
  double position = line.per_column * static_cast<double>(column) +
                    (line.per_row * static_cast<double>(row) + line.start);
  position = (position > -kFar ? (position < kFar ? position : kFar) : -kFar) + first_tap(taps);
  Index index = static_cast<Index>(position);
  index -= static_cast<double>(index) > position;
  return {index, static_cast<Bits32>(
                     static_cast<Index>((position - static_cast<double>(index)) * kWarpUnit))};
}

AUGPAD_PIXEL Place place_of(const AffineMap& map, int taps, Index row, Index column) {
  return {tap_on(map.x, taps, row, column), tap_on(map.y, taps, row, column),
          tap_on(map.z, taps, row, column)};
}

// It takes a pixel to (x / w, y / w), in float32. What lies past the horizon, where w is not above
// 0, is far outside the source.
struct ProjectiveMap {
  Line<float> x, y, w;
  // For a part of the whole: where the output starts in it, and where the source does.
  int left, top, source_left, source_top;
};

// In 32-bit numbers, as a loop over these is vectorised.
struct ProjectedTap {
  int index;
  Bits32 part;
};

AUGPAD_PIXEL float height_on(const Line<float>& line, float row, float column) {
  return line.per_column * column + (line.per_row * row + line.start);
}

// `x` and `w` come from `height_on`.
AUGPAD_PIXEL float projected(float x, float w) {
  constexpr float kFar = 0x1p29f;
  const float position = x * (1 / w), below = position < kFar ? position : kFar;
  return (w > 0) & (position > -kFar) ? below : -kFar;
}

// For a position to which `first_tap` has been added.
AUGPAD_PIXEL ProjectedTap tap_at(float position) {
  constexpr int kLastPart = (1 << 24) - 1;
  int index = static_cast<int>(position);
  index -= static_cast<float>(index) > position;
  const int part = static_cast<int>((position - static_cast<float>(index)) * 0x1p24f);
  return {index, static_cast<Bits32>(part < kLastPart ? part : kLastPart) << 8};
}

AUGPAD_PIXEL Place place_of(const ProjectiveMap& map, int taps, Index row, Index column) {
  const float r = static_cast<float>(row + map.top), c = static_cast<float>(column + map.left);
  const float w = height_on(map.w, r, c), shift = static_cast<float>(first_tap(taps));
  const ProjectedTap x = tap_at(projected(height_on(map.x, r, c), w) + shift),
                     y = tap_at(projected(height_on(map.y, r, c), w) + shift);
  return {{x.index - map.source_left, x.part}, {y.index - map.source_top, y.part}, {}};
}

// The sampler --------------------------------------------------------------------------------

struct Sampler {
  int taps;  // per axis: 1 is nearest, 2 bilinear and 4 bicubic
  Mode mode;
  const Byte* fill;  // an element per channel
  Index item_size;   // of an element, since nearest moves any type
};

// A position's fraction comes as a `part` of 2^32. This keeps the bits that a float32 can.
AUGPAD_PIXEL float fraction_of(Bits32 part) {
  return static_cast<float>(static_cast<int>(part >> 8)) * 0x1p-24f;
}

// Bilinear on uint8 alone is in 16-bit integers, which halves its time: values have 6 bits of
// fraction, and weights 15. `tap(row, column)` gives the four bytes.
template <class Tap>
AUGPAD_PIXEL int blend_bytes(Tap tap, Bits32 x_part, Bits32 y_part) {
  const auto blend = [](int a, int b, Bits32 part) {
    return a + (((b - a) * static_cast<int>(part >> 17) + (1 << 14)) >> 15);
  };
  const auto row = [&](int v) { return blend(tap(v, 0) << 6, tap(v, 1) << 6, x_part); };
  return (blend(row(0), row(1), y_part) + 32) >> 6;
}

// The value at `fraction` past the last tap of the first half.
template <int Taps, class Real>
AUGPAD_PIXEL Real blend_taps(const Real (&taps)[Taps], Real fraction) {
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
AUGPAD_PIXEL Real blend_any_taps(const Real (&taps)[Taps], Real fraction) {
  const Real blended = blend_taps(taps, fraction), tap = taps[Taps / 2 - 1];
  if (blended == blended) return blended;
  return fraction == 0 || tap - tap != 0 ? tap : blended;
}

// `tap(row, column)` gives the address of each.
template <int Taps, class Real, class TapAt>
AUGPAD_PIXEL Real blend_plane(Scalar type, TapAt tap, Real across, Real down) {
  Real rows[Taps], row[Taps];
  for (int v = 0; v < Taps; ++v) {
    for (int u = 0; u < Taps; ++u) row[u] = read_real<Real>(tap(v, u), type);
    rows[v] = blend_any_taps(row, across);
  }
  return blend_any_taps(rows, down);
}

// Writes all channels of one output pixel, which are `channel_stride` bytes apart.
template <int Taps>
AUGPAD_PIXEL void sample_pixel(Byte* to, Index channel_stride, const Picture& from,
                               const Sampler& sampler, const Place& place) {
  Index columns[Taps], rows[Taps];
  for (int i = 0; i < Taps; ++i) {
    columns[i] = source_index(place.x.index + i, from.width, sampler.mode);
    rows[i] = source_index(place.y.index + i, from.height, sampler.mode);
  }
  const Bits32 x = place.x.part, y = place.y.part;
  for (Index c = 0; c < from.channels; ++c, to += channel_stride) {
    const auto tap = [&](int v, int u) -> const Byte* {
      if ((rows[v] | columns[u]) < 0) return sampler.fill + c * sampler.item_size;
      return from.data + rows[v] * from.row_stride + columns[u] * from.pixel_stride +
             c * from.channel_stride;
    };
    if constexpr (Taps == 1) {
      copy_element(to, tap(0, 0), sampler.item_size);
    } else if (Taps == 2 && from.type == Scalar::uint8) {
      *to = static_cast<Byte>(blend_bytes([&](int v, int u) { return *tap(v, u); }, x, y));
    } else if (fits_float32(from.type)) {
      write_real(to, from.type, blend_plane<Taps>(from.type, tap, fraction_of(x), fraction_of(y)));
    } else {
      write_real(to, from.type, blend_plane<Taps>(from.type, tap, x / kWarpUnit, y / kWarpUnit));
    }
  }
}

// Outlines -----------------------------------------------------------------------------------

// How a blending warp meets a constant border.
// augpad's own way is to blend with the fill. Pillow cuts the picture off along its outline.
// torchvision fades it to 0, and then again to the fill.
enum class Outline { blended, cut, faded };

// The share of a blend along one axis that comes from inside the source.
AUGPAD_PIXEL float share_inside(Tap tap, Index extent, Outline outline) {
  const auto is_inside = [&](Index index) { return index >= 0 && index < extent; };
  if (outline == Outline::cut) return is_inside(tap.index + (tap.part >> 31));
  const float fraction = fraction_of(tap.part);
  return is_inside(tap.index) ? (is_inside(tap.index + 1) ? 1 : 1 - fraction)
                              : (is_inside(tap.index + 1) ? fraction : 0);
}

// For an element whose blend has a share between 0 and 1 from inside the source.
AUGPAD_PIXEL void fade_to_fill(Byte* element, const Byte* fill, Scalar type, float share) {
  const double base = read_real<double>(fill, type);
  write_real(element, type, (read_real<double>(element, type) - base) * share + base);
}

}  // namespace augpad
