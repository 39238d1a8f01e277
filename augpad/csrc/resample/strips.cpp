// The tuned resampling. Blending whole rows suits vectors at any scale, and blending along a row
// does not. So a strip of output rows is blended vertically and then transposed; its columns, now
// vectors, are blended in the same way; and the results are transposed back. Channels, mirroring
// and layouts only change which column is read or written.
#include <cstdlib>
#include <cstring>

#include "resample/tiles.h"

namespace augpad::resampling {
namespace {

const ResampleLoops& tuned = pick_resample_loops();
const CastLoops& casts = pick_cast_loops();

constexpr Index kTileBytes = 6144;    // of a row of sums, so that a strip stays in the cache
constexpr Index kMostSources = 2048;  // columns of a tile, however sparse its outputs are
constexpr Index kStagedRows = 32;
constexpr Index kWorthFetching = 128;  // elements in a row of a tile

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
        scratch_(scratch) {
    const SourceTile widest(job.src, readable({0, tiling_.sources}));
    const Index column = kStripRows * sum_size_;
    const Index margin = job.columns.width * std::abs(widest.columns().pixel_step) * column;
    const Index results = std::max(tiling_.outputs * job.src.channels, kBlock) + kBlock;
    most_elements_ = widest.elements();
    // An odd number of cache lines, so that the rows do not compete for the same places.
    row_stride_ = most_elements_ * sum_size_ | 64;
    rows_ = scratch.take(std::max(row_stride_ * kStripRows, results * column));
    columns_ = scratch.take(std::max(most_elements_, results) * column + 2 * margin) + margin;
  }

  void run() {
    for (Place place = place_at(0, 0), next; place.rows.length() > 0; place = next) {
      next = place.columns.end < job_.dst.width ? place_at(place.rows.first, place.columns.end)
                                                : place_at(place.rows.end, 0);
      const SourceTile tile = source_of(place);
      blend_rows(tile, place.rows);
      const Index unused = (kStripRows - place.rows.length()) * row_stride_;
      if (unused) std::memset(rows_ + place.rows.length() * row_stride_, 0, unused);
      tuned.transpose[sum_size_](columns_, kStripRows * sum_size_, rows_, row_stride_, kStripRows,
                                 tile.elements());
      blend_columns(tile, place, next);
      write(place.rows, place.columns);
    }
  }

 private:
  struct Place {
    Range rows, columns;  // of the output
  };

  Place place_at(Index y, Index x) const {
    return {{y, std::min(y + kStripRows, job_.dst.height)},
            {x, std::min(x + tiling_.outputs, job_.dst.width)}};
  }

  SourceTile source_of(const Place& place) const {
    return {job_.src, readable(sources(job_.columns, place.columns.first, place.columns.end))};
  }

  // This stage touches no memory outside the cache, so the next tile's source is fetched meanwhile.
  void blend_columns(const SourceTile& tile, const Place& place, const Place& next) {
    const Range all = place.columns;
    Columns out = writer_.columns(all.length());
    const auto blend = [&](Index from, Index to) {
      out.origin = (from - all.first) * out.pixel_step;
      blend_.columns(rows_, out, columns_, tile.columns(), job_.src.channels, job_.columns, from,
                     to);
    };
    if (next.rows.length() == 0 || tile.elements() < kWorthFetching)
      return blend(all.first, all.end);
    const SourceTile coming = source_of(next);
    Range fetched{0, 0};
    for (Index part = 0; part < kStripRows; ++part) {
      const Index y = next.rows.first + part;
      if (y < next.rows.end) {
        const Range rows = sources(job_.rows, y, y + 1);
        for (Index row = rows.first; row < rows.end; ++row) {
          if (row < fetched.first || row >= fetched.end) coming.prefetch(row);
        }
        fetched = rows;
      }
      blend(all.first + all.length() * part / kStripRows,
            all.first + all.length() * (part + 1) / kStripRows);
    }
  }

  // Widens a short range to a block, where the source has the columns, to spare it a copy.
  Range readable(Range range) const {
    if (range.length() >= kBlock) return range;
    const Index first =
        std::max(job_.readable.first, std::min(range.first, job_.readable.end - kBlock));
    return {first, std::min(first + kBlock, job_.readable.end)};
  }

  void blend_rows(const SourceTile& tile, Range rows) {
    const Index run_stride = tile.pitch() * sum_size_;
    if (tile.is_ready(job_.arithmetic) && !job_.premultiply && job_.slices.width == 0) {
      return blend_.rows(rows_, row_stride_, run_stride, tile.runs(), job_.rows, rows.first,
                         rows.end);
    }
    // Other sources are copied first, for as many output rows at a time as the buffer serves.
    const Index size = size_of(type_of(job_.arithmetic)), stride = tile.elements() * size;
    const Index capacity = std::max(job_.rows.width, kStagedRows);
    if (!staged_) staged_ = scratch_.take((capacity + 2) * most_elements_ * size);
    for (Index from = rows.first, to; from < rows.end; from = to) {
      for (to = from + 1; to < rows.end; ++to) {
        if (sources(job_.rows, from, to + 1).length() > capacity) break;
      }
      const Range needed = sources(job_.rows, from, to);
      for (Index y = needed.first; y < needed.end; ++y) {
        read_row(job_, tile, y, staged_ + (y - needed.first) * stride, staged_ + capacity * stride);
      }
      const Runs runs{staged_,           needed.first,        stride,
                      tile.runs().count, tile.pitch() * size, tile.pitch()};
      blend_.rows(rows_ + (from - rows.first) * row_stride_, row_stride_, run_stride, runs,
                  job_.rows, from, to);
    }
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
  Scratch& scratch_;
  Index most_elements_, row_stride_;
  Byte *rows_, *columns_;  // each stage reads one of these and writes the other
  Byte* staged_ = nullptr;
};

}  // namespace

void resample_in_strips(const Job& job, Scratch& scratch) { Strips(job, scratch).run(); }

}  // namespace augpad::resampling
