// Compiled once per instruction set; see gather_loops.cpp.
#include "loops/resample_loops.h"

#include "loops/words.h"

namespace augpad::resampling {
namespace {

using std::int16_t;

constexpr Index kVector = sizeof(Vector);

// Calls `body` at each multiple of `Step`, and at last so that it ends on `length`.
template <Index Step, class Body>
inline void cover(Index length, Body body) {
  const Index last = length - Step;
  for (Index at = 0;; at = at + Step < last ? at + Step : last) {
    body(at);
    if (at == last) return;
  }
}

// Fixed point. `Pairs` is the number of pairs of taps, or 0 for any. -------------------------

template <int Pairs>
inline void blend_byte_row(Byte* dst, Index run_stride, const Byte* top, const Runs src,
                           const int16_t* weights, Index taps) {
  const Index pairs = Pairs ? Pairs : (taps + 1) / 2;
  const Index last_below = taps % 2 ? 0 : src.row_stride;  // an odd tap is paired with itself
  const Vector zero = repeat_sum(0), half = repeat_sum(1 << (kWeightBits - kFractionBits - 1));
  Vector held[Pairs ? Pairs : 1];
  for (int p = 0; p < Pairs; ++p) held[p] = repeat_pair(weights + 2 * p);
  for (Index run = 0; run < src.count; ++run, top += src.stride, dst += run_stride) {
    cover<kVector>(src.length, [&](Index at) {
      Vector sums[4] = {half, half, half, half};
      for (Index p = 0; p < pairs; ++p) {
        const Byte* row = top + 2 * p * src.row_stride + at;
        const Vector a = load_vector(row);
        const Vector b = load_vector(row + (p + 1 == pairs ? last_below : src.row_stride));
        const Vector weight = Pairs ? held[p] : repeat_pair(weights + 2 * p);
        const Vector low = zip_low<1>(a, b), high = zip_high<1>(a, b);
        sums[0] = add_products(sums[0], zip_low<1>(low, zero), weight);
        sums[1] = add_products(sums[1], zip_high<1>(low, zero), weight);
        sums[2] = add_products(sums[2], zip_low<1>(high, zero), weight);
        sums[3] = add_products(sums[3], zip_high<1>(high, zero), weight);
      }
      prefetch_at(top, (taps + 1) * src.row_stride + at);
      for (Vector& sum : sums) sum = shift_right<kWeightBits - kFractionBits>(sum);
      store_by_lanes(dst + 2 * at, narrow(sums[0], sums[1]), narrow(sums[2], sums[3]));
    });
  }
}

void blend_byte_rows(Byte* dst, Index row_stride, Index run_stride, const Runs& src,
                     const Taps& taps, Index from, Index to) {
  for (Index y = from; y < to; ++y, dst += row_stride) {
    const Byte* top = src.data + (taps.first[y] - src.first_row) * src.row_stride;
    const int16_t* weights = static_cast<const int16_t*>(taps.weights) + y * taps.width;
    const Index count = taps.count[y];
    if (count <= 2) {
      blend_byte_row<1>(dst, run_stride, top, src, weights, count);
    } else if (count <= 4) {
      blend_byte_row<2>(dst, run_stride, top, src, weights, count);
    } else {
      blend_byte_row<0>(dst, run_stride, top, src, weights, count);
    }
  }
}

template <int Pairs, int Channels>
void blend_word_columns(Byte* dst, const Columns out, const Byte* src, const Columns in,
                        Index any_channels, const Taps taps, Index from, Index to) {
  constexpr Index kColumn = kStripRows * sizeof(int16_t);
  constexpr float kUnit = 1.0f / (1 << (kWeightBits + kFractionBits));
  const Index pairs = Pairs ? Pairs : taps.width / 2, channels = Channels ? Channels : any_channels;
  const Index next = in.pixel_step * kColumn;
  const int16_t* weights = static_cast<const int16_t*>(taps.weights) + from * taps.width;
  dst += out.origin * kStripRows;
  for (Index x = from; x < to; ++x, weights += 2 * pairs, dst += out.pixel_step * kStripRows) {
    const Byte* left = src + (in.origin * kColumn + taps.first[x] * next);
    Vector held[Pairs ? Pairs : 1];
    for (int p = 0; p < Pairs; ++p) held[p] = repeat_pair(weights + 2 * p);
    for (Index c = 0; c < channels; ++c) {
      for (Index at = 0; at < kColumn; at += kVector) {
        const Byte* column = left + c * in.channel_step * kColumn + at;
        Vector low = repeat_sum(0), high = low;
        for (Index p = 0; p < pairs; ++p, column += 2 * next) {
          const Vector a = load_vector(column), b = load_vector(column + next);
          const Vector weight = Pairs ? held[p] : repeat_pair(weights + 2 * p);
          low = add_products(low, zip_low<2>(a, b), weight);
          high = add_products(high, zip_high<2>(a, b), weight);
        }
        store_bytes(dst + c * out.channel_step * kStripRows + at / 2,
                    narrow(scale_rounded(low, kUnit), scale_rounded(high, kUnit)));
      }
    }
  }
}

template <int Channels>
constexpr decltype(&blend_word_columns<0, 0>) kByPairs[] = {
    blend_word_columns<0, Channels>, blend_word_columns<1, Channels>,
    blend_word_columns<2, Channels>, blend_word_columns<3, Channels>};

void blend_byte_columns(Byte* dst, const Columns& out, const Byte* src, const Columns& in,
                        Index channels, const Taps& taps, Index from, Index to) {
  const auto* loop = channels == 3 ? kByPairs<3> : channels == 1 ? kByPairs<1> : kByPairs<0>;
  loop[taps.width <= 6 ? taps.width / 2 : 0](dst, out, src, in, channels, taps, from, to);
}

// Floats -------------------------------------------------------------------------------------

// A vector of floats or doubles, where the compiler has arithmetic on such.
template <class Real>
struct VectorOf {
#if defined(__GNUC__)
  typedef Real Type __attribute__((vector_size(kVector)));
#else
  typedef Real Type;
#endif
};

// Blends `Count` neighbouring elements over the taps of output `i`, which are `stride` bytes apart.
template <class Real, int Count>
inline void blend(Byte* dst, const Byte* first, Index stride, const Taps& taps, Index i) {
  using Reals = typename VectorOf<Real>::Type;
  constexpr int kVectors = Count * sizeof(Real) / sizeof(Reals);
  const auto read = [](const Byte* from, int v) {
    Reals values;
    std::memcpy(&values, from + v * sizeof values, sizeof values);
    return values;
  };
  const Real* weights = static_cast<const Real*>(taps.weights) + i * taps.width;
  const Byte* nearest = first + (taps.nearest[i] - taps.first[i]) * stride;
  Reals anchors[kVectors], sums[kVectors];
  for (int v = 0; v < kVectors; ++v) {
    const Reals values = read(nearest, v);
    anchors[v] = values - values == Reals{} ? values : Reals{};
    sums[v] = weights[0] * (read(first, v) - anchors[v]);
  }
  for (Index tap = 1; tap < taps.count[i]; ++tap) {
    for (int v = 0; v < kVectors; ++v) {
      sums[v] += weights[tap] * (read(first + tap * stride, v) - anchors[v]);
    }
  }
  for (int v = 0; v < kVectors; ++v) {
    const Reals blended = anchors[v] + sums[v];
    std::memcpy(dst + v * sizeof blended, &blended, sizeof blended);
  }
}

template <class Real>
void blend_real_rows(Byte* dst, Index row_stride, Index run_stride, const Runs& runs,
                     const Taps& any_taps, Index from, Index to) {
  constexpr Index kSize = sizeof(Real), kCount = 4 * kVector / kSize;
  const Runs src = runs;
  const Taps taps = any_taps;
  for (Index y = from; y < to; ++y, dst += row_stride) {
    const Byte* top = src.data + (taps.first[y] - src.first_row) * src.row_stride;
    for (Index run = 0; run < src.count; ++run) {
      cover<kCount>(src.length, [&](Index at) {
        blend<Real, kCount>(dst + run * run_stride + at * kSize,
                            top + run * src.stride + at * kSize, src.row_stride, taps, y);
      });
    }
  }
}

template <class Real>
void blend_real_columns(Byte* dst, const Columns& dst_columns, const Byte* src,
                        const Columns& src_columns, Index channels, const Taps& any_taps,
                        Index from, Index to) {
  constexpr Index kColumn = kStripRows * sizeof(Real);
  const Columns out = dst_columns, in = src_columns;
  const Taps taps = any_taps;
  for (Index x = from; x < to; ++x) {
    for (Index c = 0; c < channels; ++c) {
      blend<Real, kStripRows>(
          dst + (out.origin + (x - from) * out.pixel_step + c * out.channel_step) * kColumn,
          src + (in.origin + taps.first[x] * in.pixel_step + c * in.channel_step) * kColumn,
          in.pixel_step * kColumn, taps, x);
    }
  }
}

template <class Real>
void add_line(Byte* __restrict sums, const Byte* __restrict values, const Byte* __restrict anchors,
              double weight, Index count) {
  for (Index k = 0; k < count; ++k) {
    reinterpret_cast<Real*>(sums)[k] +=
        static_cast<Real>(weight) *
        (reinterpret_cast<const Real*>(values)[k] - reinterpret_cast<const Real*>(anchors)[k]);
  }
}

// Transposing --------------------------------------------------------------------------------

// Zips each row of the first half with its twin in the second. As many rounds as the number of
// rows has bits transpose them.
template <int Size, int Rows, int Rounds>
inline void zip_rounds(Byte* dst, Index dst_stride, const Vector (&rows)[Rows]) {
  if constexpr (Rounds == 0) {
    for (int r = 0; r < Rows; ++r) store(dst + r * dst_stride, rows[r]);
  } else {
    Vector zipped[Rows];
    for (int r = 0; r < Rows / 2; ++r) {
      zipped[2 * r] = zip_low<Size>(rows[r], rows[r + Rows / 2]);
      zipped[2 * r + 1] = zip_high<Size>(rows[r], rows[r + Rows / 2]);
    }
    zip_rounds<Size, Rows, Rounds - 1>(dst, dst_stride, zipped);
  }
}

template <int Size, int Rounds>
void transpose(Byte* dst, Index dst_stride, const Byte* src, Index src_stride, Index rows,
               Index columns) {
  constexpr int kSide = kLane / Size;
  cover<kSide * kLanes>(rows, [&](Index row) {
    for (Index column = 0; column < columns; column += kSide) {
      const Byte* from = src + row * src_stride + column * Size;
      Vector square[kSide];
      for (int r = 0; r < kSide; ++r, from += src_stride) {
        square[r] = load_lanes<kLanes>(from, from + (kLanes - 1) * kSide * src_stride);
      }
      zip_rounds<Size, kSide, Rounds>(dst + column * dst_stride + row * Size, dst_stride, square);
    }
  });
}

}  // namespace

const ResampleLoops AUGPAD_LEVEL::resample_loops{
    {{blend_byte_rows, blend_byte_columns, nullptr},
     {blend_real_rows<float>, blend_real_columns<float>, add_line<float>},
     {blend_real_rows<double>, blend_real_columns<double>, add_line<double>}},
    {nullptr, transpose<1, 4>, transpose<2, 3>, nullptr, transpose<4, 2>, nullptr, nullptr, nullptr,
     transpose<8, 1>}};

}  // namespace augpad::resampling
