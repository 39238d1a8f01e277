// Writes rows: the innermost mapped axis, whose elements are pixels.
#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "gather/boundary.h"
#include "loops/permute_loops.h"

namespace augpad {

// Threads may race to make it. The first one's is kept.
template <class T, class Make>
T* made_once(std::atomic<T*>& slot, Make make) {
  T* made = slot.load(std::memory_order_acquire);
  if (made) return made;
  std::unique_ptr<T> own = make();
  return slot.compare_exchange_strong(made, own.get()) ? own.release() : made;
}

// Dense in the output. In the source its channels may lie anywhere, as in planar memory.
struct Pixel {
  Index itemsize, channels, channel_stride;

  Index bytes() const { return itemsize * channels; }
  bool packed() const { return channels == 1 || channel_stride == itemsize; }
  Index offset_of(Index byte) const { return byte / itemsize * channel_stride + byte % itemsize; }
};

// Repeats the first `done` bytes of each row until the row has `total`.
void replicate(Byte* dst, Index done, Index total, Index rows, Index row_bytes);

// A fill value repeated, so that borders are copied from it rather than written pixel by pixel.
class FillLine {
 public:
  static constexpr Index kMinBytes = 256;

  // `unit` is the length of the value: one element, or one pixel.
  explicit FillLine(Index unit) : unit_(unit) {}
  // Starts as a view of `other`'s line, which saves most calls from building their own.
  FillLine(const FillLine& other)
      : unit_(other.unit_), bytes_(other.bytes_), value_(other.value_), line_(other.line_) {}
  void use(const Byte* value) {
    if (value != value_) build(value);
  }
  const Byte* data() const { return line_; }
  void write(Byte* dst, Index bytes, Index rows, Index row_bytes) const;

 private:
  void build(const Byte* value);

  Index unit_, bytes_ = 0;
  const Byte *value_ = nullptr, *line_ = nullptr;
  Byte buffer_[2 * kMinBytes];
};

using Shuffle = std::vector<Chunk>;

// How to write the rows of one sample: with a table if there is one, or else run by run.
struct RowMap {
  Index bytes;
  const Shuffle* table;
  Runs runs;
};

class RowWriter {
 public:
  RowWriter(Pixel pixel, Index size, Index extent, Index stride, Mode mode);
  ~RowWriter();

  void map(const Window& window, bool uses_tables, RowMap& row) const;
  // Writes `count` rows one after another, from source rows `src_stride` apart.
  void write(const RowMap& row, Byte* dst, const Byte* src, Index count, Index src_stride,
             const FillLine& fill) const;

 private:
  // Shuffles for a run of any length. `head` is repeated along it, each time writing a few bytes
  // too many that the next write mends, and `tail` writes the last `tail_pixels` exactly.
  struct Sweep {
    Chunk head;
    Shuffle tail;
    Index tail_pixels = kMaxPosition;  // so no run is long enough until the shuffles are built
  };
  // Source bytes [low, high) that a shuffle may load.
  struct Bounds {
    Index low, high;
  };

  Bounds bounds_of(Index first_pixel, Index last_pixel) const;
  Sweep make_sweep(Index step, Index edge) const;
  void make_wide_sweep(Index src_step, WideSweep& sweep) const;
  Shuffle make_table(const Window& window) const;
  const Shuffle* table_for(const Window& window) const;
  void write_run(const Run& run, Byte* dst, const Byte* src, const Stride& rows) const;

  // Windows that start this near the source's edge get a table, each way round.
  static constexpr Index kTableReach = 48;
  using Tables = std::array<std::atomic<const Shuffle*>, 2 * (2 * kTableReach + 1)>;

  Pixel pixel_;
  Index size_, extent_, stride_;
  Mode mode_;
  Index head_pixels_, tile_rows_;
  Sweep forward_, backward_, first_, last_;
  WideSweep wide_[3];  // for a run's step of -1, 0 and 1
  bool has_short_rows_ = false;
  mutable std::atomic<Tables*> tables_{
      nullptr};  // built on first use, by whichever thread gets there
};

}  // namespace augpad
