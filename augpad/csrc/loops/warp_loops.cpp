// The tuned warps. A run of pixels is located, fetched and blended, each in a short loop of its
// own. Compiled once per instruction set, under the rules at the top of gather_loops.cpp.
#include "loops/warp_loops.h"

#include <cstring>

#include "loops/warp_blending.h"
#include "loops/warp_runs.h"
#include "loops/warp_tiles.h"

namespace augpad {
namespace {

// A sampler writes `count` runs of packed pixels of `kSize` bytes, `stride` bytes apart.
template <int Size>
struct Nearest {
  static constexpr int kTaps = 1, kSize = Size;
  static constexpr int kReach = Size == 3 ? 2 : 1;  // three bytes are moved as four

  AUGPAD_STAGE static void sample(Byte* to, Index stride, const Source<1> from,
                                  const LocatedRun<1>* runs, int count) {
    for (const auto* run = runs; run < runs + count; ++run, to += stride) {
      const int32_t* const offsets = run->offsets[0][0];
      const Byte* const data = from.data + (run->place == Place::inside ? run->origin : 0);
      if (Size == 3 && run->place == Place::inside && from.pixel_stride >= 3 &&
          from.pixel_stride <= 4) {
        fetch<4, 3, kRun - 1>(to, data, offsets);
        fetch<3, 3, 1>(to + 3 * (kRun - 1), data, offsets + kRun - 1);
      } else if (run->place == Place::outside) {
        fill_run<Size>(to, from.fill);
      } else if (run->place == Place::filled_in_part) {
        fetch_or_fill<Size, Size>(to, data, offsets, from.fill);
      } else {
        fetch<Size, Size>(to, data, offsets);
      }
    }
  }
};

template <class Sampler>
void warp_with(const Picture& source, const Picture& destination, const Warp& warp, Index first,
               Index last) {
  constexpr int kTaps = Sampler::kTaps, kSize = Sampler::kSize, kRows = kBand<kTaps>;
  const Picture from = source, to = destination;  // copies, which no store can alias
  const Axis<kTaps> xs(warp.x, from.width, from.pixel_stride, warp.mode);
  const Axis<kTaps> ys(warp.y, from.height, from.row_stride, warp.mode);
  const Index group_channels = kSize / warp.item_size, groups = from.channels / group_channels;
  LocatedRun<kTaps> runs[kRows];
  alignas(32) Byte spare[kRows][kRun * kSize];
  for (Index row = first; row < last; row += kRows) {
    const int rows = static_cast<int>(last - row < kRows ? last - row : kRows);
    for (Index start = 0; start < to.width; start += kRun) {
      // The last run overlaps the one before, if there is one.
      const Index columns = to.width < kRun ? to.width : kRun;
      const Index column = start + columns <= to.width ? start : to.width - columns;
      locate(runs, rows, xs, ys, warp.mode, Sampler::kReach, row, column);
      for (Index g = 0; g < groups; ++g) {
        const Index c = g * group_channels;
        const Source<kTaps> group{from.data + c * from.channel_stride,
                                  warp.fill + g * kSize,
                                  from.row_stride,
                                  from.pixel_stride,
                                  xs,
                                  ys};
        Byte* const corner =
            to.data + row * to.row_stride + column * to.pixel_stride + c * to.channel_stride;
        if (columns == kRun && to.pixel_stride == kSize) {
          Sampler::sample(corner, to.row_stride, group, runs, rows);
          continue;
        }
        Sampler::sample(spare[0], sizeof spare[0], group, runs, rows);
        for (int r = 0; r < rows; ++r) {
          for (Index k = 0; k < columns; ++k) {
            std::memcpy(corner + r * to.row_stride + k * to.pixel_stride, spare[r] + k * kSize,
                        kSize);
          }
        }
      }
    }
  }
}

using Loop = decltype(&warp_with<Nearest<1>>);

Loop nearest_loop(Index size) {
  switch (size) {
    case 1:
      return warp_with<Nearest<1>>;
    case 2:
      return warp_with<Nearest<2>>;
    case 3:
      return warp_with<Nearest<3>>;
    case 4:
      return warp_with<Nearest<4>>;
    case 6:
      return warp_with<Nearest<6>>;
    case 8:
      return warp_with<Nearest<8>>;
    case 12:
      return warp_with<Nearest<12>>;
    case 16:
      return warp_with<Nearest<16>>;
    default:
      return nullptr;
  }
}

// For `packed` channels at a time, or null.
template <int Taps>
Loop blending_loop(const Picture& source, Index packed) {
  switch (source.type) {
    case Scalar::uint8:
      if (packed == 4) return warp_with<Blending<Byte, Taps, 4>>;
      if (packed == 3 && source.pixel_stride == 4) return warp_with<Blending<Byte, Taps, 3, 4>>;
      if (packed == 3) return warp_with<Blending<Byte, Taps, 3>>;
      return packed == 1 ? warp_with<Blending<Byte, Taps>> : nullptr;
    case Scalar::float32:
      if (packed == 4) return warp_with<Blending<float, Taps, 4>>;
      if (packed == 3) return warp_with<Blending<float, Taps, 3>>;
      return packed == 1 ? warp_with<Blending<float, Taps>> : nullptr;
    case Scalar::uint16:
      return packed == 1 ? warp_with<Blending<std::uint16_t, Taps>> : nullptr;
    case Scalar::int16:
      return packed == 1 ? warp_with<Blending<std::int16_t, Taps>> : nullptr;
    default:
      return nullptr;
  }
}

bool warp_rows(const Picture& source, const Picture& destination, const Warp& warp, Index first,
               Index last) {
#if defined(__AVX2__)
  if (warp_byte_tiles(source, destination, warp, first, last)) return true;
#endif
  const Index size = warp.item_size;
  const bool is_packed = source.channel_stride == size && destination.channel_stride == size;
  // Channels that are neighbours on both sides go in the largest equal groups that have a loop.
  for (Index packed = is_packed ? 16 : 1; packed > 0; --packed) {
    const Loop loop = source.channels % packed != 0 ? nullptr
                      : warp.taps == 4              ? blending_loop<4>(source, packed)
                      : warp.taps == 2              ? blending_loop<2>(source, packed)
                                                    : nearest_loop(packed * size);
    if (loop) return loop(source, destination, warp, first, last), true;
  }
  return false;
}

}  // namespace

const WarpLoops AUGPAD_LEVEL::warp_loops{warp_rows};

}  // namespace augpad
