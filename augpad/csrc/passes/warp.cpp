// The general warp, which is the reference for the tuned ones, and the choice between them.
#include "passes/warp.h"

#include <algorithm>
#include <cmath>

namespace augpad {
namespace {

// `Source` is a `Picture` or a `Volume`.
template <int Taps, class Source, class Map>
void sample_rows(const Source from, const Picture to, const Sampler sampler, const Map map,
                 Index first, Index last) {
  for (Index row = first; row < last; ++row) {
    for (Index column = 0; column < to.width; ++column) {
      Byte* const pixel = to.data + row * to.row_stride + column * to.pixel_stride;
      const Place place = place_of(map, Taps, row, column);
      if constexpr (std::is_same_v<Source, Volume>) {
        sample_voxel<Taps>(pixel, to.channel_stride, from, sampler, place);
      } else {
        sample_pixel<Taps>(pixel, to.channel_stride, from, sampler, place);
      }
    }
  }
}

template <class Source, class Map>
void warp_generally(const Source& from, const Picture& to, const Sampler& sampler, const Map& map,
                    Index first, Index last) {
  const auto loop = sampler.taps == 1   ? sample_rows<1, Source, Map>
                    : sampler.taps == 2 ? sample_rows<2, Source, Map>
                                        : sample_rows<4, Source, Map>;
  loop(from, to, sampler, map, first, last);
}

// Whether the nearest pixel to every output is inside the source, so that no boundary rule matters.
bool stays_inside(const Picture& from, const Picture& to, const Warp& warp) {
  const auto holds = [&](const Line<double>& c, Index extent) {
    const double across = c.per_column * static_cast<double>(to.width - 1);
    const double down = c.per_row * static_cast<double>(to.height - 1);
    return c.start + std::min(across, 0.0) + std::min(down, 0.0) >= 0 &&
           c.start + std::max(across, 0.0) + std::max(down, 0.0) <= static_cast<double>(extent - 1);
  };
  return warp.taps == 1 && warp.kind == MapKind::affine && holds(warp.affine.x, from.width) &&
         holds(warp.affine.y, from.height);
}

bool fits_tuned_loops(const Volume& from, const Picture& to, const Warp& warp) {
  const auto is_near = [&](const Line<double>& c) {
    return std::abs(c.per_column) * static_cast<double>(to.width + WarpLoops::kRun) +
               std::abs(c.per_row) * static_cast<double>(to.height) + std::abs(c.start) <
           WarpLoops::kMaxCoordinate;
  };
  const Index span = std::abs(from.slice_stride) * (from.depth - 1) +
                     std::abs(from.row_stride) * (from.height - 1) +
                     std::abs(from.pixel_stride) * (from.width - 1);
  const ProjectiveMap& map = warp.projective;
  const Index corner = std::max(
      {std::abs(map.source_left), std::abs(map.source_top), std::abs(map.left), std::abs(map.top)});
  return std::max({from.depth, from.height, from.width, to.height, to.width, corner}) <
             WarpLoops::kMaxCoordinate &&
         span < std::numeric_limits<std::int32_t>::max() - 1 && is_near(warp.affine.x) &&
         is_near(warp.affine.y) && is_near(warp.affine.z);
}

// Puts the warp on its grid. A source that is empty, as when a window misses it, becomes the fill.
Volume prepared(const Volume& source, Warp& warp) {
  warp.affine = {on_grid(warp.affine.x), on_grid(warp.affine.y), on_grid(warp.affine.z)};
  if (source.depth > 0 && source.height > 0 && source.width > 0) return source;
  const Index size = warp.item_size, pixel = source.channels * size;
  warp.mode = Mode::constant;
  return {
      {const_cast<Byte*>(warp.fill), source.type, 1, 1, source.channels, pixel, pixel, size}, 1, 0};
}

}  // namespace

void warp_rows(const Picture& source, const Picture& destination, Warp warp, Index first,
               Index last) {
  const Volume volume = prepared({source, 1, 0}, warp);
  const Picture& from = volume;
  if (stays_inside(from, destination, warp)) warp.mode = Mode::constant;  // the fastest loops
  if (fits_tuned_loops(volume, destination, warp) &&
      pick_warp_loops().warp(from, destination, warp, first, last))
    return;
  warp.kind == MapKind::affine ? warp_generally(from, destination, warp, warp.affine, first, last)
  : warp.kind == MapKind::field
      ? warp_generally(from, destination, warp, warp.field, first, last)
      : warp_generally(from, destination, warp, warp.projective, first, last);
}

void warp_slice(const Volume& source, const Picture& destination, Warp warp, Index first,
                Index last) {
  const Volume from = prepared(source, warp);
  const bool is_thick = std::min({from.depth, from.height, from.width}) >= warp.taps;
  if (is_thick && fits_tuned_loops(from, destination, warp) &&
      pick_volume_loops().warp(from, destination, warp, first, last))
    return;
  warp.kind == MapKind::affine ? warp_generally(from, destination, warp, warp.affine, first, last)
                               : warp_generally(from, destination, warp, warp.field, first, last);
}

}  // namespace augpad
