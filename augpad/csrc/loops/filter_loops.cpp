// Compiled once per instruction set. Each filter takes the same steps, in the same precision, as
// its portable form in ops/_filter.py.
#include "loops/blocks.h"
#include "loops/colour_loops.h"
#include "loops/planes.h"

namespace augpad {
namespace {

// Zeroed memory for one call, aligned to a cache line.
template <class T>
class Buffer {
 public:
  explicit Buffer(Index count) : memory_(new Byte[count * sizeof(T) + 64]()) {}
  Buffer(const Buffer&) = delete;
  ~Buffer() { delete[] memory_; }
  T* data() const {
    return reinterpret_cast<T*>(memory_ + (0 - reinterpret_cast<std::uintptr_t>(memory_)) % 64);
  }

 private:
  Byte* const memory_;
};

// The place in `[0, size)` that `at` shows when the ends are mirrors, and are not repeated.
inline Index reflected(Index at, Index size) {
  if (size == 1) return 0;
  while (at < 0 || at >= size) at = at < 0 ? -at : 2 * (size - 1) - at;
  return at;
}

// Runs a separable filter row by row, and keeps only the rows under it, as `Real`s. A row is one
// plane if both pictures are packed, and otherwise a plane per channel. For each block of a row,
//   `filter.down(rows, at)` combines `rows[-row_radius]` to `rows[row_radius]`, and
//   `filter.across(sums, step, centre)` gives the output from those results, which are `step`
//   apart.
// With `Filter::kKeepsBorder` the outermost pixels are copied instead.
template <class F, class Filter>
void run_filter(const Picture& dst, const Picture& src, Index row_radius, Index column_radius,
                const Filter filter) {
  using Real = typename F::Real;
  using Vector = typename F::Vector;
  const bool packed = is_packed(dst) && is_packed(src);
  const Picture to = packed ? as_one_channel(dst) : dst, from = packed ? as_one_channel(src) : src;
  const Index height = src.height, width = src.width, step = packed ? src.channels : 1;
  const Index planes = from.channels, length = from.width, pitch = whole_blocks(length);
  const Index margin = whole_blocks(column_radius * step), padded = pitch + 2 * margin;
  const Index slots = least(2 * row_radius + 1, height), stored_pitch = pitch * F::kSize;

  const Buffer<Real> reals(planes * (slots * pitch + padded + pitch));
  Real* const sums = reals.data() + planes * slots * pitch + margin;
  Byte* const stored = reinterpret_cast<Byte*>(sums - margin + planes * padded);
  const Buffer<Real*> row_table(height + 2 * row_radius);
  Real** const rows = row_table.data() + row_radius;
  for (Index y = 0, slot = 0; y < height; ++y, slot = slot + 1 == slots ? 0 : slot + 1) {
    rows[y] = reals.data() + slot * planes * pitch;
  }
  for (Index d = 1; d <= row_radius; ++d) {
    rows[-d] = rows[reflected(-d, height)];
    rows[height - 1 + d] = rows[reflected(height - 1 + d, height)];
  }
  // Whole blocks of a picture are read and written where they lie. The rest goes through `stored`.
  const Index read_in_place = from.pixel_stride == F::kSize ? length / kBlock * kBlock : 0;
  const Index written_in_place = to.pixel_stride == F::kSize ? length / kBlock * kBlock : 0;

  const auto read_row = [&](Index y) {
    const Byte* const row = from.data + y * from.row_stride;
    if (read_in_place < length) {
      split<F::kSize>(stored + read_in_place * F::kSize, stored_pitch, from,
                      row + read_in_place * F::kSize, length - read_in_place);
    }
    for (Index plane = 0; plane < planes; ++plane) {
      const Byte *const own = row + plane * from.channel_stride,
                        *rest = stored + plane * stored_pitch;
      Real* const values = rows[y] + plane * pitch;
      for (Index x = 0; x < pitch; x += kBlock) {
        F::load((x < read_in_place ? own : rest) + x * F::kSize).put(values + x);
      }
    }
  };

  for (Index y = 0; y < least(row_radius, height); ++y) read_row(y);
  for (Index y = 0; y < height; ++y) {
    if (y + row_radius < height) read_row(y + row_radius);
    for (Index plane = 0; plane < planes; ++plane) {
      Real* const line = sums + plane * padded;
      for (Index x = 0; x < pitch; x += kBlock)
        filter.down(rows + y, plane * pitch + x).put(line + x);
      for (Index d = 1; !Filter::kKeepsBorder && d <= column_radius; ++d) {
        const Index left = reflected(-d, width), right = width - 1 - left;
        for (Index c = 0; c < step; ++c) {
          line[-d * step + c] = line[left * step + c];
          line[(width - 1 + d) * step + c] = line[right * step + c];
        }
      }
    }
    Byte* const row = to.data + y * to.row_stride;
    for (Index plane = 0; plane < planes; ++plane) {
      Byte *const own = row + plane * to.channel_stride, *rest = stored + plane * stored_pitch;
      const Real *const line = sums + plane * padded, *centre = rows[y] + plane * pitch;
      const auto place = [=](Index x) {
        return (x < written_in_place ? own : rest) + x * F::kSize;
      };
      if (Filter::kKeepsBorder && (y == 0 || y == height - 1)) {
        for (Index x = 0; x < pitch; x += kBlock) {
          F::store(place(x),
                   each([](Vector v) { return F::clamped(v); }, F::Block::at(centre + x)));
        }
        continue;
      }
      for (Index x = 0; x < pitch; x += kBlock) {
        F::store(place(x), filter.across(line + x, step, centre + x));
      }
      for (Index c = 0; Filter::kKeepsBorder && c < step; ++c) {
        const Index ends[] = {c, length - 1 - c};
        for (const Index x : ends)
          write(place(x), F::narrow(least(F::kTop, most(Real{0}, centre[x]))));
      }
    }
    if (written_in_place < length) {
      merge<F::kSize>(to, row + written_in_place * F::kSize, stored + written_in_place * F::kSize,
                      stored_pitch, length - written_in_place);
    }
  }
}

template <class F>
struct Sharpen {
  using Real = typename F::Real;
  using Vector = typename F::Vector;
  using Block = typename F::Block;
  static constexpr bool kKeepsBorder = true;
  Real smoothing;  // 1 - factor

  static Block sum(const Real* a, const Real* b, const Real* c) {
    return each([](Vector x, Vector y, Vector z) { return (x + y) + z; }, Block::at(a),
                Block::at(b), Block::at(c));
  }

  Block down(const Real* const* rows, Index at) const {
    return sum(rows[-1] + at, rows[0] + at, rows[1] + at);
  }

  // The smoothed copy weighs a pixel by 5 and its eight neighbours by 1.
  Block across(const Real* sums, Index step, const Real* centre) const {
    const auto formula = [this](Vector square, Vector value) {
      Vector smooth = (square + value * Vector(Real{4})) * Vector(Real(1.0 / 13));
      if constexpr (F::kIsInteger) smooth = truncated(smooth + Vector(0.5f));
      return F::clamped((smooth - value) * Vector(smoothing) + value);
    };
    return each(formula, sum(sums - step, sums, sums + step), Block::at(centre));
  }
};

template <class F>
struct Blur {
  using Real = typename F::Real;
  using Vector = typename F::Vector;
  using Block = typename F::Block;
  static constexpr bool kKeepsBorder = false;

  struct Weights {
    Real* values;  // from the centre outwards
    Index radius;
  } vertical, horizontal;

  // Calls `visit(distance, weight)` for each weight that counts, and gives the last distance.
  template <class Visit>
  static Index for_each_weight(Index radius, const Bell& bell, Visit visit) {
    Index distance = 0;
    for (double weight = bell.decay, ratio = weight;
         distance < radius && weight >= bell.least_weight;
         weight *= ratio *= bell.decay * bell.decay) {
      visit(++distance, weight);
    }
    return distance;
  }

  static Weights weights(Real* values, Index radius, const Bell& bell) {
    double total = 1;
    for_each_weight(radius, bell, [&](Index, double weight) { total += 2 * weight; });
    values[0] = static_cast<Real>(1 / total);
    const auto put = [&](Index d, double weight) { values[d] = static_cast<Real>(weight / total); };
    return {values, for_each_weight(radius, bell, put)};
  }

  template <class Place>
  static Block weighted_sum(const Weights& weights, Place place) {
    const Vector first = weights.values[0];
    Block sum = each([=](Vector value) { return value * first; }, Block::at(place(0)));
    for (Index d = 1; d <= weights.radius; ++d) {
      const Vector weight = weights.values[d];
      sum = each([=](Vector total, Vector a, Vector b) { return total + (a + b) * weight; }, sum,
                 Block::at(place(-d)), Block::at(place(d)));
    }
    return sum;
  }

  Block down(const Real* const* rows, Index at) const {
    return weighted_sum(vertical, [=](Index d) { return rows[d] + at; });
  }

  Block across(const Real* sums, Index step, const Real*) const {
    const Block sum = weighted_sum(horizontal, [=](Index d) { return sums + d * step; });
    if constexpr (!F::kIsInteger) return sum;
    return each([](Vector value) { return value + Vector(Real(0.5)); }, sum);
  }
};

template <int Size>
void copy_picture(Picture dst, Picture src) {
  if (is_packed(dst) && is_packed(src)) dst = as_one_channel(dst), src = as_one_channel(src);
  const auto is_one_row = [](const Picture& p) { return p.row_stride == p.width * p.pixel_stride; };
  const Index rows = is_one_row(dst) && is_one_row(src) ? 1 : src.height;
  const Index width = src.width * (src.height / rows);
  constexpr Index kPitch = 2048, kLength = kPitch / Size;
  alignas(64) Byte planes[3 * kPitch];
  for (Index y = 0; y < rows; ++y) {
    Byte *const to = dst.data + y * dst.row_stride, *const from = src.data + y * src.row_stride;
    if (dst.pixel_stride == Size) {
      split<Size>(to, dst.channel_stride, src, from, width);
    } else if (src.pixel_stride == Size) {
      merge<Size>(dst, to, from, src.channel_stride, width);
    } else if (src.channels == 3) {
      for (Index x = 0; x < width; x += kLength) {
        split<Size>(planes, kPitch, src, from + x * src.pixel_stride, least(kLength, width - x));
        merge<Size>(dst, to + x * dst.pixel_stride, planes, kPitch, least(kLength, width - x));
      }
    } else {
      for (Index c = 0; c < src.channels; ++c) {
        copy_values<Size>(to + c * dst.channel_stride, dst.pixel_stride,
                          from + c * src.channel_stride, src.pixel_stride, width);
      }
    }
  }
}

bool is_empty(const Picture& picture) {
  return picture.height == 0 || picture.width == 0 || picture.channels == 0;
}

void copy(const Picture& dst, const Picture& src) {
  if (is_empty(src)) return;
  const Index size = size_of(src.type);
  const auto loop = size == 1   ? copy_picture<1>
                    : size == 2 ? copy_picture<2>
                    : size == 4 ? copy_picture<4>
                                : copy_picture<8>;
  loop(dst, src);
}

void sharpen(const Picture& dst, const Picture& src, double factor) {
  if (is_empty(src)) return;
  with_format(src.type, [&](auto format) {
    using F = decltype(format);
    run_filter<F>(dst, src, 1, 1, Sharpen<F>{static_cast<typename F::Real>(1 - factor)});
  });
}

void blur(const Picture& dst, const Picture& src, const Bell& bell) {
  if (is_empty(src)) return;
  with_format(src.type, [&](auto format) {
    using F = decltype(format);
    const Buffer<typename F::Real> weights(bell.row_radius + bell.column_radius + 2);
    const Blur<F> filter{
        Blur<F>::weights(weights.data(), bell.row_radius, bell),
        Blur<F>::weights(weights.data() + bell.row_radius + 1, bell.column_radius, bell)};
    if (filter.vertical.radius + filter.horizontal.radius == 0) return copy(dst, src);
    run_filter<F>(dst, src, filter.vertical.radius, filter.horizontal.radius, filter);
  });
}

}  // namespace

const FilterLoops AUGPAD_LEVEL::filter_loops{copy, sharpen, blur};

}  // namespace augpad
