// The general warp, which is the reference for the tuned ones, and the choice between them.
#include "passes/warp.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "gather/boundary.h"
#include "loops/cast_loops.h"

namespace augpad {
namespace {

constexpr int kChunk = 64;  // pixels of a row that are made together

// Any sum with this is below -kMaxPosition, and so no offset.
constexpr Index kFilled = -3 * kMaxPosition;

// The taps of a chunk along one axis.
template <int Taps>
struct AxisTaps {
  Index offsets[Taps][kChunk];  // in bytes, or kFilled
  std::uint32_t parts[kChunk];

  AxisTaps(const Coordinate& coordinate, Index row, Index column, int count, Index extent,
           Index stride, Mode mode) {
    constexpr double kFar = 0x1p40;
    const double start = coordinate.per_row * static_cast<double>(row) + coordinate.start;
    const Index period = period_of(mode, extent);
    for (int k = 0; k < count; ++k) {
      double position = coordinate.per_column * static_cast<double>(column + k) + start;
      position = (position > -kFar ? std::min(position, kFar) : -kFar) + first_tap(Taps);
      Index first = static_cast<Index>(position);
      first -= static_cast<double>(first) > position;
      parts[k] = static_cast<std::uint32_t>((position - static_cast<double>(first)) * kWarpUnit);
      for (int tap = 0; tap < Taps; ++tap) {
        const Index index = first + tap;
        const bool is_inside = index >= 0 && index < extent;
        offsets[tap][k] = is_inside ? index * stride
                          : mode == Mode::constant
                              ? kFilled
                              : run_from(index, extent, mode, period).index * stride;
      }
    }
  }
};

// Copies `count` elements, each from `source(k)` to `destination(k)`.
template <class To, class From>
void copy_each(int count, Index size, To destination, From source) {
  const auto copy = [=](auto bytes) {
    for (int k = 0; k < count; ++k) std::memcpy(destination(k), source(k), bytes);
  };
  if (size == 2) return copy(std::integral_constant<Index, 2>{});
  if (size == 4) return copy(std::integral_constant<Index, 4>{});
  size == 8 ? copy(std::integral_constant<Index, 8>{}) : copy(size);
}

// Makes one channel of a chunk. `tap(v, u, k)` and `pixel(k)` give addresses.
template <int Taps, class Real, class Tap, class Pixel>
void blend_chunk(Scalar type, int count, Tap tap, Pixel pixel, const AxisTaps<Taps>& x,
                 const AxisTaps<Taps>& y) {
  constexpr bool kIsSingle = std::is_same_v<Real, float>;
  constexpr Arithmetic kArithmetic = kIsSingle ? Arithmetic::float32 : Arithmetic::float64;
  const auto fraction = [](std::uint32_t part) -> Real {
    return kIsSingle ? fraction_of(part) : part / kWarpUnit;
  };
  const Index size = size_of(type);
  const Widen widen = pick_cast_loops().widener(type, kArithmetic);
  alignas(8) Byte elements[kChunk * 8];
  const auto element = [at = +elements, size](int k) { return at + k * size; };
  Real taps[Taps][Taps][kChunk], values[kChunk];
  for (int v = 0; v < Taps; ++v) {
    for (int u = 0; u < Taps; ++u) {
      copy_each(count, size, element, [=](int k) { return tap(v, u, k); });
      widen(reinterpret_cast<Byte*>(taps[v][u]), elements, size, count);
    }
  }
  const auto blend_all = [&](auto blend, int from, int to) {
    for (int k = from; k < to; ++k) {
      Real rows[Taps], row[Taps];
      for (int v = 0; v < Taps; ++v) {
        for (int u = 0; u < Taps; ++u) row[u] = taps[v][u][k];
        rows[v] = blend(row, fraction(x.parts[k]));
      }
      values[k] = blend(rows, fraction(y.parts[k]));
    }
  };
  blend_all([](const auto& row, Real at) { return blend_taps(row, at); }, 0, count);
  for (int k = 0; k < count; ++k) {
    if (values[k] != values[k]) blend_all(blend_any_taps<Taps, Real>, k, k + 1);
  }
  pick_cast_loops().narrower(kArithmetic, type)(elements, reinterpret_cast<Byte*>(values), count);
  copy_each(count, size, pixel, element);
}

template <int Taps>
void warp_generally(const Picture from, const Picture to, const Warp warp, Index first,
                    Index last) {
  for (Index row = first; row < last; ++row) {
    for (Index column = 0; column < to.width; column += kChunk) {
      const int count = static_cast<int>(std::min<Index>(kChunk, to.width - column));
      const AxisTaps<Taps> x(warp.x, row, column, count, from.width, from.pixel_stride, warp.mode);
      const AxisTaps<Taps> y(warp.y, row, column, count, from.height, from.row_stride, warp.mode);
      for (Index c = 0; c < to.channels; ++c) {
        const Byte *const data = from.data + c * from.channel_stride, *const fill =
                                                                          warp.fill +
                                                                          c * warp.item_size;
        const auto tap = [&x, &y, data, fill](int v, int u, int k) {
          const Index offset = y.offsets[v][k] + x.offsets[u][k];
          return offset < -kMaxPosition ? fill : data + offset;
        };
        Byte* const chunk =
            to.data + row * to.row_stride + column * to.pixel_stride + c * to.channel_stride;
        const auto pixel = [chunk, stride = to.pixel_stride](int k) { return chunk + k * stride; };
        if constexpr (Taps == 1) {
          copy_each(count, warp.item_size, pixel, [=](int k) { return tap(0, 0, k); });
        } else if (Taps == 2 && from.type == Scalar::uint8) {
          for (int k = 0; k < count; ++k) {
            const auto byte = [&](int v, int u) { return *tap(v, u, k); };
            *pixel(k) = static_cast<Byte>(blend_bytes(byte, x.parts[k], y.parts[k]));
          }
        } else if (warp.item_size <= 2 || from.type == Scalar::float32) {
          blend_chunk<Taps, float>(from.type, count, tap, pixel, x, y);
        } else {
          blend_chunk<Taps, double>(from.type, count, tap, pixel, x, y);
        }
      }
    }
  }
}

// Rounds to a multiple of 2^-32. That also makes the cosine of a right angle 0.
Coordinate on_grid(const Coordinate& coordinate) {
  const auto round = [](double value) { return std::floor(value * kWarpUnit + 0.5) / kWarpUnit; };
  return {round(coordinate.per_column), round(coordinate.per_row), round(coordinate.start)};
}

// Whether the nearest pixel to every output is inside the source, so that no boundary rule matters.
bool stays_inside(const Picture& from, const Picture& to, const Warp& warp) {
  const auto holds = [&](const Coordinate& c, Index extent) {
    const double across = c.per_column * static_cast<double>(to.width - 1);
    const double down = c.per_row * static_cast<double>(to.height - 1);
    return c.start + std::min(across, 0.0) + std::min(down, 0.0) >= 0 &&
           c.start + std::max(across, 0.0) + std::max(down, 0.0) <= static_cast<double>(extent - 1);
  };
  return warp.taps == 1 && holds(warp.x, from.width) && holds(warp.y, from.height);
}

bool fits_tuned_loops(const Picture& from, const Picture& to, const Warp& warp) {
  const auto is_near = [&](const Coordinate& c) {
    return std::abs(c.per_column) * static_cast<double>(to.width + WarpLoops::kRun) +
               std::abs(c.per_row) * static_cast<double>(to.height) + std::abs(c.start) <
           WarpLoops::kMaxCoordinate;
  };
  const Index span = std::abs(from.row_stride) * (from.height - 1) +
                     std::abs(from.pixel_stride) * (from.width - 1);
  return std::min(from.height, from.width) > 0 &&
         std::max(from.height, from.width) < WarpLoops::kMaxCoordinate &&
         span < std::numeric_limits<std::int32_t>::max() && is_near(warp.x) && is_near(warp.y);
}

}  // namespace

void warp_rows(const Picture& source, const Picture& destination, Warp warp, Index first,
               Index last) {
  warp.x = on_grid(warp.x);
  warp.y = on_grid(warp.y);
  if (source.height == 0 || source.width == 0 || stays_inside(source, destination, warp)) {
    warp.mode = Mode::constant;  // which has the fastest loops
  }
  if (fits_tuned_loops(source, destination, warp) &&
      pick_warp_loops().warp(source, destination, warp, first, last)) {
    return;
  }
  const auto loop = warp.taps == 1   ? warp_generally<1>
                    : warp.taps == 2 ? warp_generally<2>
                                     : warp_generally<4>;
  loop(source, destination, warp, first, last);
}

}  // namespace augpad
