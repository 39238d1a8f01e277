#include "mix.h"

#include <cstring>

#include "loops/cast_loops.h"
#include "loops/mix_loops.h"
#include "memory.h"
#include "pool.h"

namespace augpad {
namespace {

// So that a sample's tile, which was read as a partner, is still in the cache when its turn comes.
constexpr Index kMixedTileBytes = 64 << 10;
constexpr Index kMaxFetchedBytes = 16 << 10;
constexpr Index kChunk = 512;  // elements that are widened at a time

void blend(const MixJob& job, Byte* own, const Byte* partner, Index count, double share) {
  const Index size = job.element_size;
  const bool is_wide = size >= 4 && job.type != Scalar::float32;
  const Blend loop = is_wide ? pick_mix_loops().doubles : pick_mix_loops().floats;
  if (job.type == Scalar::float32 || job.type == Scalar::float64) {
    return loop(own, partner, count, share);
  }
  const Arithmetic arithmetic = is_wide ? Arithmetic::float64 : Arithmetic::float32;
  const Widen widen = pick_cast_loops().widener(job.type, arithmetic);
  const Narrow narrow = pick_cast_loops().narrower(arithmetic, job.type);
  alignas(64) Byte first[kChunk * sizeof(double)], second[kChunk * sizeof(double)];
  for (Index at = 0; at < count; at += kChunk) {
    const Index chunk = std::min(kChunk, count - at);
    widen(first, own + at * size, size, chunk);
    widen(second, partner + at * size, size, chunk);
    loop(first, second, chunk, share);
    narrow(own + at * size, first, chunk);
  }
}

// The same range of bytes in every sample. No tile depends on another, even in place.
class Tile {
 public:
  Tile(const MixJob& job, Index sample_bytes, Index begin, Index end)
      : job_(job),
        sample_bytes_(sample_bytes),
        begin_(begin),
        bytes_(end - begin),
        column_bytes_(job.shape.inner * job.element_size),
        line_bytes_(job.shape.columns * column_bytes_),
        row_bytes_(job.shape.lines * line_bytes_),
        first_row_(begin / row_bytes_),
        end_row_((end + row_bytes_ - 1) / row_bytes_),
        first_plane_(first_row_ / job.shape.rows) {}

  void run() const { job_.shift == kOpposite ? mix_with_opposite() : mix_with_earlier(); }

 private:
  const Byte* source(Index sample) const { return job_.source + sample * sample_bytes_ + begin_; }
  bool is_in_place() const { return job_.source == job_.target; }

  // Goes backwards, so that in place a sample is read before it changes. The last ones, which are
  // the partners of the first, are saved.
  void mix_with_earlier() const {
    const Index shift = job_.shift, samples = job_.samples;
    Buffer buffer;
    Byte* const saved = is_in_place() ? buffer.reserve(shift * bytes_) : nullptr;
    for (Index i = 0; saved && i < shift; ++i) {
      std::memcpy(saved + i * bytes_, source(samples - shift + i), bytes_);
    }
    for (Index sample = samples; sample--;) {
      if (sample > shift && bytes_ <= kMaxFetchedBytes && !job_.draws.share[sample])
        fetch_box(source(sample - 1), source(sample - 1 - shift), sample - 1);
      write(sample, shift == 0        ? nullptr
                    : sample >= shift ? source(sample - shift)
                    : saved           ? saved + sample * bytes_
                                      : source(samples - shift + sample));
    }
  }

  void mix_with_opposite() const {
    Buffer buffer;
    Byte* const saved = is_in_place() ? buffer.reserve(bytes_) : nullptr;
    for (Index first = 0, last = job_.samples - 1; first <= last; ++first, --last) {
      if (first == last) return write(first, nullptr);
      if (saved) std::memcpy(saved, source(first), bytes_);
      write(first, source(last));
      write(last, saved ? saved : source(first));
    }
  }

  // Without a partner, the sample stays as it is.
  void write(Index sample, const Byte* partner) const {
    Byte* const own = job_.target + sample * sample_bytes_ + begin_;
    if (!is_in_place()) std::memcpy(own, source(sample), bytes_);
    if (!partner) return;
    if (const Index share = job_.draws.share[sample])
      return blend(job_, own, partner, bytes_ / job_.element_size, double(share) / kWholeShare);
    for_box(sample, [&](Index at, Index bytes, Index lines) {
      loops.copy(own + at, partner + at, bytes, kOnce, {lines, line_bytes_, line_bytes_});
    });
  }

  // The processor cannot foresee a small box's short lines.
  void fetch_box(const Byte* own, const Byte* partner, Index sample) const {
    for_box(sample, [&](Index start, Index bytes, Index lines) {
      for (; lines--; start += line_bytes_) {
        const Index last = start + bytes - 1;
        for (Index at = start; at < last; at += 64) prefetch_at(own, at), prefetch_at(partner, at);
        prefetch_at(own, last), prefetch_at(partner, last);
      }
    });
  }

  // Calls `visit(offset, bytes, lines)` for each stack of equal lines that the box has in the tile.
  template <class Visit>
  void for_box(Index sample, Visit visit) const {
    const MixShape& shape = job_.shape;
    const MixDraws& draws = job_.draws;
    const Index left = draws.left[sample] * column_bytes_,
                right = draws.right[sample] * column_bytes_;
    for (Index above = first_plane_ * shape.rows; above < end_row_; above += shape.rows) {
      const Index top = std::max(above + draws.top[sample], first_row_),
                  bottom = std::min(above + draws.bottom[sample], end_row_);
      for (Index line = top * shape.lines, end = bottom * shape.lines, count; line < end;
           line += count) {
        const Index start = line * line_bytes_ - begin_;
        const Index from = std::max<Index>(start + left, 0), to = std::min(start + right, bytes_);
        const bool is_whole = to - from == right - left;  // or an end of the tile cuts it
        count = is_whole ? std::min(end - line, (bytes_ - to) / line_bytes_ + 1) : 1;
        if (from < to) visit(from, to - from, count);
      }
    }
  }

  const MixJob& job_;
  const Index sample_bytes_, begin_, bytes_, column_bytes_, line_bytes_, row_bytes_;
  const Index first_row_, end_row_, first_plane_;  // rows are counted through all planes
};

void check(const MixJob& job) {
  require(job.shift >= kOpposite && job.shift < job.samples, "the partner is outside the batch");
  require(job.type == Scalar::other || size_of(job.type) == job.element_size, "a bad dtype");
  const auto is_span = [](Index start, Index stop, Index length) {
    return 0 <= start && start <= stop && stop <= length;
  };
  const MixDraws& draws = job.draws;
  for (Index i = 0; i < job.samples; ++i) {
    require(is_span(0, draws.share[i], job.type == Scalar::other ? 0 : kWholeShare) &&
                is_span(draws.top[i], draws.bottom[i], job.shape.rows) &&
                is_span(draws.left[i], draws.right[i], job.shape.columns),
            "a bad share or box");
  }
}

}  // namespace

void mix(const MixJob& job, int threads) {
  const auto [planes, rows, lines, columns, inner] = job.shape;
  const Index size = job.element_size, elements = planes * rows * lines * columns * inner;
  if (job.samples == 0 || elements * size == 0) return;
  check(job);
  const Index bytes = elements * size;
  threads = static_cast<int>(std::clamp<Index>(job.samples * bytes / kBytesPerThread, 1, threads));
  const Index tiles = std::min(elements, std::max<Index>(threads, bytes / kMixedTileBytes));
  const Index each = (elements + tiles - 1) / tiles * size;
  run_in_parallel((bytes + each - 1) / each, threads, [&](Index tile) {
    Tile(job, bytes, tile * each, std::min(bytes, (tile + 1) * each)).run();
  });
}

}  // namespace augpad
