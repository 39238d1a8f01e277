// How resampling reads a range of source columns, and writes a range of output columns.
#pragma once

#include "resample/resample.h"
#include "resample/taps.h"

namespace augpad::resampling {

// One picture's resampling, ready to run.
struct Job {
  Picture src, dst;  // `src` starts at the windows' first row and column
  Range readable;    // the columns that `src` has, in and around the window
  Arithmetic arithmetic;
  Taps rows, columns;
  Taps slices;  // of one output slice; of no width unless the source is a volume
  Index slice_stride;
  bool premultiply;
  const float *shift, *scale;
  AxisScaling across;
  Index most_column_taps;
};

// The tuned loops, for filters of up to kMaxStripTaps, and the general one, in float64.
constexpr Index kMaxStripTaps = 128;
bool resample_height(const Job& job, Scratch& scratch);    // false unless the width stays
bool resample_in_lines(const Job& job, Scratch& scratch);  // false if strips are better
void resample_in_strips(const Job& job, Scratch& scratch);
void resample_by_rows(const Job& job, Scratch& scratch);

inline Scalar type_of(Arithmetic arithmetic) {
  constexpr Scalar kTypes[] = {Scalar::uint8, Scalar::float32, Scalar::float64};
  return kTypes[static_cast<int>(arithmetic)];
}

inline Index round_up(Index value, Index multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

// A range of source columns as runs of elements. Interleaved channels are one run, with any small
// gaps between them, and other channels are a run each.
class SourceTile {
 public:
  SourceTile(const Picture& src, Range columns);

  // The runs where they lie. They serve the loops only if they are dense.
  Runs runs() const { return {data_, 0, src_.row_stride, count_, src_.channel_stride, length_}; }
  bool has_dense_runs() const { return stride_ == size_of(src_.type) && length_ >= kBlock; }
  Range range() const { return range_; }

  // In a buffer each run takes `pitch` elements, and a row `elements`.
  Index pitch() const { return round_up(length_, kBlock); }
  Index elements() const { return count_ * pitch(); }
  const Columns& columns() const { return columns_; }
  // Copies the row that is `offset` bytes from the first to a buffer, in the arithmetic's type.
  void read(Byte* buffer, Index offset, Arithmetic arithmetic, bool premultiply) const;
  // One part of these rows, to be asked for over so many chunks. Several runs are a part each.
  Ahead ahead(Range rows, Index part, Index parts, Index chunks) const;

 private:
  const Picture& src_;
  Range range_;
  const Byte* data_;
  Index count_, length_, stride_;
  Columns columns_;
};

// Writes results, which it wants in runs: one a row if the destination's channels are interleaved,
// and otherwise one a channel.
class TileWriter {
 public:
  // No tile is wider than `pixels`.
  TileWriter(const Job& job, Index pixels, Scratch& scratch);

  static Index count_runs(const Picture& dst);
  Index runs() const { return runs_; }
  Index length(Index pixels) const { return runs_ == 1 ? pixels * dst_.channels : pixels; }
  Columns columns(Index pixels) const {
    return runs_ == 1 ? Columns{0, dst_.channels, 1} : Columns{0, 1, pixels};
  }
  // Whether results may be stored at `place` as they are.
  bool is_direct() const { return !convert_ && stride_ == size_; }
  Byte* place(Index run, Index row, Index column) const {
    return dst_.data + run * dst_.channel_stride + row * dst_.row_stride +
           column * dst_.pixel_stride;
  }
  void write(Index run, Range rows, Range columns, const Byte* results, Index row_stride) const;

 private:
  const Picture& dst_;
  Index result_size_, size_, runs_, stride_;
  Convert convert_ = nullptr;
  const float *shift_, *scale_;
  bool per_element_ = false;
  Byte* converted_ = nullptr;  // null if the converter can write to the destination
};

// Divides colours by the last channel. A column holds `rows` floats or doubles.
void unpremultiply(Byte* data, Arithmetic arithmetic, const Columns& columns, Index pixels,
                   Index channels, Index rows);

// The width of the tiles that a row of output is cut into, and the most source columns of a tile.
struct Tiling {
  Index outputs, sources;
};
Tiling cut_into_tiles(const Job& job, Index wanted_sources, Index most_sources);

// Copies a source row to a buffer, in the arithmetic's type. A volume's row is the blend of its
// slices' rows, for which `spare` holds two more.
void read_row(const Job& job, const SourceTile& tile, Index row, Byte* buffer, Byte* spare);

}  // namespace augpad::resampling
