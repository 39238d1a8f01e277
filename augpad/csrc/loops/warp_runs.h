// Where a run of a warp's output pixels lies in the source, and fetching from there. Plain loops of
// a fixed length on 32-bit numbers, which compilers vectorise.
#pragma once

#include <cstring>

#include "loops/warp_loops.h"

namespace augpad {
namespace {  // each instruction set needs its own copy

using std::int32_t;
using std::uint32_t;

constexpr int kRun = WarpLoops::kRun;
// In place of an offset: all of a pixel's taps take the fill, or its taps must be read one by one.
constexpr int32_t kOutside = -2147483647 - 1, kAtEdge = kOutside + 1;

inline int32_t whole(Index position) { return static_cast<int32_t>(position >> 32); }
// A position's fraction, moved so that a signed comparison orders it.
inline int32_t signed_part(Index position) {
  return static_cast<int32_t>(static_cast<uint32_t>(position) ^ 0x80000000u);
}

inline int32_t clamped(int32_t value, int32_t low, int32_t high) {
  value = value < low ? low : value;
  return value > high ? high : value;
}

// Where an output pixel's first tap is along one source axis, with 32 bits of fraction.
struct Position {
  Position(const Line<double>& coordinate, int taps)
      : per_column(static_cast<Index>(coordinate.per_column * kWarpUnit)),
        per_row(static_cast<Index>(coordinate.per_row * kWarpUnit)),
        start(static_cast<Index>((coordinate.start + first_tap(taps)) * kWarpUnit)) {}

  Index operator()(Index row, Index column) const {
    return per_column * column + per_row * row + start;
  }

  Index per_column, per_row, start;
};

// One source axis, as a run sees it.
template <int Taps>
class Axis {
 public:
  Axis(const Line<double>& coordinate, Index extent, Index stride, Mode mode)
      : position(coordinate, Taps),
        extent_(static_cast<int32_t>(extent)),
        stride_(static_cast<int32_t>(stride)),
        period_(static_cast<int32_t>(period_of(mode, extent))),
        mirror_(mode == Mode::wrap ? 2 * period_ : period_ - (mode == Mode::symmetric)) {
    for (int k = 0; k < kRun; ++k) {
      wholes_[k] = whole(position.per_column * k);
      offsets_[k] = static_cast<int32_t>(wholes_[k] * Index{stride_});
      parts_[k] = static_cast<uint32_t>(position.per_column * k);
      rooms_[k] = signed_part(~(position.per_column * k));
    }
    for (int k = 0; period_ != 0 && k < kRun; ++k) phases_[k] = phase(wholes_[k]);
  }

  const Position position;

  // Whether, all along the run from `at`, the first tap and the `reach - 1` after it are inside.
  bool holds(Index at, int reach) const {
    const int32_t a = whole(at), b = whole(at + position.per_column * (kRun - 1)),
                  last = extent_ - reach;
    return (a | b | (last - a) | (last - b)) >= 0;
  }

  // Whether every tap of the run is outside.
  bool misses(Index at) const {
    const int32_t a = whole(at), b = whole(at + position.per_column * (kRun - 1));
    return (((a + Taps - 1) & (b + Taps - 1)) | ((extent_ - 1 - a) & (extent_ - 1 - b))) < 0;
  }

  int32_t index(Index at, int k) const { return whole(at) + wholes_[k] + carry(at, k); }
  int32_t offset(int32_t index) const { return index * stride_; }
  // The offset of pixel k from pixel 0 is this, plus `stride` if their fractions carry.
  int32_t least_step(int k) const { return offsets_[k]; }
  int32_t carried_step(Index at, int k) const { return -carry(at, k) & stride_; }
  // Whether `index` and the `reach - 1` after it are inside.
  bool has(int32_t index, int reach = 1) const { return room(index, reach) >= 0; }
  int32_t room(int32_t index, int reach) const { return index | (extent_ - reach - index); }
  bool touches(int32_t index) const { return ((index + Taps - 1) | (extent_ - 1 - index)) >= 0; }

  uint32_t part(Index at, int k) const { return static_cast<uint32_t>(at) + parts_[k]; }

  // The offset of each tap, in any mode but `constant`.
  void find_folded(Index at, int32_t (*__restrict offsets)[kRun]) const {
    int32_t firsts[kRun];
    if (period_ == 0) {
      for (int k = 0; k < kRun; ++k) firsts[k] = index(at, k);
    } else {
      const int32_t first = phase(whole(at));
      for (int k = 0; k < kRun; ++k) firsts[k] = first + phases_[k] + carry(at, k);
    }
    fold_near(firsts, offsets);
  }

  // The same, for first taps that may be anywhere.
  void fold(const int32_t* indices, int32_t (*__restrict offsets)[kRun]) const {
    int32_t firsts[kRun], are_near = 1;
    for (int k = 0; k < kRun; ++k) {
      firsts[k] = indices[k] + (indices[k] < 0 ? period_ : 0);
      are_near &= (firsts[k] >= 0) & (firsts[k] < 2 * period_);
    }
    for (int k = 0; period_ != 0 && !are_near && k < kRun; ++k) firsts[k] = phase(indices[k]);
    fold_near(firsts, offsets);
  }

 private:
  // If there is a period, `firsts` lie below twice that, so a subtraction does for a division.
  void fold_near(int32_t* firsts, int32_t (*__restrict offsets)[kRun]) const {
    for (int tap = 0; period_ == 0 && tap < Taps; ++tap) {
      for (int k = 0; k < kRun; ++k)
        offsets[tap][k] = offset(clamped(firsts[k] + tap, 0, extent_ - 1));
    }
    for (int tap = 0; period_ != 0 && tap < Taps; ++tap) {
      for (int k = 0; k < kRun; ++k) {
        const int32_t i = firsts[k] < period_ ? firsts[k] : firsts[k] - period_;
        offsets[tap][k] = offset(least(i, mirror_ - i));
        firsts[k] = i + 1;
      }
    }
  }

  static int32_t least(int32_t a, int32_t b) { return a < b ? a : b; }
  int32_t carry(Index at, int k) const { return signed_part(at) > rooms_[k]; }
  int32_t phase(int32_t index) const {
    const int32_t rest = index % period_;
    return rest < 0 ? rest + period_ : rest;
  }

  // How far pixel k of a run is from pixel 0.
  alignas(64) int32_t wholes_[kRun], offsets_[kRun], phases_[kRun], rooms_[kRun];
  alignas(64) uint32_t parts_[kRun];
  int32_t extent_, stride_, period_, mirror_;
};

enum class Reach { inside, outside, filled_in_part, folded };

// A run of output pixels, and where their taps are in the source.
template <int Taps>
struct LocatedRun {
  // In bytes, by the tap's row and column. Only a folded run has more than the first.
  alignas(64) int32_t offsets[Taps][Taps][kRun];
  alignas(64) uint32_t x_parts[kRun], y_parts[kRun];  // the fractions
  alignas(64) int32_t columns[kRun], rows[kRun];      // of the first taps, if it is filled in part
  int32_t origin;  // what the offsets of a run that is inside count from
  Reach place;
};

// For a run whose `columns` and `rows` are known, under a constant border.
template <int Taps>
inline void locate_filled(LocatedRun<Taps>& __restrict run, const Axis<Taps>& xs,
                          const Axis<Taps>& ys, int reach) {
  run.place = Reach::filled_in_part;
  for (int k = 0; k < kRun; ++k) {
    const int32_t i = run.columns[k], j = run.rows[k];
    const int32_t inside =
        -static_cast<int32_t>(xs.has(i, Taps == 1 ? 1 : reach) & ys.has(j, Taps));
    const int32_t otherwise = kOutside + (Taps > 1 && (xs.touches(i) & ys.touches(j)));
    run.offsets[0][0][k] = (xs.offset(i & inside) + ys.offset(j & inside)) | (otherwise & ~inside);
  }
}

template <int Taps>
inline void add_offsets(LocatedRun<Taps>& __restrict run, const int32_t (&across)[Taps][kRun],
                        const int32_t (&down)[Taps][kRun]) {
  run.place = Reach::folded;
  for (int v = 0; v < Taps; ++v) {
    for (int u = 0; u < Taps; ++u) {
      for (int k = 0; k < kRun; ++k) run.offsets[v][u][k] = across[u][k] + down[v][k];
    }
  }
}

// For a run whose `columns` and `rows` are known, and may be anywhere.
template <int Taps>
AUGPAD_STAGE void locate_scattered(LocatedRun<Taps>& __restrict run, const Axis<Taps>& xs,
                                   const Axis<Taps>& ys, Mode mode, int reach) {
  if (mode == Mode::constant) return locate_filled(run, xs, ys, reach);
  alignas(64) int32_t across[Taps][kRun], down[Taps][kRun];
  xs.fold(run.columns, across);
  ys.fold(run.rows, down);
  add_offsets(run, across, down);
}

// `x` and `y` are the positions of the run's first pixel.
template <int Taps>
AUGPAD_STAGE void locate_at_border(LocatedRun<Taps>& __restrict run, const Axis<Taps>& xs,
                                   const Axis<Taps>& ys, Mode mode, int reach, Index x, Index y) {
  if (mode != Mode::constant) {
    alignas(64) int32_t across[Taps][kRun], down[Taps][kRun];
    xs.find_folded(x, across);
    ys.find_folded(y, down);
    add_offsets(run, across, down);
  } else if (xs.misses(x) | ys.misses(y)) {
    run.place = Reach::outside;
  } else {
    for (int k = 0; k < kRun; ++k) run.columns[k] = xs.index(x, k), run.rows[k] = ys.index(y, k);
    locate_filled(run, xs, ys, reach);
  }
}

// Locates `count` runs, from (row, column) down. A run counts as inside only if `reach` pixels from
// each first tap on may be read.
template <int Taps>
AUGPAD_STAGE void locate(LocatedRun<Taps>* __restrict runs, int count, const Axis<Taps>& xs,
                         const Axis<Taps>& ys, Mode mode, int reach, Index row, Index column) {
  for (int r = 0; r < count; ++r) {
    LocatedRun<Taps>& run = runs[r];
    const Index x = xs.position(row + r, column), y = ys.position(row + r, column);
    if (xs.holds(x, reach) & ys.holds(y, Taps)) {
      run.place = Reach::inside;
      run.origin = xs.offset(whole(x)) + ys.offset(whole(y));
      for (int k = 0; k < kRun; ++k) {
        run.offsets[0][0][k] =
            xs.least_step(k) + ys.least_step(k) + xs.carried_step(x, k) + ys.carried_step(y, k);
      }
    } else {
      locate_at_border(run, xs, ys, mode, reach, x, y);
    }
    for (int k = 0; Taps > 1 && k < kRun; ++k) {
      run.x_parts[k] = xs.part(x, k);
      run.y_parts[k] = ys.part(y, k);
    }
  }
}

template <int Taps>
constexpr int kBand = 16 / Taps;  // runs, one under the other, that go through the stages together

// Copies `Size` bytes from each offset, to places `Step` bytes apart. The offsets are volatile, as
// compilers would otherwise pick them out of vectors, which is slower.
template <int Size, int Step, int Count = kRun>
inline void fetch(Byte* __restrict to, const Byte* source, const volatile int32_t* offsets) {
  for (int k = 0; k < Count; k += 8) {
    for (int i = k; i < k + 8 && i < Count; ++i)
      std::memcpy(to + i * Step, source + offsets[i], Size);
  }
}

template <int Size, int Step>
inline void fetch_or_fill(Byte* __restrict to, const Byte* source, const volatile int32_t* offsets,
                          const Byte* fill) {
  // A choice between numbers, which compilers make without a branch.
  const auto address = [](const Byte* at) { return reinterpret_cast<std::uintptr_t>(at); };
  const std::uintptr_t to_fill = address(fill) - address(source);
  for (int k = 0; k < kRun; k += 8) {
    for (int i = k; i < k + 8; ++i) {
      const Index offset = offsets[i];
      const std::uintptr_t from = address(source) + (offset <= kAtEdge ? to_fill : offset);
      std::memcpy(to + i * Step, reinterpret_cast<const Byte*>(from), Size);
    }
  }
}

template <int Size>
inline void fill_run(Byte* __restrict to, const Byte* fill) {
  Byte four[4 * Size];
  for (int k = 0; k < 4; ++k) std::memcpy(four + k * Size, fill, Size);
  for (int k = 0; k < kRun; k += 4) std::memcpy(to + k * Size, four, sizeof four);
}

// One channel of the source, or a group of neighbours.
template <int Taps>
struct Source {
  const Byte *data, *fill;
  Index row_stride, pixel_stride;
  const Axis<Taps>&xs, &ys;
};

}  // namespace
}  // namespace augpad
