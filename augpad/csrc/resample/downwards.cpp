#include "resample/downwards.h"

namespace augpad::resampling {
namespace {

constexpr Index kCopiedRows = 32;

// Widens a short range to a block, where the source has the columns, to spare it a copy.
Range readable(const Job& job, Range range) {
  if (range.length() >= kBlock) return range;
  const Index first =
      std::max(job.readable.first, std::min(range.first, job.readable.end - kBlock));
  return {first, std::min(first + kBlock, job.readable.end)};
}

}  // namespace

Downwards::Downwards(const Job& job, Index most_elements, Scratch& scratch)
    : job_(job),
      most_elements_(most_elements),
      // An odd number of cache lines, so that the rows do not compete for the same places.
      stride_(most_elements * size_of_sum(job.arithmetic) | 64),
      in_place_(job.premultiply || job.slices.width > 0
                    ? nullptr
                    : tuned.row_blender(job.src.type, job.arithmetic)),
      scratch_(scratch) {}

SourceTile Downwards::source_of(const Job& job, Range columns) {
  return {job.src, readable(job, sources(job.columns, columns.first, columns.end))};
}

Index Downwards::most_elements(const Job& job, const Tiling& tiling) {
  return SourceTile(job.src, readable(job, {0, tiling.sources})).elements();
}

void Downwards::blend(Byte* sums, const SourceTile& tile, Range rows) {
  if (!in_place_ || !tile.has_dense_runs()) return blend_copies(sums, tile, rows);
  in_place_(sums, stride_, tile.pitch() * size_of_sum(job_.arithmetic), tile.runs(), job_.rows,
            rows.first, rows.end);
}

// Source rows are copied in the arithmetic's type, and kept until the buffer is full.
void Downwards::blend_copies(Byte* sums, const SourceTile& tile, Range rows) {
  const Scalar type = type_of(job_.arithmetic);
  const Index size = size_of(type), row_bytes = tile.elements() * size;
  const Index capacity = std::max(2 * job_.rows.width, kCopiedRows);
  if (!copies_) copies_ = scratch_.take((capacity + 2) * most_elements_ * size);
  if (tile.range().first != copied_columns_.first || tile.range().end != copied_columns_.end) {
    copied_columns_ = tile.range();
    copied_rows_ = {0, 0};
  }
  const BlendRows blend_rows = tuned.row_blender(type, job_.arithmetic);
  const bool goes_up = job_.rows.first[0] > job_.rows.first[job_.dst.height - 1];
  for (Index y = rows.first; y < rows.end; ++y, sums += stride_) {
    const Range needed = sources(job_.rows, y, y + 1);
    const auto has_room = [&] { return needed.first >= top_ && needed.end <= top_ + capacity; };
    if (!has_room() || needed.first > copied_rows_.end || needed.end < copied_rows_.first) {
      top_ = goes_up ? needed.end - capacity : needed.first;
      copied_rows_ = {needed.first, needed.first};
    }
    const auto copy = [&](Index row) {
      read_row(job_, tile, row, copies_ + (row - top_) * row_bytes, copies_ + capacity * row_bytes);
    };
    while (copied_rows_.first > needed.first) copy(--copied_rows_.first);
    while (copied_rows_.end < needed.end) copy(copied_rows_.end++);
    const Runs runs{copies_, top_, row_bytes, tile.runs().count, tile.pitch() * size, tile.pitch()};
    blend_rows(sums, stride_, tile.pitch() * size_of_sum(job_.arithmetic), runs, job_.rows, y,
               y + 1);
  }
}

bool resample_height(const Job& job, Scratch& scratch) {
  const Index width = job.dst.width, start = job.across.start;
  if (job.arithmetic != Arithmetic::fixed || job.across.length != job.across.resized ||
      job.across.step != 1) {
    return false;
  }
  const SourceTile tile(job.src, {start, start + width});
  const TileWriter writer(job, width, scratch);
  const Index length = writer.length(width);
  const Columns &in = tile.columns(), out = writer.columns(width);
  const bool is_alike = in.pixel_step == out.pixel_step && tile.runs().count == writer.runs() &&
                        (writer.runs() > 1 || in.channel_step == 1);
  if (!is_alike || !tile.has_dense_runs()) return false;
  Downwards downwards(job, tile.elements(), scratch);
  Byte *const sums = scratch.take(downwards.stride()), *const bytes = scratch.take(length);
  for (Index y = 0; y < job.dst.height; ++y) {
    downwards.blend(sums, tile, {y, y + 1});
    for (Index run = 0; run < writer.runs(); ++run) {
      const Byte* const own = sums + run * tile.pitch() * size_of_sum(job.arithmetic);
      tuned.round_words(writer.is_direct() ? writer.place(run, y, 0) : bytes, own, length);
      if (!writer.is_direct()) writer.write(run, {y, y + 1}, {0, width}, bytes, length);
    }
  }
  return true;
}

}  // namespace augpad::resampling
