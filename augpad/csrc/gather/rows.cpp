#include "gather/rows.h"

#include <cstring>
#include <limits>

namespace augpad {
namespace {

constexpr Index kTileBytes = 16 << 10;  // rows are written run by run in tiles that stay in cache
constexpr Index kMinTileRows = 8;       // or setting up a narrow border costs more than writing it
constexpr Index kMaxTableBytes = 128;   // longer rows stream better run by run
static_assert(kMaxTableBytes <= FillLine::kMinBytes);
constexpr Index kMaxSweptEdge = 256;  // pixels; the rest of a repeated edge is copied from these
constexpr Index kLongRun = 16;        // steps; from here on, walking along rows is no slower
constexpr Index kMinSweptPixels = 3;  // or a move for each pixel is as quick
constexpr Index kFromFill = std::numeric_limits<Index>::max();

// Covers `count` source offsets with lanes inside [low, high). False if that takes too many.
bool make_chunk(const Index* offsets, Index count, Index low, Index high, Chunk& chunk) {
  Index wanted[kLane];
  for (Index i = 0; i < kLane; ++i) {
    wanted[i] = i < count ? offsets[i] : kFromFill;
    chunk.fill_mask[i] = i < count && offsets[i] == kFromFill ? 0xff : 0;
  }
  if (high - low < kLane) return false;
  chunk.windows = 1;
  // Windows that are not needed pick nothing, from a place that is safe to load.
  for (int w = 0; w < Chunk::kMaxWindows; ++w) {
    const Index least = *std::min_element(wanted, wanted + kLane);
    if (least != kFromFill) chunk.windows = w + 1;
    const Index start = chunk.offsets[w] = std::min(least, high - kLane);
    for (Index i = 0; i < kLane; ++i) {
      const bool inside = wanted[i] < start + kLane;
      chunk.picks[w][i] = inside ? static_cast<Byte>(wanted[i] - start) : Chunk::kNothing;
      if (inside) wanted[i] = kFromFill;
    }
  }
  return *std::min_element(wanted, wanted + kLane) == kFromFill;
}

// Chunks that write exactly `count` bytes, a lane or more. Empty if the source is too scattered.
Shuffle make_shuffle(const Index* offsets, Index count, Index low, Index high) {
  const Index width = count < 2 * kLane ? kLane : 2 * kLane;  // in pairs, for the wider vectors
  Shuffle chunks((count + width - 1) / width * (width / kLane));
  Index at = 0;
  int windows = 1;
  for (Chunk& chunk : chunks) {
    chunk.at = std::min(at - at % width, count - width) + at % width;
    if (!make_chunk(offsets + chunk.at, kLane, low, high, chunk)) return {};
    at += kLane;
    windows = std::max(windows, chunk.windows);
  }
  for (Chunk& chunk : chunks) chunk.windows = windows;
  return chunks;
}

// Lists the source offset of each byte of a run.
Index* list_offsets(const Run& run, const Pixel& pixel, Index stride, Index* offsets) {
  const Index bytes = pixel.bytes(), total = run.count * bytes;
  if (run.fill) return std::fill_n(offsets, total, kFromFill);
  for (Index i = 0; i < bytes; ++i) offsets[i] = run.index * stride + pixel.offset_of(i);
  for (Index i = bytes; i < total; ++i) offsets[i] = offsets[i - bytes] + run.step * stride;
  return offsets + total;
}

}  // namespace

void replicate(Byte* dst, Index done, Index total, Index rows, Index row_bytes) {
  for (Index block = done; done < total;) {
    const Index bytes = std::min(block, total - done);
    loops.copy(dst + done, dst, bytes, kOnce, {rows, row_bytes, row_bytes});
    done += bytes;
    if (block < kTileBytes) block = done;
  }
}

void FillLine::build(const Byte* value) {
  value_ = line_ = value;
  bytes_ = unit_;
  if (unit_ >= kMinBytes) return;
  std::memcpy(buffer_, value, unit_);
  for (; bytes_ < kMinBytes; bytes_ *= 2) std::memcpy(buffer_ + bytes_, buffer_, bytes_);
  line_ = buffer_;
}

void FillLine::write(Byte* dst, Index bytes, Index rows, Index row_bytes) const {
  const Index done = std::min(bytes, bytes_);
  loops.copy(dst, line_, done, kOnce, {rows, row_bytes, 0});
  replicate(dst, done, bytes, rows, row_bytes);
}

RowWriter::RowWriter(Pixel pixel, Index size, Index extent, Index stride, Mode mode)
    : pixel_(pixel),
      size_(size),
      extent_(extent),
      stride_(stride),
      mode_(mode),
      head_pixels_(kLane / pixel.bytes()),
      tile_rows_(std::max(kMinTileRows, kTileBytes / (size * pixel.bytes()))) {
  if (extent == 0) return;
  const Index row_bytes = size * pixel.bytes();
  has_short_rows_ = row_bytes >= kLane && row_bytes <= kMaxTableBytes;
  if (pick_permute_loops()) {
    // A wide sweep replaces the others, which cost more to set up.
    for (Index step : {-1, 0, 1}) make_wide_sweep(step * stride, wide_[step + 1]);
    if (wide_[0].pixels > 0) return;
  }
  if (head_pixels_ == 0 || (pixel.bytes() == 8 && pixel.packed() && std::abs(stride) > 8))
    return;  // a load each beats shuffling two
  if (!pixel.packed() || stride != pixel.bytes()) forward_ = make_sweep(1, 0);
  backward_ = make_sweep(-1, 0);
  if (mode == Mode::edge) {
    first_ = make_sweep(0, 0);
    last_ = make_sweep(0, extent - 1);
  }
}

RowWriter::~RowWriter() {
  const std::unique_ptr<Tables> tables(tables_.load());
  if (!tables) return;
  for (const auto& table : *tables) delete table.load();
}

RowWriter::Bounds RowWriter::bounds_of(Index first_pixel, Index last_pixel) const {
  const Index a = first_pixel * stride_, b = last_pixel * stride_;
  const Index across = (pixel_.channels - 1) * pixel_.channel_stride;
  return {std::min(a, b) + std::min<Index>(across, 0),
          std::max(a, b) + std::max<Index>(across, 0) + pixel_.itemsize};
}

RowWriter::Sweep RowWriter::make_sweep(Index step, Index edge) const {
  const Index pixels = (kLane + pixel_.bytes() - 1) / pixel_.bytes();
  if (step != 0 && pixels > extent_) return {};
  // A moving run vouches only for its own pixels; a repeated edge knows where the row ends.
  const Bounds bounds =
      step != 0 ? bounds_of(0, step * (pixels - 1)) : bounds_of(-edge, extent_ - 1 - edge);
  Index offsets[2 * kLane];
  list_offsets({0, pixels, 0, step, false}, pixel_, stride_, offsets);
  Sweep sweep{};
  sweep.tail = make_shuffle(offsets, pixels * pixel_.bytes(), bounds.low, bounds.high);
  if (!sweep.tail.empty() &&
      make_chunk(offsets, head_pixels_ * pixel_.bytes(), bounds.low, bounds.high, sweep.head)) {
    sweep.tail_pixels = pixels;
  }
  return sweep;
}

void RowWriter::make_wide_sweep(Index src_step, WideSweep& sweep) const {
  const Bounds bounds = bounds_of(0, 0);
  const Index span = bounds.high - bounds.low, bytes = pixel_.bytes();
  const Index room = 2 * kWideVector - span;
  const Index pixels =
      std::min(kWideVector / bytes, 1 + room / std::max<Index>(std::abs(src_step), 1));
  if (room < 0 || pixels < kMinSweptPixels) return;
  sweep.pixels = pixels, sweep.pixel_bytes = bytes, sweep.src_step = src_step;
  sweep.low = bounds.low, sweep.span = span;
  const Index lowest = bounds.low + std::min<Index>((pixels - 1) * src_step, 0);
  for (Index i = 0; i < bytes; ++i)
    sweep.picks[i] = static_cast<Byte>(pixel_.offset_of(i) - lowest);
  for (Index i = bytes; i < kWideVector; ++i)
    sweep.picks[i] = static_cast<Byte>(sweep.picks[i - bytes] + src_step);
}

Shuffle RowWriter::make_table(const Window& window) const {
  Runs runs;
  runs.find(window, extent_, mode_);
  Index offsets[kMaxTableBytes];
  Index* end = offsets;
  for (const Run& run : runs) end = list_offsets(run, pixel_, stride_, end);
  const Index period = end - offsets, bytes = size_ * pixel_.bytes();
  for (Index i = period; i < bytes; ++i) offsets[i] = offsets[i - period];
  const Bounds bounds = bounds_of(0, extent_ - 1);
  return make_shuffle(offsets, bytes, bounds.low, bounds.high);
}

const Shuffle* RowWriter::table_for(const Window& window) const {
  const bool leftward = window.step < 0;
  const Index leftmost = window.start - leftward * (window.size - 1);
  if (!has_short_rows_ || window.size != size_ || std::abs(leftmost) > kTableReach) return nullptr;
  Tables& tables = *made_once(tables_, [] { return std::make_unique<Tables>(); });
  const Shuffle* const table = made_once(tables[2 * (leftmost + kTableReach) + leftward], [&] {
    return std::make_unique<const Shuffle>(make_table(window));
  });
  return table->empty() ? nullptr : table;
}

void RowWriter::map(const Window& window, bool uses_tables, RowMap& row) const {
  row.bytes = window.size * pixel_.bytes();
  row.table = uses_tables ? table_for(window) : nullptr;
  if (!row.table) row.runs.find(window, extent_, mode_);
}

void RowWriter::write(const RowMap& row, Byte* dst, const Byte* src, Index count, Index src_stride,
                      const FillLine& fill) const {
  const Index pixel = pixel_.bytes();
  for (Index done = 0; done < count; done += tile_rows_) {
    const Stride rows{std::min(tile_rows_, count - done), row.bytes, src_stride};
    Byte* const to = dst + done * row.bytes;
    const Byte* const from = src + done * src_stride;
    if (row.table) {
      loops.shuffle(row.table->data(), row.table->size(), to, from, fill.data(), kOnce, rows);
      continue;
    }
    // The longest run goes first: it streams through memory, and the rest then finds it cached.
    const Run& core = row.runs.core();
    const auto write_one = [&](const Run& run) {
      if (run.fill)
        return fill.write(to + run.at * pixel, run.count * pixel, rows.count, row.bytes);
      write_run(run, to + run.at * pixel, from + run.index * stride_, rows);
    };
    write_one(core);
    for (const Run& run : row.runs) {
      if (&run != &core) write_one(run);
    }
    replicate(to, row.runs.covered * pixel, row.bytes, rows.count, row.bytes);
  }
}

void RowWriter::write_run(const Run& run, Byte* dst, const Byte* src, const Stride& rows) const {
  const Index pixel = pixel_.bytes(), src_step = run.step * stride_;
  if (pixel_.packed() && src_step == pixel) {
    return loops.copy(dst, src, run.count * pixel, kOnce, rows);
  }
  if (run.step == 0 && run.count > kMaxSweptEdge) {
    write_run({run.at, kMaxSweptEdge, run.index, 0, false}, dst, src, rows);
    return replicate(dst, kMaxSweptEdge * pixel, run.count * pixel, rows.count, rows.dst);
  }
  if (const WideSweep& wide = wide_[run.step + 1]; wide.pixels > 0 && run.count > 1) {
    return pick_permute_loops()->sweep(wide, dst, src, run.count, rows);
  }
  // A short loop goes outside. Either way round, a row is written from left to right.
  const auto nest = [&rows](const Stride& along) {
    return along.count < std::min(rows.count, kLongRun) ? std::pair(along, rows)
                                                        : std::pair(rows, along);
  };
  const Sweep& sweep = run.step > 0     ? forward_
                       : run.step < 0   ? backward_
                       : run.index == 0 ? first_
                                        : last_;
  if (run.count >= sweep.tail_pixels) {
    // Each head starts before the tail does, so its loads and stores stay within the run.
    const Index before_tail = run.count - sweep.tail_pixels;
    const Index heads = (before_tail + head_pixels_ - 1) / head_pixels_;
    const auto [outer, inner] = nest({heads, head_pixels_ * pixel, head_pixels_ * src_step});
    loops.shuffle(&sweep.head, 1, dst, src, nullptr, outer, inner);
    loops.shuffle(sweep.tail.data(), sweep.tail.size(), dst + before_tail * pixel,
                  src + before_tail * src_step, nullptr, kOnce, rows);
    return;
  }
  const auto [outer, inner] = nest({run.count, pixel, src_step});
  if (pixel_.packed()) return loops.copy(dst, src, pixel, outer, inner);
  for (Index c = 0; c < pixel_.channels; ++c) {
    loops.copy(dst + c * pixel_.itemsize, src + c * pixel_.channel_stride, pixel_.itemsize, outer,
               inner);
  }
}

}  // namespace augpad
