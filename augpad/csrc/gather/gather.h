// A gather's geometry, fitted to one source's strides: copies a sample, or a piece of one.
#pragma once

#include "gather/rows.h"

namespace augpad {

// An output axis after neighbours that move as one have been merged.
struct Dim {
  Index size = 1, extent = 1;
  Index stride = 0, fill_stride = 0;
  Index slab = 0;  // output bytes per index
  Mode mode = Mode::edge;
  int start = -1;  // as in `Axis`

  bool is_plain() const { return start < 0; }
};

// Cuts a sample into pieces that are each contiguous in the output: single indices of the dims
// before `dim`, by `length` indices of it.
struct Split {
  int dim;
  Index length, per_line, per_sample;
  // How many lines take turns. Planes that are interleaved in the source do, so that each band of
  // its rows is read from memory once.
  Index planes;
};

// The source memory that a sample reads.
struct Footprint {
  const Byte* start;
  Index bytes;

  // Asks the cache for the first `count` bytes, and drops them from the footprint.
  void prefetch(Index count);
  // Asks for the first and the last byte only.
  void touch() const {
    if (bytes == 0) return;
    Footprint{start, 1}.prefetch(1);
    Footprint{start + bytes - 1, 1}.prefetch(1);
  }
};

class Gather {
 public:
  // The recipe must outlive this, and no axis may be empty.
  Gather(const Recipe& recipe, const Axes& axes);

  Split split(Index piece_bytes) const;
  Index piece_bytes(const Split& split) const { return split.length * dims_[split.dim].slab; }
  bool is_large() const { return footprint_bytes_ == 0; }
  // Empty for a sample that is too large to fetch ahead whole.
  Footprint footprint(const Byte* sample) const {
    return {sample + footprint_from_, footprint_bytes_};
  }

  // One thread's state while it writes pieces.
  class Writer {
   public:
    struct Piece {
      Index offset, bytes;  // within the sample's output
    };

    Writer(const Gather& gather, bool uses_tables)
        : gather_(gather), uses_tables_(uses_tables), fill_line_(*gather.first_fill_) {}
    Piece aim(const Split& split, Index piece, const Parameters& parameters);
    // The source rows below those of the piece last aimed at, if most of each is read. The hardware
    // fetches a large sample ahead only while it is read, and not while a piece is converted.
    Footprint rows_below(const Split& split, const Byte* sample) const;
    // Writes the piece last aimed at to `dst`.
    void write(Byte* dst, const Byte* sample, const Byte* fill);

   private:
    void write_dim(int dim, Byte* dst, const Byte* src, const Byte* fill);
    void write_run(int dim, const Run& run, Byte* dst, const Byte* src, const Byte* fill);
    void fill_slabs(int dim, Index count, Byte* dst, const Byte* fill);

    const Gather& gather_;
    const bool uses_tables_;
    FillLine fill_line_;
    Index fill_offset_;
    RowMap row_;
    Index sizes_[kMaxRank + 2], slabs_[kMaxRank + 2];
    Runs runs_[kMaxRank + 2];
  };

 private:
  void add(Dim dim);
  Pixel take_pixel(Index itemsize);

  std::vector<Dim> dims_;  // the last is the row, and the one before it counts rows
  Index fill_unit_;
  int last_fill_dim_ = -1;  // past this dim the fill is the same everywhere
  Index footprint_from_ = 0, footprint_bytes_ = 0;
  std::optional<RowWriter> rows_;
  std::optional<FillLine> first_fill_;
};

}  // namespace augpad
