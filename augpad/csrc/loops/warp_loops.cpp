// The tuned warps. A run of pixels is located, fetched and blended, each in a short loop of its
// own. Compiled once per instruction set, under the rules at the top of gather_loops.cpp.
#include "loops/warp_loops.h"

#include <cstring>

#include "loops/warp_blending.h"
#include "loops/warp_field.h"
#include "loops/warp_projective.h"
#include "loops/warp_runs.h"
#include "loops/warp_slides.h"
#include "loops/warp_tiles.h"
#include "loops/warp_upright.h"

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
      const Byte* const data = from.data + (run->place == Reach::inside ? run->origin : 0);
      if (Size == 3 && run->place == Reach::inside && from.pixel_stride >= 3 &&
          from.pixel_stride <= 4) {
        fetch<4, 3, kRun - 1>(to, data, offsets);
        fetch<3, 3, 1>(to + 3 * (kRun - 1), data, offsets + kRun - 1);
      } else if (run->place == Reach::outside) {
        fill_run<Size>(to, from.fill);
      } else if (run->place == Reach::filled_in_part) {
        fetch_or_fill<Size, Size>(to, data, offsets, from.fill);
      } else {
        fetch<Size, Size>(to, data, offsets);
      }
    }
  }
};

// `count` pixels of `size` bytes. The usual sizes are constants, which need no call for each.
AUGPAD_APART void copy_pixels(Byte* to, Index stride, const Byte* from, Index step, Index size,
                              Index count) {
  const auto copy = [&](auto bytes) {
    for (Index k = 0; k < count; ++k) std::memcpy(to + k * stride, from + k * step, bytes);
  };
  if (stride == size && step == size) return void(std::memcpy(to, from, count * size));
  size == 1    ? copy(std::integral_constant<int, 1>{})
  : size == 2  ? copy(std::integral_constant<int, 2>{})
  : size == 3  ? copy(std::integral_constant<int, 3>{})
  : size == 4  ? copy(std::integral_constant<int, 4>{})
  : size == 12 ? copy(std::integral_constant<int, 12>{})
               : copy(size);
}

// What a sampler is, for the code that walks the destination. That is compiled once for each count
// of taps, and not for each sampler, which would take several times as long.
template <int Taps>
struct Tuned {
  void (*sample)(Byte* to, Index stride, Source<Taps> from, const LocatedRun<Taps>* runs,
                 int count);
  int size, reach;
};

// Takes a map's runs through a sampler.
template <int Taps>
class Warping {
 public:
  Warping(const Picture& source, const Picture& destination, const Warp& warp, Tuned<Taps> tuned)
      : from_(source),
        to_(destination),
        warp_(warp),
        tuned_(tuned),
        xs_(warp.affine.x, from_.width, from_.pixel_stride, warp.mode),
        ys_(warp.affine.y, from_.height, from_.row_stride, warp.mode),
        columns_(to_.width < kRun ? to_.width : kRun),
        group_channels_(tuned.size / warp.item_size),
        groups_(from_.channels / group_channels_) {}

  void run(Index first, Index last) {
    if (warp_.kind != MapKind::projective) return in_bands(first, last);
    for (Index row = first; row < last; ++row) projective(row);
  }

 private:
  static constexpr int kCount = kBand<Taps>, kLargestPixel = 16;
  static constexpr Index kFewPixels = 4;  // which cost less one by one than a run at a border does

  // A map may turn far, so its runs go in bands, which stay near each other in the source.
  void in_bands(Index first, Index last) {
    for (Index row = first; row < last; row += kCount) {
      const int rows = static_cast<int>(last - row < kCount ? last - row : kCount);
      for (Index start = 0; start < to_.width; start += kRun) {
        const Index column = run_before(to_.width, start);
        warp_.kind == MapKind::affine
            ? locate(runs_, rows, xs_, ys_, warp_.mode, tuned_.reach, row, column)
            : locate_in_field(runs_, rows, warp_.field, xs_, ys_, warp_.mode, tuned_.reach, row,
                              column);
        make(row, column, rows, to_.row_stride);
      }
    }
  }

  // A row is fill, an edge, the inside, an edge and fill again.
  void projective(Index row) {
    const ProjectiveMap& map = warp_.projective;
    const ProjectedRow line(map, row, to_.width);
    const double shift = first_tap(Taps);
    const double left = map.source_left - shift, right = left + static_cast<double>(from_.width);
    const double top = map.source_top - shift, bottom = top + static_cast<double>(from_.height);
    const auto positive = [shift](double edge) { return edge < -shift ? -shift : edge; };
    Columns seen{0, to_.width};
    if (warp_.mode == Mode::constant)
      seen = line.within(left - (Taps - 1), right, top - (Taps - 1), bottom, false);
    Columns inside = line.within(positive(left), right - (tuned_.reach - 1), positive(top),
                                 bottom - (Taps - 1), true);
    if (inside.end - inside.first < kRun) inside = {seen.end, seen.end};
    fill(row, 0, seen.first);
    make_edge(row, seen.first, inside.first);
    make_inside(row, inside);
    make_edge(row, inside.end, seen.end);
    fill(row, seen.end, to_.width);
  }

  // The last run overlaps the one before, if there is one.
  Index run_before(Index end, Index start) const {
    return start + columns_ <= end ? start : end - columns_;
  }

  Byte* place(Index row, Index column) const {
    return to_.data + row * to_.row_stride + column * to_.pixel_stride;
  }

  // Makes the first `count` runs, whose places in the destination are `step` bytes apart.
  void make(Index row, Index column, int count, Index step) {
    for (Index g = 0; g < groups_; ++g) {
      const Index c = g * group_channels_, size = tuned_.size;
      const Source<Taps> group{from_.data + c * from_.channel_stride,
                               warp_.fill + g * size,
                               from_.row_stride,
                               from_.pixel_stride,
                               xs_,
                               ys_};
      Byte* const corner = place(row, column) + c * to_.channel_stride;
      if (columns_ == kRun && to_.pixel_stride == size) {
        tuned_.sample(corner, step, group, runs_, count);
        continue;
      }
      alignas(64) Byte spare[kCount][kRun * kLargestPixel];
      tuned_.sample(spare[0], sizeof spare[0], group, runs_, count);
      for (int r = 0; r < count; ++r)
        copy_pixels(corner + r * step, to_.pixel_stride, spare[r], size, size, columns_);
    }
  }

  void make_inside(Index row, Columns inside) {
    for (Index start = inside.first; start < inside.end;) {
      const Index column = run_before(inside.end, start), whole = (inside.end - column) / kRun;
      const int count = static_cast<int>(whole < kCount ? whole : kCount);
      locate_inside(runs_, count, warp_.projective, xs_.offset(1), ys_.offset(1), row, column);
      make(row, column, count, kRun * to_.pixel_stride);
      start += count * kRun;
    }
  }

  void make_edge(Index row, Index first, Index end) {
    for (; end - first > kFewPixels; first += kRun) {
      const Index column = run_before(to_.width, first);
      locate_anywhere(runs_[0], warp_.projective, xs_, ys_, warp_.mode, tuned_.reach, row, column);
      make(row, column, 1, 0);
    }
    for (; first < end; ++first) {
      sample_pixel<Taps>(place(row, first), to_.channel_stride, from_, warp_,
                         place_of(warp_.projective, Taps, row, first));
    }
  }

  void fill(Index row, Index first, Index end) const {
    const Index size = tuned_.size, count = end - first;
    for (Index g = 0; g < groups_ && count > 0; ++g) {
      Byte* const to = place(row, first) + g * group_channels_ * to_.channel_stride;
      const Index few = to_.pixel_stride == size && count > kRun ? kRun : count;
      copy_pixels(to, to_.pixel_stride, warp_.fill + g * size, 0, size, few);
      for (Index done = few; done < count; done *= 2)  // each copy doubles what is there
        std::memcpy(to + done * size, to, (done < count - done ? done : count - done) * size);
    }
  }

  const Picture from_, to_;
  const Warp& warp_;
  const Tuned<Taps> tuned_;
  const Axis<Taps> xs_, ys_;
  const Index columns_, group_channels_, groups_;
  LocatedRun<Taps> runs_[kCount];
};

template <int Taps>
AUGPAD_APART void walk(const Picture& source, const Picture& destination, const Warp& warp,
                       Tuned<Taps> tuned, Index first, Index last) {
  Warping<Taps>(source, destination, warp, tuned).run(first, last);
}

template <class Sampling>
void warp_with(const Picture& source, const Picture& destination, const Warp& warp, Index first,
               Index last) {
  walk<Sampling::kTaps>(source, destination, warp,
                        {Sampling::sample, Sampling::kSize, Sampling::kReach}, first, last);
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
  if (warp.kind == MapKind::affine && warp_slides(source, destination, warp, first, last))
    return true;
#if defined(__AVX2__)
  if (warp.kind == MapKind::affine && warp_upright(source, destination, warp, first, last))
    return true;
  if (warp.kind == MapKind::affine && warp_byte_tiles(source, destination, warp, first, last))
    return true;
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
