// Warps, with the maps and the samplers of csrc/pixels. It mirrors ops/_warp.py.
#pragma once

#include "cuda/frames.h"
#include "pixels/field.h"
#include "pixels/noise.h"
#include "pixels/volume.h"

namespace augpad {

// Each of these gives a function `place(taps, row, column)`, for one slice of the output.

template <class Pass>
AUGPAD_PIXEL auto affine_places(const Pass& pass, Index slice) {
  const auto line = [&](int axis) -> Line<double> {
    const int first = axis * (Pass::dimensions + 1);
    const double per_slice = Pass::dimensions == 3 ? round_to_grid(pass.numbers[first + 2]) : 0;
    const double start = round_to_grid(pass.numbers[first + Pass::dimensions]);
    return on_grid({pass.numbers[first], pass.numbers[first + 1],
                    per_slice * static_cast<double>(slice) + start});
  };
  const AffineMap map{line(0), line(1), line(Pass::dimensions - 1)};
  return [=](int taps, Index row, Index column) { return place_of(map, taps, row, column); };
}

template <class Pass>
AUGPAD_PIXEL auto projective_places(const Pass& pass) {
  const auto entry = [&](int i) { return static_cast<float>(pass.numbers[i]); };
  const auto line = [&](int i) { return Line<float>{entry(i), entry(i + 1), entry(i + 2)}; };
  const auto corner = [&](int i) { return static_cast<int>(pass.corners[i]); };
  const ProjectiveMap map{line(0), line(3), line(6), corner(0), corner(1), corner(2), corner(3)};
  return [=](int taps, Index row, Index column) { return place_of(map, taps, row, column); };
}

// Each pixel makes the nodes that it needs from their noise, so there is no table of them.
template <class Pass>
AUGPAD_PIXEL auto field_places(const Pass& pass, Index slice) {
  return [&pass, slice](int taps, Index row, Index column) {
    constexpr int kAxes = Pass::dimensions;
    // The numbers are the lengths, the cells and the amplitudes, three of each, and then the key.
    const auto whole = [&](int i) { return static_cast<Index>(pass.numbers[i]); };
    const Index pixel[] = {column, row, slice}, cells[] = {whole(3), whole(4), whole(5)};
    const NoiseKey key{static_cast<Bits32>(whole(9)), static_cast<Bits32>(whole(10))};
    SplineTap<float> near[3];
    Tap found[3] = {};
#pragma unroll
    for (int axis = 0; axis < kAxes; ++axis) {
      const double place = static_cast<double>(pass.corners[axis] + pixel[axis]);
      near[axis] = spline_tap<float>(place, pass.numbers[axis], cells[axis]);
    }
#pragma unroll 1
    for (int axis = 0; axis < kAxes; ++axis) {
      const float amplitude = static_cast<float>(pass.numbers[6 + axis]);
      const auto along_x = [&](Index z, Index y) {
        return blend_nodes(near[0], [&](Index x) {
          const Index pick =
              quantile_at(key, ((axis * cells[2] + z) * cells[1] + y) * cells[0] + x);
          return read_element<float>(pass.quantiles.data + 4 * pick) * amplitude;
        });
      };
      const float shift = blend_nodes(near[1], [&](Index y) {
        if constexpr (kAxes == 2) return along_x(0, y);
        return blend_nodes(near[2], [&](Index z) { return along_x(z, y); });
      });
      const ProjectedTap tap = tap_at(shift + static_cast<float>(first_tap(taps)));
      const Index unshifted = pass.corners[axis] - pass.corners[kAxes + axis] + pixel[axis];
      found[axis] = {unshifted + tap.index, tap.part};
    }
    return Place{found[0], found[1], found[2]};
  };
}

template <class Pass>
AUGPAD_PIXEL auto places_for(const Pass& pass, Index slice) {
  if constexpr (Pass::map == MapKind::affine) return affine_places(pass, slice);
  if constexpr (Pass::map == MapKind::projective) return projective_places(pass);
  if constexpr (Pass::map == MapKind::field) return field_places(pass, slice);
}

template <class Pass, int Rank>
AUGPAD_PIXEL void warp_pass(const Pass& pass, const Work<Rank, Rank>& work) {
  constexpr int kDepthAxis = Pass::dimensions == 3 ? Pass::d_axis : -1;
  for_each_frame<Pass>(work, kAnyBlocks, [&](Indices<Rank> at, Team team) {
    const Picture to = picture_of<Pass>(work.target, at, Pass::to);
    Index slice = 0;
    if constexpr (kDepthAxis >= 0) slice = at[kDepthAxis], at[kDepthAxis] = 0;
    const Volume from{picture_of<Pass>(work.source, at, Pass::from), work.source.length(kDepthAxis),
                      work.source.stride(kDepthAxis)};
    const auto place_at = places_for(pass, slice);
    // The source is empty where a window has missed the image.
    const bool is_empty = from.depth == 0 || from.height == 0 || from.width == 0;

    for_each_pixel(to.height, to.width, team, [&](Index row, Index column) {
      const Place place = place_at(Pass::taps, row, column);
      float share = is_empty ? 0 : 1;
      if constexpr (Pass::outline != Outline::blended) {
        const Place near = place_at(2, row, column);
        share = share_inside(near.x, from.width, Pass::outline) *
                share_inside(near.y, from.height, Pass::outline);
      }
#pragma unroll 1
      for (Index c = 0; c < to.channels; ++c) {
        Byte* const element = element_at(to, row, column, c);
        const Byte* const fill = pass.fill.element(c, Pass::to_size);
        if (share == 0) {
          copy_element(element, fill, Pass::to_size);
          continue;
        }
        Volume channel = from;
        channel.data += c * from.channel_stride, channel.channels = 1;
        const Byte* const border = Pass::outline == Outline::faded ? pass.zero.data : fill;
        const Sampler sampler{Pass::taps, Pass::mode, border, Pass::to_size};
        if constexpr (kDepthAxis >= 0) {
          sample_voxel<Pass::taps>(element, 0, channel, sampler, place);
        } else {
          sample_pixel<Pass::taps>(element, 0, channel, sampler, place);
        }
        if (Pass::outline == Outline::faded && share < 1)
          fade_to_fill(element, fill, Pass::to, share);
      }
    });
  });
}

}  // namespace augpad
