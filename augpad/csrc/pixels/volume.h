// The sampler of a warp in three dimensions. Each slice of the output has a map of its own, which
// also gives a place along z. The taps are blended in floats along x, then y, then z.
#pragma once

#include "pixels/warp.h"

namespace augpad {

struct Volume : Picture {
  Index depth, slice_stride;
};

// `tap(slice, row, column)` gives the address of each.
template <int Taps, class Real, class TapAt>
AUGPAD_PIXEL void blend_voxel(Byte* to, Scalar type, TapAt tap, Real across, Real down, Real deep) {
  Real slices[Taps];
  for (int w = 0; w < Taps; ++w)
    slices[w] = blend_plane<Taps>(type, [&](int v, int u) { return tap(w, v, u); }, across, down);
  write_real(to, type, blend_any_taps(slices, deep));
}

// Writes all channels of one output voxel, which are `channel_stride` bytes apart.
template <int Taps>
AUGPAD_PIXEL void sample_voxel(Byte* to, Index channel_stride, const Volume& from,
                               const Sampler& sampler, const Place& place) {
  Index columns[Taps], rows[Taps], slices[Taps];
  for (int i = 0; i < Taps; ++i) {
    columns[i] = source_index(place.x.index + i, from.width, sampler.mode);
    rows[i] = source_index(place.y.index + i, from.height, sampler.mode);
    slices[i] = source_index(place.z.index + i, from.depth, sampler.mode);
  }
  const Bits32 x = place.x.part, y = place.y.part, z = place.z.part;
  for (Index c = 0; c < from.channels; ++c, to += channel_stride) {
    const auto tap = [&](int w, int v, int u) -> const Byte* {
      if ((slices[w] | rows[v] | columns[u]) < 0) return sampler.fill + c * sampler.item_size;
      return from.data + slices[w] * from.slice_stride + rows[v] * from.row_stride +
             columns[u] * from.pixel_stride + c * from.channel_stride;
    };
    if constexpr (Taps == 1) {
      copy_element(to, tap(0, 0, 0), sampler.item_size);
    } else if (fits_float32(from.type)) {
      blend_voxel<Taps>(to, from.type, tap, fraction_of(x), fraction_of(y), fraction_of(z));
    } else {
      blend_voxel<Taps>(to, from.type, tap, x / kWarpUnit, y / kWarpUnit, z / kWarpUnit);
    }
  }
}

}  // namespace augpad
