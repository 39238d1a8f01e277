#include "passes/outline.h"

#include <algorithm>
#include <cstring>

#include "loops/colour_loops.h"

namespace augpad {
namespace {

constexpr Index kMargin = 2;  // as far as a cubic reaches

// Of the columns from `first` to `last`, keeps those that may read the source or its margin.
void keep_near(const Line<double>& line, Index extent, Index row, double& first, double& last) {
  constexpr double kReach = 2 * kMargin + 1;
  const double start = line.per_row * static_cast<double>(row) + line.start;
  const double low = -kReach - start, high = static_cast<double>(extent) + kReach - start;
  if (line.per_column == 0) return void(last = low <= 0 && high >= 0 ? last : -1);
  first = std::max(first, std::min(low / line.per_column, high / line.per_column));
  last = std::min(last, std::max(low / line.per_column, high / line.per_column) + 1);
}

template <class Map>
void draw_row_ends(const Picture from, const Picture to, const Sampler sampler, const Map map,
                   Outline outline, Index row, Index left, Index right) {
  const Index size = sampler.item_size;
  const auto draw = [&](Index column) {
    const Place place = place_of(map, 2, row, column);
    const float share =
        share_inside(place.x, from.width, outline) * share_inside(place.y, from.height, outline);
    Byte* element = to.data + row * to.row_stride + column * to.pixel_stride;
    for (Index c = 0; share < 1 && c < to.channels; ++c, element += to.channel_stride) {
      const Byte* const fill = sampler.fill + c * size;
      if (share > 0) {
        fade_to_fill(element, fill, to.type, share);
      } else if (size == 1) {
        *element = *fill;
      } else {
        std::memcpy(element, fill, size);
      }
    }
    return share < 1;
  };
  while (left <= right && draw(left)) ++left;
  while (right > left && draw(right)) --right;
}

}  // namespace

Picture with_margin(const Picture& source, Warp& warp, Buffer& buffer) {
  if (source.height == 0 || source.width == 0) return source;
  const Index size = warp.item_size, height = source.height + 2 * kMargin,
              width = source.width + 2 * kMargin;
  const bool has_planes = source.pixel_stride == size;
  const Index pixel = has_planes ? size : source.channels * size, row = width * pixel,
              plane = checked_product(height, row), planes = has_planes ? source.channels : 1;
  const Picture whole{buffer.reserve(checked_product(planes, plane)),
                      source.type,
                      height,
                      width,
                      source.channels,
                      row,
                      pixel,
                      has_planes ? plane : size};
  Picture inside = whole;
  inside.data += kMargin * (row + pixel), inside.height = source.height;
  inside.width = source.width;
  pick_filter_loops().copy(inside, source);
  for (Byte* top = whole.data; top < whole.data + planes * plane; top += plane) {
    for (Byte* line = top + kMargin * row; line < top + plane - kMargin * row; line += row) {
      for (Index at = kMargin * pixel; at--;) {
        line[at] = line[at + pixel];
        line[row - 1 - at] = line[row - 1 - at - pixel];
      }
    }
    for (Index y = kMargin; y--;) {
      std::memcpy(top + y * row, top + (y + 1) * row, row);
      std::memcpy(top + plane - (y + 1) * row, top + plane - (y + 2) * row, row);
    }
  }
  warp.affine.x.start = round_to_grid(warp.affine.x.start) + kMargin;
  warp.affine.y.start = round_to_grid(warp.affine.y.start) + kMargin;
  warp.projective.source_left -= kMargin, warp.projective.source_top -= kMargin;
  return whole;
}

void draw_outline(const Picture& source, const Picture& destination, Warp warp, Outline outline) {
  const AffineMap map{on_grid(warp.affine.x), on_grid(warp.affine.y), {}};
  const Byte* const fill_end = warp.fill + destination.channels * warp.item_size;
  const bool is_filled_already =
      outline == Outline::cut || std::all_of(warp.fill, fill_end, [](Byte x) { return x == 0; });
  for (Index row = 0; row < destination.height; ++row) {
    if (warp.kind != MapKind::affine) {
      draw_row_ends(source, destination, warp, warp.projective, outline, row, 0,
                    destination.width - 1);
      continue;
    }
    double first = 0, last = static_cast<double>(destination.width - 1);
    if (is_filled_already) {
      keep_near(map.x, source.width, row, first, last);
      keep_near(map.y, source.height, row, first, last);
    }
    if (first <= last) {
      draw_row_ends(source, destination, warp, map, outline, row, static_cast<Index>(first),
                    static_cast<Index>(last));
    }
  }
}

}  // namespace augpad
