// Compiled once per instruction set; see gather_loops.cpp.
#include "loops/resample_loops.h"

#include <type_traits>

#include "loops/resample_permutes.h"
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

#if !defined(__AVX512F__)
// The vertical sums of a vector of bytes.
class ByteSums {
 public:
  static constexpr Index kCount = kVector;
  using Pair = Vector;
  static Pair repeat(const int16_t* pair) { return repeat_pair(pair); }

  void add(const Byte* above, const Byte* below, Pair weights) {
    const Vector a = load_vector(above), b = load_vector(below), zero = repeat_sum(0);
    const Vector low = zip_low<1>(a, b), high = zip_high<1>(a, b);
    sums_[0] = add_products(sums_[0], zip_low<1>(low, zero), weights);
    sums_[1] = add_products(sums_[1], zip_high<1>(low, zero), weights);
    sums_[2] = add_products(sums_[2], zip_low<1>(high, zero), weights);
    sums_[3] = add_products(sums_[3], zip_high<1>(high, zero), weights);
  }

  void store_words(Byte* to) {
    for (Vector& sum : sums_) sum = shift_right<kDropped>(sum);
    store_by_lanes(to, narrow(sums_[0], sums_[1]), narrow(sums_[2], sums_[3]));
  }

 private:
  static constexpr int kDropped = kWeightBits - kFractionBits;
  static Vector half() { return repeat_sum(1 << (kDropped - 1)); }

  Vector sums_[4] = {half(), half(), half(), half()};
};
#endif

template <int Pairs>
inline void blend_byte_row(Byte* dst, Index run_stride, const Byte* top, const Runs src,
                           const int16_t* weights, Index taps) {
  const Index pairs = Pairs ? Pairs : (taps + 1) / 2;
  const Index last_below = taps % 2 ? 0 : src.row_stride;  // an odd tap is paired with itself
  ByteSums::Pair held[Pairs ? Pairs : 1];
  for (int p = 0; p < Pairs; ++p) held[p] = ByteSums::repeat(weights + 2 * p);
  for (Index run = 0; run < src.count; ++run, top += src.stride, dst += run_stride) {
    cover<ByteSums::kCount>(src.length, [&](Index at) {
      ByteSums sums;
      for (Index p = 0; p < pairs; ++p) {
        const Byte* row = top + 2 * p * src.row_stride + at;
        sums.add(row, row + (p + 1 == pairs ? last_below : src.row_stride),
                 Pairs ? held[p] : ByteSums::repeat(weights + 2 * p));
      }
      prefetch_at(top, (taps + 1) * src.row_stride + at);
      sums.store_words(dst + 2 * at);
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

void round_words(Byte* __restrict dst, const Byte* __restrict sums, Index count) {
  constexpr int kHalf = 1 << (kFractionBits - 1);
  for (Index i = 0; i < count; ++i) {
    const int16_t sum = reinterpret_cast<const int16_t*>(sums)[i];
    const auto level = static_cast<int16_t>(
        static_cast<int16_t>(sum + (kHalf - 1) + (sum >> kFractionBits & 1)) >> kFractionBits);
    dst[i] = static_cast<Byte>(level < 0 ? 0 : level > 255 ? 255 : level);
  }
}

// Floats -------------------------------------------------------------------------------------

#if defined(__AVX512F__)
constexpr Index kRealBytes = 64;
#else
constexpr Index kRealBytes = kVector;
#endif

// As many `Item`s as a vector has `Real`s, where the compiler has arithmetic on vectors.
template <class Item, class Real = Item>
struct VectorOf {
#if defined(__GNUC__)
  typedef Item Type __attribute__((vector_size(kRealBytes / sizeof(Real) * sizeof(Item))));
#else
  typedef Item Type;
#endif
};

template <class Real, class Stored>
inline typename VectorOf<Real>::Type read_reals(const Byte* from) {
  constexpr int kCount = sizeof(typename VectorOf<Real>::Type) / sizeof(Real);
  typename VectorOf<Real>::Type reals;
  if constexpr (std::is_same_v<Real, Stored>) {
    std::memcpy(&reals, from, sizeof reals);
  } else {
    Stored stored[kCount];
    std::int32_t wholes[kCount];
    Real values[kCount];
    std::memcpy(stored, from, sizeof stored);
    for (int i = 0; i < kCount; ++i) wholes[i] = stored[i];
    for (int i = 0; i < kCount; ++i) values[i] = static_cast<Real>(wholes[i]);
    std::memcpy(&reals, values, sizeof reals);
  }
  return reals;
}

// Blends `Count` neighbouring elements over the taps of one output, which are `stride` bytes apart.
// `Width` is the number of taps, or 0 for any.
template <class Real, class Stored, int Count, int Width>
inline void blend(Byte* dst, const Byte* first, Index stride, const Real* weights, Index width,
                  Index nearest) {
  using Reals = typename VectorOf<Real>::Type;
  constexpr int kEach = sizeof(Reals) / sizeof(Real), kVectors = Count / kEach;
  const auto read = [=](Index tap, int v) {
    return read_reals<Real, Stored>(first + tap * stride + v * kEach * sizeof(Stored));
  };
  Reals values[kVectors], anchors[kVectors], sums[kVectors];
  for (int v = 0; v < kVectors; ++v) {
    anchors[v] = values[v] = read(nearest, v);
    if constexpr (!std::is_integral_v<Stored>) {
      anchors[v] = values[v] - values[v] == Reals{} ? values[v] : Reals{};
    }
    sums[v] = Reals{};
  }
  for (Index i = 0; i + 1 < (Width ? Width : width); ++i) {
    const Index tap = i + (i >= nearest);  // which would add nothing
    for (int v = 0; v < kVectors; ++v) sums[v] += weights[tap] * (read(tap, v) - anchors[v]);
  }
  for (int v = 0; v < kVectors; ++v) {
    const Reals blended = values[v] + sums[v];
    std::memcpy(dst + v * sizeof blended, &blended, sizeof blended);
  }
}

template <class Real, class Stored, int Width>
void blend_real_row(Byte* __restrict dst, Index run_stride, const Byte* top, const Runs src,
                    const Real* __restrict weights, Index width, Index nearest) {
  constexpr Index kMost = 4 * kRealBytes / sizeof(Real), kCount = kMost < kBlock ? kMost : kBlock;
  for (Index run = 0; run < src.count; ++run, top += src.stride, dst += run_stride) {
    cover<kCount>(src.length, [&](Index at) {
      blend<Real, Stored, kCount, Width>(dst + at * sizeof(Real), top + at * sizeof(Stored),
                                         src.row_stride, weights, width, nearest);
    });
  }
}

template <class Real, class Stored = Real>
void blend_real_rows(Byte* dst, Index row_stride, Index run_stride, const Runs& src,
                     const Taps& taps, Index from, Index to) {
  for (Index y = from; y < to; ++y, dst += row_stride) {
    const Index width = taps.count[y];
    const auto loop = width == 2   ? blend_real_row<Real, Stored, 2>
                      : width == 3 ? blend_real_row<Real, Stored, 3>
                      : width == 4 ? blend_real_row<Real, Stored, 4>
                                   : blend_real_row<Real, Stored, 0>;
    loop(dst, run_stride, src.data + (taps.first[y] - src.first_row) * src.row_stride, src,
         static_cast<const Real*>(taps.weights) + y * taps.width, width,
         taps.nearest[y] - taps.first[y]);
  }
}

BlendRows row_blender(Scalar source, Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::fixed) return blend_byte_rows;
  if (arithmetic == Arithmetic::float64) {
    return source == Scalar::float64 ? blend_real_rows<double> : nullptr;
  }
  return source == Scalar::float32  ? blend_real_rows<float>
         : source == Scalar::uint16 ? blend_real_rows<float, std::uint16_t>
         : source == Scalar::int16  ? blend_real_rows<float, int16_t>
                                    : nullptr;
}

template <class Real>
void blend_real_columns(Byte* dst, const Columns& dst_columns, const Byte* src,
                        const Columns& src_columns, Index channels, const Taps& any_taps,
                        Index from, Index to) {
  constexpr Index kColumn = kStripRows * sizeof(Real);
  const Columns out = dst_columns, in = src_columns;
  const Taps taps = any_taps;
  for (Index x = from; x < to; ++x) {
    const Real* const weights = static_cast<const Real*>(taps.weights) + x * taps.width;
    const Index first = taps.first[x], width = taps.count[x], nearest = taps.nearest[x] - first;
    const auto blend_channels = [&](auto known_width) {
      for (Index c = 0; c < channels; ++c) {
        blend<Real, Real, kStripRows, decltype(known_width)::value>(
            dst + (out.origin + (x - from) * out.pixel_step + c * out.channel_step) * kColumn,
            src + (in.origin + first * in.pixel_step + c * in.channel_step) * kColumn,
            in.pixel_step * kColumn, weights, width, nearest);
      }
    };
    width == 2 ? blend_channels(std::integral_constant<int, 2>{})
               : blend_channels(std::integral_constant<int, 0>{});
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

#if defined(__AVX512F__)
#define AUGPAD_LINES(Chunk) permute_lines<Chunk>
#else
#define AUGPAD_LINES(Chunk) nullptr
#endif

const ResampleLoops AUGPAD_LEVEL::resample_loops{
    row_blender,
    round_words,
    {{blend_byte_columns, AUGPAD_LINES(WordChunk), nullptr},
     {blend_real_columns<float>, AUGPAD_LINES(FloatChunk), add_line<float>},
     {blend_real_columns<double>, AUGPAD_LINES(DoubleChunk), add_line<double>}},
    {nullptr, transpose<1, 4>, transpose<2, 3>, nullptr, transpose<4, 2>, nullptr, nullptr, nullptr,
     transpose<8, 1>}};

}  // namespace augpad::resampling
