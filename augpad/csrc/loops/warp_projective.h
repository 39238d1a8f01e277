// Where the runs of a row lie under a projective map.
#pragma once

#include "loops/warp_runs.h"

namespace augpad {
namespace {  // each instruction set needs its own copy

struct Columns {
  Index first, end;
};

// A projective map keeps lines straight, so the pixels of a row that land in a rectangle are one
// range. It is found in float64, with room for all the rounding of `place_of`.
class ProjectedRow {
 public:
  ProjectedRow(const ProjectiveMap& map, Index row, Index width)
      : width_(static_cast<double>(width)),
        x_(along(map, map.x, row)),
        y_(along(map, map.y, row)),
        w_(along(map, map.w, row)) {}

  // Those that surely land in the rectangle; or else more than all that may.
  Columns within(double left, double right, double top, double bottom, bool surely) const {
    double first = 0, last = width_ - 1;
    const auto keep = [&](const Height& h, double sign, double edge) {  // sign * (h - edge * w) > 0
      const double room = 1e-6 * (h.size + (magnitude(edge) + 2) * w_.size);
      const double slope = sign * (h.slope - edge * w_.slope);
      const double start = sign * (h.start - edge * w_.start) + (surely ? -room : room);
      const double root = -start / slope;
      if (slope > 0 && root > first) first = root;
      if (slope < 0 && root < last) last = root;
      // What is not finite compares as false.
      if (surely ? !(room < 1e30) || (slope == 0 && start <= 0) : slope == 0 && start < 0)
        last = -1;
    };
    // Together, each two of these also say that w is above 0.
    keep(x_, 1, left), keep(x_, -1, right), keep(y_, 1, top), keep(y_, -1, bottom);
    const bool is_normal = w_.size > 1e-20 && w_.size < 1e20;  // so that float32 holds 1 / w
    if (!is_normal) return {0, surely ? 0 : static_cast<Index>(width_)};
    if (!(first <= last) || (surely && !(left < right && top < bottom))) return {0, 0};
    const Index below = static_cast<Index>(first);
    return {below + (static_cast<double>(below) < first), static_cast<Index>(last) + 1};
  }

 private:
  struct Height {
    double slope, start, size;  // the last bounds its terms, and so their rounding
  };

  static double magnitude(double value) { return value < 0 ? -value : value; }

  Height along(const ProjectiveMap& map, const Line<float>& line, Index row) const {
    const double slope = line.per_column, down = line.per_row * static_cast<double>(row + map.top);
    const double columns = width_ + magnitude(map.left);
    return {slope, slope * map.left + down + line.start,
            magnitude(slope) * columns + magnitude(down) + magnitude(line.start)};
  }

  double width_;
  Height x_, y_, w_;
};

// For runs side by side, whose positions are inside the source and not negative. They need no
// limits and no floor, which halves the work of `place_of`.
template <int Taps>
AUGPAD_STAGE void locate_inside(LocatedRun<Taps>* __restrict runs, int count,
                                const ProjectiveMap& given, int32_t pixel_stride,
                                int32_t row_stride, Index at, Index start) {
  const ProjectiveMap map = given;
  const float row = static_cast<float>(at + map.top), shift = static_cast<float>(first_tap(Taps));
  int first = static_cast<int>(start) + map.left;
  const auto part = [](float rest) {
    return static_cast<uint32_t>(static_cast<int32_t>(rest * 0x1p24f)) << 8;
  };
  for (int r = 0; r < count; ++r, first += kRun) {
    LocatedRun<Taps>& run = runs[r];
    run.place = Reach::inside, run.origin = 0;
    for (int k = 0; k < kRun; ++k) {
      const float column = static_cast<float>(first + k), scale = 1 / height_on(map.w, row, column);
      const float x = height_on(map.x, row, column) * scale + shift;
      const float y = height_on(map.y, row, column) * scale + shift;
      const int32_t i = static_cast<int32_t>(x), j = static_cast<int32_t>(y);
      run.offsets[0][0][k] =
          (i - map.source_left) * pixel_stride + (j - map.source_top) * row_stride;
      if constexpr (Taps > 1) {
        run.x_parts[k] = part(x - static_cast<float>(i));
        run.y_parts[k] = part(y - static_cast<float>(j));
      }
    }
  }
}

// For a run that may lie anywhere.
template <int Taps>
AUGPAD_STAGE void locate_anywhere(LocatedRun<Taps>& __restrict run, const ProjectiveMap map,
                                  const Axis<Taps>& xs, const Axis<Taps>& ys, Mode mode, int reach,
                                  Index at, Index start) {
  const float row = static_cast<float>(at + map.top);
  const int first = static_cast<int>(start) + map.left;
  // Two loops, as compilers would make branches of the limits in one.
  alignas(64) float across[kRun], down[kRun];
  for (int k = 0; k < kRun; ++k) {
    const float column = static_cast<float>(first + k), w = height_on(map.w, row, column);
    across[k] = projected(height_on(map.x, row, column), w);
    down[k] = projected(height_on(map.y, row, column), w);
  }
  const float shift = static_cast<float>(first_tap(Taps));
  for (int k = 0; k < kRun; ++k) {
    const ProjectedTap x = tap_at(across[k] + shift), y = tap_at(down[k] + shift);
    run.columns[k] = x.index - map.source_left, run.x_parts[k] = x.part;
    run.rows[k] = y.index - map.source_top, run.y_parts[k] = y.part;
  }
  locate_scattered(run, xs, ys, mode, reach);
}

}  // namespace
}  // namespace augpad
