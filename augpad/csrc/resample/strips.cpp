// The tuned resampling. Blending whole rows suits vectors at any scale, and blending along a row
// does not. So a strip of output rows is blended vertically and then transposed; its columns, now
// vectors, are blended in the same way; and the results are transposed back. Channels, mirroring
// and layouts only change which column is read or written.
#include <cstdlib>
#include <cstring>

#include "resample/downwards.h"

namespace augpad::resampling {
namespace {

constexpr Index kMostSources = 2048;  // columns of a tile, however sparse its outputs are

class Strips {
 public:
  Strips(const Job& job, Scratch& scratch)
      : job_(job),
        blend_(tuned.blend[static_cast<int>(job.arithmetic)]),
        sum_size_(size_of_sum(job.arithmetic)),
        result_size_(size_of(job.src.type)),
        tiling_(cut_into_tiles(job, std::max(kTileBytes / sum_size_ / job.src.channels, 2 * kBlock),
                               kMostSources)),
        writer_(job, tiling_.outputs, scratch),
        most_elements_(Downwards::most_elements(job, tiling_)),
        downwards_(job, most_elements_, scratch),
        row_stride_(downwards_.stride()) {
    const Index pixel_step = std::abs(SourceTile(job.src, {0, 1}).columns().pixel_step);
    const Index column = kStripRows * sum_size_;
    const Index margin = job.columns.width * pixel_step * column;
    const Index results = std::max(tiling_.outputs * job.src.channels, kBlock) + kBlock;
    rows_ = scratch.take(std::max(row_stride_ * kStripRows, results * column));
    columns_ = scratch.take(std::max(most_elements_, results) * column + 2 * margin) + margin;
  }

  void run() {
    const Index height = job_.dst.height, width = job_.dst.width;
    for (Index y = 0; y < height; y += kStripRows) {
      for (Index x = 0; x < width; x += tiling_.outputs) {
        const Range rows{y, std::min(y + kStripRows, height)};
        const Range columns{x, std::min(x + tiling_.outputs, width)};
        blend(rows, columns);
        write(rows, columns);
      }
    }
  }

 private:
  // Leaves these rows and columns of the output in `rows_`, transposed.
  void blend(Range rows, Range columns) {
    const SourceTile tile = Downwards::source_of(job_, columns);
    downwards_.blend(rows_, tile, rows);
    const Index unused = (kStripRows - rows.length()) * row_stride_;
    if (unused) std::memset(rows_ + rows.length() * row_stride_, 0, unused);
    tuned.transpose[sum_size_](columns_, kStripRows * sum_size_, rows_, row_stride_, kStripRows,
                               tile.elements());
    blend_.columns(rows_, writer_.columns(columns.length()), columns_, tile.columns(),
                   job_.src.channels, job_.columns, columns.first, columns.end);
  }

  // Takes the blended columns from `rows_` to the destination.
  void write(Range rows, Range columns) {
    Byte *results = rows_, *spare = columns_;
    const Index pixels = columns.length(), channels = job_.src.channels;
    if (job_.premultiply) {
      unpremultiply(results, job_.arithmetic, writer_.columns(pixels), pixels, channels,
                    kStripRows);
    }
    if (job_.src.type != type_of(job_.arithmetic)) {
      casts.narrower(job_.arithmetic, job_.src.type)(spare, results,
                                                     pixels * channels * kStripRows);
      std::swap(results, spare);
    }
    const Transpose transpose = tuned.transpose[result_size_];
    const Index length = writer_.length(pixels), padded = std::max(length, kBlock);
    const Index column = kStripRows * result_size_;
    for (Index run = 0; run < writer_.runs(); ++run, results += length * column) {
      if (writer_.is_direct() && rows.length() == kStripRows && length == padded) {
        transpose(writer_.place(run, rows.first, columns.first), job_.dst.row_stride, results,
                  column, length, kStripRows);
      } else {
        transpose(spare, padded * result_size_, results, column, padded, kStripRows);
        writer_.write(run, rows, columns, spare, padded * result_size_);
      }
    }
  }

  const Job& job_;
  const BlendLoops& blend_;
  const Index sum_size_, result_size_;
  const Tiling tiling_;
  const TileWriter writer_;
  const Index most_elements_;
  Downwards downwards_;
  const Index row_stride_;
  Byte *rows_, *columns_;  // each stage reads one of these and writes the other
};

}  // namespace

void resample_in_strips(const Job& job, Scratch& scratch) { Strips(job, scratch).run(); }

}  // namespace augpad::resampling
