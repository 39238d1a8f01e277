// The general warp, which is the reference for the tuned ones, and the choice between them.
#include "passes/warp.h"

#include <algorithm>
#include <cmath>

namespace augpad {
namespace {

template <int Taps, class Map>
void warp_generally(const Picture from, const Picture to, const Sampler sampler, const Map map,
                    Index first, Index last) {
  for (Index row = first; row < last; ++row) {
    for (Index column = 0; column < to.width; ++column) {
      sample_pixel<Taps>(to.data + row * to.row_stride + column * to.pixel_stride,
                         to.channel_stride, from, sampler, place_of(map, Taps, row, column));
    }
  }
}

template <class Map>
auto general_loop(int taps) {
  return taps == 1   ? warp_generally<1, Map>
         : taps == 2 ? warp_generally<2, Map>
                     : warp_generally<4, Map>;
}

// Rounds to a multiple of 2^-32. That also makes the cosine of a right angle 0.
Line<double> on_grid(const Line<double>& coordinate) {
  const auto round = [](double value) { return std::floor(value * kWarpUnit + 0.5) / kWarpUnit; };
  return {round(coordinate.per_column), round(coordinate.per_row), round(coordinate.start)};
}

// Whether the nearest pixel to every output is inside the source, so that no boundary rule matters.
bool stays_inside(const Picture& from, const Picture& to, const Warp& warp) {
  const auto holds = [&](const Line<double>& c, Index extent) {
    const double across = c.per_column * static_cast<double>(to.width - 1);
    const double down = c.per_row * static_cast<double>(to.height - 1);
    return c.start + std::min(across, 0.0) + std::min(down, 0.0) >= 0 &&
           c.start + std::max(across, 0.0) + std::max(down, 0.0) <= static_cast<double>(extent - 1);
  };
  return warp.taps == 1 && !warp.is_projective && holds(warp.affine.x, from.width) &&
         holds(warp.affine.y, from.height);
}

bool fits_tuned_loops(const Picture& from, const Picture& to, const Warp& warp) {
  const auto is_near = [&](const Line<double>& c) {
    return std::abs(c.per_column) * static_cast<double>(to.width + WarpLoops::kRun) +
               std::abs(c.per_row) * static_cast<double>(to.height) + std::abs(c.start) <
           WarpLoops::kMaxCoordinate;
  };
  const Index span = std::abs(from.row_stride) * (from.height - 1) +
                     std::abs(from.pixel_stride) * (from.width - 1);
  const ProjectiveMap& map = warp.projective;
  const Index corner = std::max(
      {std::abs(map.source_left), std::abs(map.source_top), std::abs(map.left), std::abs(map.top)});
  return std::max({from.height, from.width, to.height, to.width}) < WarpLoops::kMaxCoordinate &&
         span < std::numeric_limits<std::int32_t>::max() && is_near(warp.affine.x) &&
         is_near(warp.affine.y) && corner < WarpLoops::kMaxCoordinate;
}

}  // namespace

void warp_rows(const Picture& source, const Picture& destination, Warp warp, Index first,
               Index last) {
  if (source.height == 0 || source.width == 0) {  // as when a window misses it
    const Index size = warp.item_size, pixel = source.channels * size;
    const Picture fill{
        const_cast<Byte*>(warp.fill), source.type, 1, 1, source.channels, pixel, pixel, size};
    warp.mode = Mode::constant;
    return warp_rows(fill, destination, warp, first, last);
  }
  warp.affine.x = on_grid(warp.affine.x);
  warp.affine.y = on_grid(warp.affine.y);
  if (stays_inside(source, destination, warp)) warp.mode = Mode::constant;  // the fastest loops
  if (fits_tuned_loops(source, destination, warp) &&
      pick_warp_loops().warp(source, destination, warp, first, last)) {
    return;
  }
  if (warp.is_projective) {
    general_loop<ProjectiveMap>(warp.taps)(source, destination, warp, warp.projective, first, last);
  } else {
    general_loop<AffineMap>(warp.taps)(source, destination, warp, warp.affine, first, last);
  }
}

}  // namespace augpad
