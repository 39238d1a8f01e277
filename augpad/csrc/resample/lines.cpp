// Resampling where the processor can pick any elements out of two vectors. A few rows are blended
// vertically, and then each chunk of outputs picks its taps from them, so nothing is transposed and
// all stays in the L1 cache. That pays while a chunk's taps lie close enough together.
#include <array>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "resample/downwards.h"

namespace augpad::resampling {
namespace {

// How many outputs of the writer's run stand for one pixel.
Index values_per_pixel(const Job& job) {
  return TileWriter::count_runs(job.dst) == 1 ? job.dst.channels : 1;
}

Index lanes_of(const Job& job) {
  return kPermuteBytes / std::max<Index>(size_of_sum(job.arithmetic), 4);
}

// The most pixels in a chunk whose taps surely fit in a window of so many vectors.
Index pixels_per_chunk(const Job& job, Index vectors) {
  const Columns in = SourceTile(job.src, {0, 1}).columns();
  const Index values = values_per_pixel(job);
  const Index window = vectors * kPermuteBytes / size_of_sum(job.arithmetic);
  const Index room = window - 1 - (values - 1) * std::abs(in.channel_step);
  // From the first tap of the chunk's first pixel to that of its last.
  const Index reach = room / std::abs(in.pixel_step) + 1 - job.most_column_taps;
  if (room < 0 || reach < 0) return 0;
  return std::min(lanes_of(job) / values, reach * job.across.resized / job.across.length + 1);
}

// Fills one chunk's part of the table, and returns where its window starts, in elements.
template <class Weight, class Pick>
Index fill_chunk(Byte* table, Index steps, const Taps& taps, Range pixels, const Columns& in,
                 Index values) {
  constexpr bool kFixed = std::is_integral_v<Weight>;
  const Range read = sources(taps, pixels.first, pixels.end);
  const Index lowest = (in.pixel_step > 0 ? read.first : read.end - 1) * in.pixel_step +
                       std::min<Index>((values - 1) * in.channel_step, 0);
  const auto put = [](Byte* vector, Index lane, auto value) {
    std::memcpy(vector + lane * sizeof value, &value, sizeof value);
  };
  for (Index x = pixels.first, lane = 0; x < pixels.end; ++x) {
    const Weight* const weights = static_cast<const Weight*>(taps.weights) + x * taps.width;
    for (Index c = 0; c < values; ++c, ++lane) {
      const Index first = taps.first[x] * in.pixel_step + c * in.channel_step - lowest;
      const auto pick = [&](Index tap) {
        const auto place = static_cast<Pick>(first + tap * in.pixel_step);
        if constexpr (sizeof(Weight) == 8)
          return std::array{2 * place, 2 * place + 1};
        else
          return place;
      };
      Byte* step = table;
      if constexpr (kFixed) {
        for (Index tap = 0; tap < 2 * steps; tap += 2, step += 2 * kPermuteBytes) {
          put(step, lane, std::array{pick(tap), pick(tap + 1)});
          put(step + kPermuteBytes, lane, std::array{weights[tap], weights[tap + 1]});
        }
      } else {
        const Index nearest = taps.nearest[x] - taps.first[x];
        put(std::exchange(step, step + kPermuteBytes), lane, pick(nearest));
        for (Index i = 0; i < steps; ++i, step += 2 * kPermuteBytes) {
          const Index tap = i + (i >= nearest);
          // Past the last tap the nearest one changes nothing, if no 0 makes a NaN of an infinity.
          put(step, lane, pick(tap < taps.count[x] ? tap : nearest));
          put(step + kPermuteBytes, lane, tap < taps.count[x] ? weights[tap] : Weight{1});
        }
      }
    }
  }
  return in.origin + lowest;
}

class Lines {
 public:
  Lines(const Job& job, Index chunk_pixels, Scratch& scratch)
      : job_(job),
        sum_size_(size_of_sum(job.arithmetic)),
        chunk_pixels_(chunk_pixels),
        vectors_(pixels_per_chunk(job, 1) == chunk_pixels ? 1 : 2),
        values_(values_per_pixel(job)),
        is_fixed_(job.arithmetic == Arithmetic::fixed),
        steps_(is_fixed_ ? job.columns.width / 2 : job.most_column_taps - 1),
        chunk_bytes_((2 * steps_ + !is_fixed_) * kPermuteBytes),
        tiling_(cut_into_tiles(job, std::max(kTileBytes / sum_size_ / job.src.channels, 2 * kBlock),
                               kTileBytes)),
        writer_(job, tiling_.outputs, scratch),
        downwards_(job, Downwards::most_elements(job, tiling_), scratch) {
    const Index chunks = (tiling_.outputs - 1) / chunk_pixels + 1;
    const Index results = kPermutedLines * tiling_.outputs * values_;
    starts_ = scratch.take<std::int32_t>(chunks);
    table_ = scratch.take(chunks * chunk_bytes_);
    sums_ = scratch.take(kPermutedLines * downwards_.stride() + 2 * kPermuteBytes);
    blended_ = scratch.take(results * sum_size_);
    narrowed_ = scratch.take(results * size_of(job.src.type));
  }

  void run() {
    const Index height = job_.dst.height, width = job_.dst.width;
    for (Index x = 0; x < width; x += tiling_.outputs) {
      const Range columns{x, std::min(x + tiling_.outputs, width)};
      const SourceTile tile = Downwards::source_of(job_, columns);
      const Permutes permutes = make_permutes(columns, tile.columns());
      const Index chunks = (columns.length() - 1) / chunk_pixels_ + 1;
      for (Index y = 0; y < height; y += kPermutedLines) {
        const Range rows{y, std::min(y + kPermutedLines, height)};
        downwards_.blend(sums_, tile, rows);
        const Range next = rows_after(rows);
        for (Index run = 0; run < writer_.runs(); ++run) {
          const Byte* const sums = sums_ + run * tile.columns().channel_step * sum_size_;
          write(run, rows, columns, sums, permutes, tile.ahead(next, run, writer_.runs(), chunks));
        }
      }
    }
  }

 private:
  Permutes make_permutes(Range columns, const Columns& in) const {
    const auto fill = is_fixed_        ? fill_chunk<std::int16_t, std::int16_t>
                      : sum_size_ == 4 ? fill_chunk<float, std::int32_t>
                                       : fill_chunk<double, std::int32_t>;
    for (Index x = columns.first, i = 0; x < columns.end; x += chunk_pixels_, ++i) {
      const Range pixels{x, std::min(x + chunk_pixels_, columns.end)};
      Byte* const table = table_ + i * chunk_bytes_;
      std::memset(table, 0, chunk_bytes_);  // so that no idle lane slows down on a subnormal
      const Index start = fill(table, steps_, job_.columns, pixels, in, values_);
      starts_[i] = static_cast<std::int32_t>(start * sum_size_);
    }
    return {columns.length() * values_, chunk_pixels_ * values_, steps_, vectors_, starts_, table_};
  }

  // The source rows that the next lines need, and these did not.
  Range rows_after(Range rows) const {
    const Index end = std::min(rows.end + kPermutedLines, job_.dst.height);
    if (end == rows.end) return {0, 0};
    const Range now = sources(job_.rows, rows.first, rows.end);
    const Range next = sources(job_.rows, rows.end, end);
    return next.end > now.end ? Range{std::max(now.end, next.first), next.end}
                              : Range{next.first, std::min(now.first, next.end)};
  }

  void write(Index run, Range rows, Range columns, const Byte* sums, const Permutes& permutes,
             const Ahead& ahead) const {
    const Scalar type = job_.src.type, blended_type = type_of(job_.arithmetic);
    const auto blend = [&](Byte* to, Index stride) {
      tuned.blend[static_cast<int>(job_.arithmetic)].lines(to, stride, rows.length(), sums,
                                                           downwards_.stride(), permutes, ahead);
    };
    if (type == blended_type && writer_.is_direct()) {
      return blend(writer_.place(run, rows.first, columns.first), job_.dst.row_stride);
    }
    blend(blended_, permutes.outputs * size_of(blended_type));
    const Index row_bytes = permutes.outputs * size_of(type);
    if (type == blended_type) return writer_.write(run, rows, columns, blended_, row_bytes);
    const Narrow narrow = casts.narrower(job_.arithmetic, type);
    for (Index y = 0; y < rows.length(); ++y) {
      Byte* const to = writer_.is_direct() ? writer_.place(run, rows.first + y, columns.first)
                                           : narrowed_ + y * row_bytes;
      narrow(to, blended_ + y * permutes.outputs * sum_size_, permutes.outputs);
    }
    if (!writer_.is_direct()) writer_.write(run, rows, columns, narrowed_, row_bytes);
  }

  const Job& job_;
  const Index sum_size_, chunk_pixels_, vectors_, values_;
  const bool is_fixed_;
  const Index steps_, chunk_bytes_;
  const Tiling tiling_;
  const TileWriter writer_;
  Downwards downwards_;
  std::int32_t* starts_;
  Byte *table_, *sums_, *blended_, *narrowed_;
};

}  // namespace

bool resample_in_lines(const Job& job, Scratch& scratch) {
  if (!tuned.blend[static_cast<int>(job.arithmetic)].lines || job.premultiply) return false;
  const bool has_planes = SourceTile(job.src, {0, 1}).runs().count > 1;
  if (values_per_pixel(job) > 1 && has_planes) return false;  // no window holds a whole pixel
  const Index pixels = pixels_per_chunk(job, 2);
  if (2 * pixels * values_per_pixel(job) < lanes_of(job)) return false;  // most lanes would idle
  Lines(job, pixels, scratch).run();
  return true;
}

}  // namespace augpad::resampling
