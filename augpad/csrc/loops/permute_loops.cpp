// Every load and store here is masked to the bytes that are meant, so none leaves its array.
#include "loops/permute_loops.h"

#if defined(__AVX512F__)
#include <immintrin.h>

namespace augpad {
namespace {

constexpr int kMost = ShortRows::kMost;

// Short rows ---------------------------------------------------------------------------------

template <Index LoadItems>
class ByteRow {
 public:
  static constexpr Index kLoadItems = LoadItems;

  ByteRow(const ShortRows::Load* loads, const Byte* row) {
    const auto vector = [&](int i) {
      if (LoadItems == 64) return _mm512_maskz_loadu_epi8(loads[i].mask, row + loads[i].offset);
      const auto half = [&](const ShortRows::Load& load) {
        return _mm256_maskz_loadu_epi8(load.mask, row + load.offset);
      };
      return _mm512_maskz_inserti64x4(0xff, _mm512_castsi256_si512(half(loads[2 * i])),
                                      half(loads[2 * i + 1]), 1);
    };
    low_ = vector(0), high_ = vector(1);
  }
  __m512i bytes(__m512i picks) const { return _mm512_permutex2var_epi8(low_, picks, high_); }
  __m512 floats(__m512i picks) const {
    const __m512i words = _mm512_maskz_permutex2var_epi8(0x1111111111111111, low_, picks, high_);
    return _mm512_maskz_cvtepi32_ps(0xffff, words);
  }

 private:
  __m512i low_, high_;
};

struct Half;

inline __m512 load16(__mmask16 mask, const float* from) {
  return _mm512_maskz_loadu_ps(mask, from);
}
inline __m512 load16(__mmask16 mask, const std::int32_t* from) {
  return _mm512_maskz_cvtepi32_ps(0xffff, _mm512_maskz_loadu_epi32(mask, from));
}
inline __m512 load16(__mmask16 mask, const std::uint16_t* from) {
  const __m512i words = _mm512_maskz_cvtepu16_epi32(0xffff, _mm256_maskz_loadu_epi16(mask, from));
  return _mm512_maskz_cvtepi32_ps(0xffff, words);
}
inline __m512 load16(__mmask16 mask, const Half* from) {
  return _mm512_maskz_cvtph_ps(0xffff, _mm256_maskz_loadu_epi16(mask, from));
}
inline __m512 load16(__mmask16 mask, const double* from) {
  const auto eight = [&](int first) {
    const Byte* const at = reinterpret_cast<const Byte*>(from) + first * sizeof *from;
    return _mm512_maskz_cvtpd_ps(0xff, _mm512_maskz_loadu_pd(mask >> first, at));
  };
  return _mm512_insertf32x8(_mm512_castps256_ps512(eight(0)), eight(8), 1);
}

// Wider elements are made floats as they are loaded.
template <class From>
class FloatRow {
 public:
  static constexpr Index kLoadItems = 16;

  FloatRow(const ShortRows::Load* loads, const Byte* row) {
    for (int i = 0; i < kMost; ++i) {
      const auto* const from = reinterpret_cast<const From*>(row + loads[i].offset);
      parts_[i] = loads[i].mask ? load16(loads[i].mask, from) : _mm512_setzero_ps();
    }
  }
  __m512 floats(__m512i picks) const {
    const auto pair = [&](int i) {
      return _mm512_permutex2var_ps(parts_[2 * i], picks, parts_[2 * i + 1]);
    };
    const auto by_bit = [&](int bit, __m512 unset, __m512 set) {
      return _mm512_mask_mov_ps(unset, _mm512_test_epi32_mask(picks, _mm512_set1_epi32(bit)), set);
    };
    return by_bit(64, by_bit(32, pair(0), pair(1)), by_bit(32, pair(2), pair(3)));
  }

 private:
  __m512 parts_[kMost];
};

template <class Row, bool Converts, int Vectors>
void write_short_rows(const ShortRows& shape, const ShortRows::Sample& given) {
  // Copies, so that the compiler need not fear that a store changes them.
  const ShortRows::Sample sample = given;
  const Index row_bytes = shape.row_bytes;
  ShortRows::Load loads[kMost];
  for (int i = 0; i < ShortRows::kItems / Row::kLoadItems; ++i) loads[i] = shape.loads[i];
  struct {
    __m512i picks, fill;
    __m512 shift, scale;
    Index at;
    std::uint64_t written, from_source;
  } vectors[Vectors];
  for (int v = 0; v < Vectors; ++v) {
    const ShortRows::Vector& vector = shape.vectors[v];
    const __m512i bytes = _mm512_maskz_loadu_epi8(vector.mask, sample.picks + vector.picks);
    const __m128i sixteen = _mm512_maskz_extracti32x4_epi32(0xf, bytes, 0);
    vectors[v] = {Converts ? _mm512_maskz_cvtepu8_epi32(0xffff, sixteen) : bytes,
                  _mm512_load_si512(vector.fill),
                  _mm512_load_ps(vector.shift),
                  _mm512_load_ps(vector.scale),
                  vector.at,
                  vector.mask,
                  ~_mm512_movepi8_mask(bytes)};
  }

  Byte* to = sample.dst;
  const auto store = [&to](const auto& vector, __m512i values) {
    if (Converts) return _mm512_mask_storeu_epi32(to + vector.at, vector.written, values);
    _mm512_mask_storeu_epi8(to + vector.at, vector.written, values);
  };
  const char* ahead = reinterpret_cast<const char*>(sample.ahead);
  for (const std::int32_t *offset = sample.rows, *end = offset + shape.row_count; offset < end;
       ++offset, to += row_bytes) {
    if constexpr (Converts) {
      for (Index at = 0; at < sample.ahead_per_row; at += kWideVector)
        _mm_prefetch(ahead + at, _MM_HINT_T0);
      ahead += sample.ahead_per_row;
    }
    if (*offset == ShortRows::kFillRow) {
      for (const auto& vector : vectors) store(vector, vector.fill);
      continue;
    }
    const Row row(loads, sample.src + *offset);
#pragma GCC unroll 8
    for (const auto& vector : vectors) {
      if constexpr (Converts) {
        const __m512 shifted = _mm512_sub_ps(row.floats(vector.picks), vector.shift);
        const __m512 fill = _mm512_castsi512_ps(vector.fill);
        store(vector, _mm512_castps_si512(
                          _mm512_mask_mul_ps(fill, vector.from_source, shifted, vector.scale)));
      } else {
        store(vector,
              _mm512_mask_mov_epi8(vector.fill, vector.from_source, row.bytes(vector.picks)));
      }
    }
  }
}

// Vectors past a row's count have empty masks, so a loop for more of them serves too.
template <class Row, bool Converts>
ShortRowLoop loop_for(int vectors) {
  constexpr int kFew = Converts ? 6 : 3;
  return {vectors <= 2      ? write_short_rows<Row, Converts, 2>
          : vectors <= kFew ? write_short_rows<Row, Converts, kFew>
                            : write_short_rows<Row, Converts, kMost>,
          Row::kLoadItems};
}

template <bool Converts>
ShortRowLoop byte_loop_for(int vectors, bool is_split) {
  return (is_split ? loop_for<ByteRow<32>, Converts> : loop_for<ByteRow<64>, Converts>)(vectors);
}

ShortRowLoop short_rows_to_float32(Scalar from, int vectors, bool is_split) {
  switch (from) {
    case Scalar::uint8:
      return byte_loop_for<true>(vectors, is_split);
    case Scalar::uint16:
      return loop_for<FloatRow<std::uint16_t>, true>(vectors);
    case Scalar::int32:
      return loop_for<FloatRow<std::int32_t>, true>(vectors);
    case Scalar::float16:
      return loop_for<FloatRow<Half>, true>(vectors);
    case Scalar::float32:
      return loop_for<FloatRow<float>, true>(vectors);
    case Scalar::float64:
      return loop_for<FloatRow<double>, true>(vectors);
    default:
      return {};
  }
}

// Long runs ----------------------------------------------------------------------------------

inline std::uint64_t first_bits(Index count) {
  return count >= 64 ? ~std::uint64_t{0} : count <= 0 ? 0 : (std::uint64_t{1} << count) - 1;
}

// One step of a sweep: as many pixels as it takes at a time, or the fewer that end a run.
class Step {
 public:
  Step(const WideSweep& sweep, Index pixels) {
    const Index reach = (pixels - 1) * sweep.src_step;
    const Index span = sweep.span + (reach < 0 ? -reach : reach);
    // Going left, the lowest byte is the last pixel's, so fewer pixels move the picks down.
    const Index unread = sweep.src_step < 0 ? (pixels - sweep.pixels) * sweep.src_step : 0;
    picks_ = _mm512_sub_epi8(_mm512_loadu_si512(sweep.picks),
                             _mm512_set1_epi8(static_cast<char>(unread)));
    low_ = sweep.low + (reach < 0 ? reach : 0);
    first_ = first_bits(span), second_ = first_bits(span - kWideVector);
    written_ = first_bits(pixels * sweep.pixel_bytes);
  }

  void operator()(Byte* dst, const Byte* src) const {
    const __m512i first = _mm512_maskz_loadu_epi8(first_, src + low_);
    const __m512i second =
        second_ ? _mm512_maskz_loadu_epi8(second_, src + low_ + kWideVector) : first;
    _mm512_mask_storeu_epi8(dst, written_, _mm512_permutex2var_epi8(first, picks_, second));
  }

 private:
  __m512i picks_;
  Index low_;
  std::uint64_t first_, second_, written_;
};

void sweep_run(const WideSweep& sweep, Byte* dst, const Byte* src, Index pixels,
               const Stride& given) {
  const Stride rows = given, along{(pixels - 1) / sweep.pixels, sweep.pixels * sweep.pixel_bytes,
                                   sweep.pixels * sweep.src_step};
  const Step whole(sweep, sweep.pixels), last(sweep, pixels - along.count * sweep.pixels);
  for (Index y = 0; y < rows.count; ++y) {
    Byte* to = dst + y * rows.dst;
    const Byte* from = src + y * rows.src;
    for (Index i = 0; i < along.count; ++i, to += along.dst, from += along.src) {
      prefetch_at(from, rows.src);  // rows that are read backwards mislead the processor's guess
      whole(to, from);
    }
    last(to, from);
  }
}

}  // namespace

const PermuteLoops avx512::permute_loops{byte_loop_for<false>, short_rows_to_float32, sweep_run};

}  // namespace augpad
#endif
