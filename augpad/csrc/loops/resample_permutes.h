// The loops of resampling that need AVX-512's permutes, which pick from 128 bytes.
#pragma once

#include "loops/lane.h"
#include "loops/resample_loops.h"

#if defined(__AVX512F__)

namespace augpad::resampling {
namespace {  // each instruction set needs its own copy

inline __m512i load_widest(const void* from) { return _mm512_loadu_si512(from); }

// From two vectors, `pairs` takes 16 bytes of each as words, in turns. `middles` and `low_words`
// take the middle two bytes and the low word of every int32.
struct Picks {
  Byte pairs[64]{}, middles[64]{}, low_words[64]{};
  constexpr explicit Picks(int first) {
    for (int i = 0; i < 64; ++i) {
      pairs[i] = static_cast<Byte>(first + i / 4 + i / 2 % 2 * 64);
      middles[i] = static_cast<Byte>(i / 2 * 4 + 1 + i % 2);
      low_words[i] = static_cast<Byte>(i % 2 ? 0 : i);
    }
  }
};

// The vertical sums of kBlock bytes, in fixed point.
class ByteSums {
 public:
  static constexpr Index kCount = kBlock;
  using Pair = __m512i;
  static Pair repeat(const std::int16_t* pair) {
    std::int32_t both;
    std::memcpy(&both, pair, sizeof both);
    return _mm512_set1_epi32(both);
  }

  void add(const Byte* above, const Byte* below, Pair weights) {
    static constexpr Picks kLow(0), kHigh(16);
    const auto read = [](const Byte* from) {
      return _mm512_castsi256_si512(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
    };
    const auto pairs = [a = read(above), b = read(below)](const Picks& picks) {
      return _mm512_maskz_permutex2var_epi8(0x5555555555555555, a, load_widest(picks.pairs), b);
    };
    low_ = _mm512_dpwssd_epi32(low_, pairs(kLow), weights);
    high_ = _mm512_dpwssd_epi32(high_, pairs(kHigh), weights);
  }

  void store_words(Byte* to) const {
    static_assert(kWeightBits - kFractionBits == 8, "so the middle bytes are the result");
    static constexpr Picks kPicks(0);
    _mm512_storeu_si512(to, _mm512_permutex2var_epi8(low_, load_widest(kPicks.middles), high_));
  }

 private:
  __m512i low_ = _mm512_set1_epi32(128), high_ = low_;
};

// One or two vectors of sums, from which a chunk of outputs picks its taps.
template <int Vectors>
class Window {
 public:
  explicit Window(const Byte* at)
      : left_(load_widest(at)), right_(Vectors == 1 ? left_ : load_widest(at + kPermuteBytes)) {}

  __m512i words(const Byte* places) const {
    const __m512i picks = load_widest(places);
    return Vectors == 1 ? _mm512_permutexvar_epi16(picks, left_)
                        : _mm512_permutex2var_epi16(left_, picks, right_);
  }
  __m512i double_words(const Byte* places) const {
    const __m512i picks = load_widest(places);
    return Vectors == 1 ? _mm512_permutexvar_epi32(picks, left_)
                        : _mm512_permutex2var_epi32(left_, picks, right_);
  }

 private:
  __m512i left_, right_;
};

// A chunk of one line in fixed point. `step` points to places, and their weights follow.
template <int Vectors>
class WordChunk {
 public:
  static constexpr Index kResultSize = 1, kFirstStep = 2 * kPermuteBytes, kStepsAtFirst = 1;

  WordChunk(const Byte* sums, const Byte* step)
      : window_(sums),
        sums_(_mm512_madd_epi16(window_.words(step), load_widest(step + kPermuteBytes))) {}

  void add(const Byte* step) {
    sums_ = _mm512_dpwssd_epi32(sums_, window_.words(step), load_widest(step + kPermuteBytes));
  }

  static void store(Byte* const (&to)[4], Index count, const WordChunk& a, const WordChunk& b,
                    const WordChunk& c, const WordChunk& d) {
    static constexpr Picks kPicks(0);
    const auto words = [](const WordChunk& one, const WordChunk& other) {
      return _mm512_permutex2var_epi16(one.rounded(), load_widest(kPicks.low_words),
                                       other.rounded());
    };
    const __m512i lines = _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7),
                                                   _mm512_packus_epi16(words(a, b), words(c, d)));
    const auto mask = static_cast<__mmask16>((1 << count) - 1);
    _mm_mask_storeu_epi8(to[3], mask, _mm512_extracti32x4_epi32(lines, 3));
    _mm_mask_storeu_epi8(to[2], mask, _mm512_extracti32x4_epi32(lines, 2));
    _mm_mask_storeu_epi8(to[1], mask, _mm512_extracti32x4_epi32(lines, 1));
    _mm_mask_storeu_epi8(to[0], mask, _mm512_extracti32x4_epi32(lines, 0));
  }

 private:
  // Beside this a float's last bit is worth one level, so the low word of the sum is the result.
  static constexpr float kWhole = 0x1.8p23f * (1 << (kWeightBits + kFractionBits));

  __m512i rounded() const {
    const __m512 sums = _mm512_cvtepi32_ps(sums_);
    return _mm512_castps_si512(_mm512_add_ps(sums, _mm512_set1_ps(kWhole)));
  }

  Window<Vectors> window_;
  __m512i sums_;
};

// The arithmetic that floats and doubles share.
#define AUGPAD_REALS(Name, Real, Vector, suffix)                                                 \
  struct Name {                                                                                  \
    static constexpr Index kSize = sizeof(Real);                                                 \
    static Vector of(__m512i bits) { return _mm512_castsi512_##suffix(bits); }                   \
    static __m512i bits(Vector reals) { return _mm512_cast##suffix##_si512(reals); }             \
    static __m512i add(__m512i a, __m512i b) { return bits(_mm512_add_##suffix(of(a), of(b))); } \
    static __m512i weigh(__m512i weight, __m512i a, __m512i b) {                                 \
      return bits(_mm512_mul_##suffix(of(weight), _mm512_sub_##suffix(of(a), of(b))));           \
    }                                                                                            \
    /* Each digit of the table is a class of number: 8 makes it 0, and 1 keeps it. */            \
    static __m512i finite_or_zero(__m512i a) {                                                   \
      return bits(_mm512_fixupimm_##suffix(of(a), of(a), _mm512_set1_epi32(0x11881188), 0));     \
    }                                                                                            \
  }
AUGPAD_REALS(Singles, float, __m512, ps);
AUGPAD_REALS(Doubles, double, __m512d, pd);
#undef AUGPAD_REALS

// The same in floats or doubles.
template <class Reals, int Vectors>
class RealChunk {
 public:
  static constexpr Index kResultSize = Reals::kSize, kFirstStep = kPermuteBytes, kStepsAtFirst = 0;

  RealChunk(const Byte* sums, const Byte* nearest)
      : window_(sums),
        nearest_(window_.double_words(nearest)),
        anchors_(Reals::finite_or_zero(nearest_)) {}

  void add(const Byte* step) {
    const __m512i weights = load_widest(step + kPermuteBytes);
    sums_ = Reals::add(sums_, Reals::weigh(weights, window_.double_words(step), anchors_));
  }

  static void store(Byte* const (&to)[4], Index count, const RealChunk& a, const RealChunk& b,
                    const RealChunk& c, const RealChunk& d) {
    const auto mask = static_cast<__mmask16>((1 << count * kResultSize / 4) - 1);
    const auto put = [mask](Byte* at, const RealChunk& chunk) {
      _mm512_mask_storeu_epi32(at, mask, Reals::add(chunk.nearest_, chunk.sums_));
    };
    put(to[3], d), put(to[2], c), put(to[1], b), put(to[0], a);
  }

 private:
  Window<Vectors> window_;
  __m512i nearest_, anchors_, sums_{};
};

template <class Chunk>
void permute_chunks(Byte* dst, Index dst_stride, Index count, const Byte* src, Index src_stride,
                    const Permutes permutes, Ahead ahead) {
  static_assert(kPermutedLines == 4);
  // A line that is not wanted goes where the first then overwrites it.
  const auto line = [=](Index i) { return dst + (i < count ? i * dst_stride : 0); };
  Byte *const second = line(1), *const third = line(2), *const fourth = line(3);
  const Byte* step = permutes.table;
  const std::int32_t* start = permutes.starts;
  for (Index done = 0; done < permutes.outputs; done += permutes.per_chunk) {
    const Byte* const sums = src + *start++;
    Chunk a(sums, step), b(sums + src_stride, step);
    Chunk c(sums + 2 * src_stride, step), d(sums + 3 * src_stride, step);
    step += Chunk::kFirstStep;
    for (Index i = Chunk::kStepsAtFirst; i < permutes.steps; ++i, step += 2 * kPermuteBytes) {
      a.add(step), b.add(step), c.add(step), d.add(step);
    }
    const Index at = done * Chunk::kResultSize, left = permutes.outputs - done;
    Chunk::store({dst + at, second + at, third + at, fourth + at},
                 left < permutes.per_chunk ? left : permutes.per_chunk, a, b, c, d);
    for (Index i = 0; i < ahead.rows; ++i) prefetch_at(ahead.data, ahead.at + i * ahead.row_stride);
    ahead.at += ahead.step;
  }
}

template <template <int> class Chunk>
void permute_lines(Byte* dst, Index dst_stride, Index count, const Byte* src, Index src_stride,
                   const Permutes& permutes, const Ahead& ahead) {
  const auto loop = permutes.vectors == 1 ? permute_chunks<Chunk<1>> : permute_chunks<Chunk<2>>;
  loop(dst, dst_stride, count, src, src_stride, permutes, ahead);
}

template <int Vectors>
using FloatChunk = RealChunk<Singles, Vectors>;
template <int Vectors>
using DoubleChunk = RealChunk<Doubles, Vectors>;

}  // namespace
}  // namespace augpad::resampling

#endif
