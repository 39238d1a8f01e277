// Compiled once per instruction set. Everything here has internal linkage, and no standard
// template is used, or the linker could hand AVX2 code to a processor without it.
#include "loops/lane.h"
#include "loops/loops.h"
#include "pixels/noise.h"

namespace augpad {
namespace {

using std::uint16_t;
using std::uint32_t;

template <class Body>
inline void repeat(Byte* dst, const Byte* src, const Stride outer, const Stride inner, Body body) {
  for (Index i = 0; i < outer.count; ++i) {
    Byte* const to = dst + i * outer.dst;
    const Byte* const from = src + i * outer.src;
    Index j = 0;
    for (; j + 2 <= inner.count; j += 2) {
      body(to + j * inner.dst, from + j * inner.src);
      body(to + (j + 1) * inner.dst, from + (j + 1) * inner.src);
    }
    if (j < inner.count) body(to + j * inner.dst, from + j * inner.src);
  }
}

// Copying ------------------------------------------------------------------------------------

#if defined(__AVX2__)
constexpr Index kVector = 32;
inline void copy_vector(Byte* to, const Byte* from) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to),
                      _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
}
#else
constexpr Index kVector = kLane;
inline void copy_vector(Byte* to, const Byte* from) { store(to, load(from)); }
#endif

// Any length from `Width` to twice that is two moves, which may overlap.
template <Index Width>
void copy_short(Byte* dst, const Byte* src, Index bytes, const Stride& outer, const Stride& inner) {
  const Index rest = bytes - Width;
  if (rest == 0 && inner.dst == Width && inner.count >= 4) {
    // Scattered elements into a dense row, four at a time.
    const Index step = inner.src, last = inner.count - 4;
    repeat(dst, src, outer, kOnce, [step, last](Byte* to, const Byte* from) {
      const auto copy_four = [&](Index at) {
        for (Index i = at; i < at + 4; ++i) std::memcpy(to + i * Width, from + i * step, Width);
      };
      for (Index at = 0; at < last; at += 4) copy_four(at);
      copy_four(last);
    });
  } else if (rest == 0) {
    repeat(dst, src, outer, inner,
           [](Byte* to, const Byte* from) { std::memcpy(to, from, Width); });
  } else {
    repeat(dst, src, outer, inner, [rest](Byte* to, const Byte* from) {
      std::memcpy(to, from, Width);
      std::memcpy(to + rest, from + rest, Width);
    });
  }
}

void copy(Byte* dst, const Byte* src, Index bytes, const Stride& outer, const Stride& inner) {
  constexpr Index kWorthACall = 1024;
  if (bytes < 2) return copy_short<1>(dst, src, bytes, outer, inner);
  if (bytes < 4) return copy_short<2>(dst, src, bytes, outer, inner);
  if (bytes < 8) return copy_short<4>(dst, src, bytes, outer, inner);
  if (bytes < 16) return copy_short<8>(dst, src, bytes, outer, inner);
  if (bytes <= 32) return copy_short<16>(dst, src, bytes, outer, inner);
  if (bytes >= kWorthACall) {
    return repeat(dst, src, outer, inner,
                  [bytes](Byte* to, const Byte* from) { std::memcpy(to, from, bytes); });
  }
  const Index last = bytes - kVector;
  repeat(dst, src, outer, inner, [last](Byte* to, const Byte* from) {
    copy_vector(to, from);
    Index at = kVector - static_cast<Index>(reinterpret_cast<std::uintptr_t>(to) % kVector);
    for (; at + kVector < last; at += 2 * kVector) {
      copy_vector(to + at, from + at);
      copy_vector(to + at + kVector, from + at + kVector);
    }
    if (at < last) copy_vector(to + at, from + at);
    copy_vector(to + last, from + last);
  });
}

// Shuffling ----------------------------------------------------------------------------------

// Writes a few vectors side by side, with their tables in registers, so that stores run along rows.
// A vector holds `Width` chunks that are neighbours in the output.
template <int Width, int Vectors, int Windows>
void shuffle_group(const Chunk* chunks, Byte* dst, const Byte* src, const Byte* fill,
                   const Stride& outer, const Stride& inner) {
  decltype(load_lanes<Width>(src, src)) picks[Vectors][Windows], borders[Vectors];
  Index lows[Vectors][Windows], highs[Vectors][Windows], places[Vectors];
  for (int v = 0; v < Vectors; ++v) {
    const Chunk &low = chunks[v * Width], &high = chunks[v * Width + Width - 1];
    places[v] = low.at;
    borders[v] = load_lanes<Width>(low.fill_mask, high.fill_mask);
    if (fill) borders[v] = both(borders[v], load_lanes<Width>(fill + low.at, fill + high.at));
    for (int w = 0; w < Windows; ++w) {
      picks[v][w] = load_lanes<Width>(low.picks[w], high.picks[w]);
      lows[v][w] = low.offsets[w];
      highs[v][w] = high.offsets[w];
    }
  }
  repeat(dst, src, outer, inner, [&](Byte* to, const Byte* from) {
    for (int v = 0; v < Vectors; ++v) {
      auto bytes = borders[v];
      for (int w = 0; w < Windows; ++w) {
        const auto window = load_lanes<Width>(from + lows[v][w], from + highs[v][w]);
        bytes = either(bytes, look_up(window, picks[v][w]));
      }
      store(to + places[v], bytes);
    }
  });
}

template <int Width, int Vectors>
constexpr decltype(&shuffle_group<1, 1, 1>) kByWindows[Chunk::kMaxWindows] = {
    shuffle_group<Width, Vectors, 1>, shuffle_group<Width, Vectors, 2>,
    shuffle_group<Width, Vectors, 3>, shuffle_group<Width, Vectors, 4>};

template <int Width>
void shuffle_groups(const Chunk* chunks, std::size_t count, Byte* dst, const Byte* src,
                    const Byte* fill, const Stride& outer, const Stride& inner) {
  for (std::size_t done = 0; done < count; done += 3 * Width) {
    const std::size_t left = (count - done) / Width;
    const auto* group = left == 1   ? kByWindows<Width, 1>
                        : left == 2 ? kByWindows<Width, 2>
                                    : kByWindows<Width, 3>;
    group[chunks->windows - 1](chunks + done, dst, src, fill, outer, inner);
  }
}

void shuffle(const Chunk* chunks, std::size_t count, Byte* dst, const Byte* src, const Byte* fill,
             const Stride& outer, const Stride& inner) {
  const bool in_pairs = count > 1 && chunks[1].at == chunks[0].at + kLane;
  (in_pairs ? shuffle_groups<kVector / kLane> : shuffle_groups<1>)(chunks, count, dst, src, fill,
                                                                   outer, inner);
}

// Converting ---------------------------------------------------------------------------------

// The output formats. Each rounds to nearest, ties to even, and keeps a NaN a NaN.
struct Float32 {
  using Stored = float;
  static float narrow(float value) { return value; }
#if defined(__AVX2__)
  static void store8(float* to, __m256 values) { _mm256_storeu_ps(to, values); }
#endif
};

struct BFloat16 {
  using Stored = uint16_t;
  static uint16_t narrow(float value) { return to_bfloat16(value); }
#if defined(__AVX2__)
  static void store8(uint16_t* to, __m256 values) {
    const __m256 is_nan = _mm256_cmp_ps(values, values, _CMP_UNORD_Q);
    const __m256 nan = _mm256_castsi256_ps(_mm256_set1_epi32(0x7fc00000));
    const __m256i bits = _mm256_castps_si256(_mm256_blendv_ps(values, nan, is_nan));
    const __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
    const __m256i half = _mm256_add_epi32(odd, _mm256_set1_epi32(0x7fff));
    const __m256i top = _mm256_srli_epi32(_mm256_add_epi32(bits, half), 16);
    store(reinterpret_cast<Byte*>(to),
          _mm_packus_epi32(_mm256_castsi256_si128(top), _mm256_extracti128_si256(top, 1)));
  }
#endif
};

struct Float16 {
  using Stored = uint16_t;
  static uint16_t narrow(float value) { return to_float16(value); }
#if defined(__AVX2__)
  static void store8(uint16_t* to, __m256 values) {
    store(reinterpret_cast<Byte*>(to), _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
  }
#elif defined(AUGPAD_X86)
  // Beside a power of two that is 13 bits greater, a sum's last bit is worth a float16's, so the
  // addition rounds for us. What follows is done on eight values at once.
  static void store8(uint16_t* to, const float* values) {
    const auto constant = [](int bits) { return _mm_castsi128_ps(_mm_set1_epi32(bits)); };
    Lane signs[2], nans[2], fractions[2], exponents[2];
    for (int i = 0; i < 2; ++i) {
      const __m128 value = _mm_loadu_ps(values + 4 * i);
      const __m128 size = _mm_min_ps(_mm_and_ps(value, constant(0x7fffffff)), _mm_set1_ps(65536));
      const __m128 power =
          _mm_max_ps(_mm_and_ps(size, constant(0x7f800000)), _mm_set1_ps(0x1p-14f));
      const Lane base = _mm_add_epi32(_mm_castps_si128(power), _mm_set1_epi32(13 << 23));
      fractions[i] =
          _mm_sub_epi32(_mm_castps_si128(_mm_add_ps(size, _mm_castsi128_ps(base))), base);
      exponents[i] = _mm_srli_epi32(base, 16);
      signs[i] = _mm_castps_si128(value);
      nans[i] = _mm_castps_si128(_mm_cmpunord_ps(value, value));
    }
    const auto packed = [](const Lane(&two)[2]) { return _mm_packs_epi32(two[0], two[1]); };
    const Lane exponent =
        _mm_slli_epi16(_mm_sub_epi16(packed(exponents), _mm_set1_epi16(126 << 7)), 3);
    const Lane marks = either(both(packed(signs), _mm_set1_epi16(-0x8000)),
                              both(packed(nans), _mm_set1_epi16(0x200)));
    store(reinterpret_cast<Byte*>(to), either(_mm_add_epi16(exponent, packed(fractions)), marks));
  }
#elif defined(__aarch64__)
  static void store8(uint16_t* to, const float* values) {
    const float16x4_t low = vcvt_f16_f32(vld1q_f32(values));
    vst1q_u16(to, vreinterpretq_u16_f16(vcvt_high_f16_f32(low, vld1q_f32(values + 4))));
  }
#endif
};

// The input formats that C++ has no type for.
struct Bool {
  Byte byte;
  operator float() const { return byte != 0; }
};

struct BrainHalf {
  uint16_t bits;
  operator float() const { return bit_cast<float>(uint32_t{bits} << 16); }
};

struct Half {
  uint16_t bits;
  operator float() const {
    // The multiplication moves the exponent, and normalises a subnormal number.
    const uint32_t size = uint32_t{bits & 0x7fffu} << 13;
    const uint32_t special = (0u - (size >= 31u << 23)) & 255u << 23;
    const uint32_t scaled = bit_cast<uint32_t>(bit_cast<float>(size) * 0x1p112f);
    return bit_cast<float>(scaled | special | uint32_t{bits & 0x8000u} << 16);
  }
};

#if defined(__AVX2__)
template <class From>
inline __m256 load8(const From* from) {
  float values[8];
  for (int i = 0; i < 8; ++i) values[i] = static_cast<float>(from[i]);
  return _mm256_loadu_ps(values);
}
inline __m256 load8(const Half* from) {
  return _mm256_cvtph_ps(load(reinterpret_cast<const Byte*>(from)));
}
inline __m256 load8(const double* from) {
  return _mm256_set_m128(_mm256_cvtpd_ps(_mm256_loadu_pd(from + 4)),
                         _mm256_cvtpd_ps(_mm256_loadu_pd(from)));
}
inline __m256 load8(const float* from) { return _mm256_loadu_ps(from); }
inline __m256 load8(const Byte* from) {
  const Lane bytes = _mm_loadl_epi64(reinterpret_cast<const Lane*>(from));
  return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(bytes));
}
inline __m256 load8(const uint16_t* from) {
  return _mm256_cvtepi32_ps(_mm256_cvtepu16_epi32(load(reinterpret_cast<const Byte*>(from))));
}
inline __m256 load8(const std::int16_t* from) {
  return _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(load(reinterpret_cast<const Byte*>(from))));
}
#endif

template <class From, class To, bool PerElement>
void convert_elements(typename To::Stored* __restrict dst, const From* __restrict src, Index count,
                      const float* __restrict shift, const float* __restrict scale) {
#if defined(__AVX2__)
  if (count >= 8) {
    const __m256 one_shift = _mm256_set1_ps(*shift), one_scale = _mm256_set1_ps(*scale);
    const auto convert8 = [&](Index i) {
      const __m256 shifted =
          _mm256_sub_ps(load8(src + i), PerElement ? load8(shift + i) : one_shift);
      To::store8(dst + i, _mm256_mul_ps(shifted, PerElement ? load8(scale + i) : one_scale));
    };
    // The first and last eight overlap their neighbours, so that the stores between are aligned.
    convert8(0);
    Index i = 8 - static_cast<Index>(reinterpret_cast<std::uintptr_t>(dst) / sizeof *dst % 8);
    for (; i + 16 <= count; i += 16) convert8(i), convert8(i + 8);
    if (i + 8 < count) convert8(i);
    return convert8(count - 8);
  }
#elif defined(AUGPAD_X86) || defined(__aarch64__)
  if constexpr (std::is_same_v<To, Float16>) {
    constexpr Index kChunk = 256;
    float floats[kChunk];
    while (count >= 8) {
      const Index chunk = count < kChunk ? count / 8 * 8 : kChunk;
      convert_elements<From, Float32, PerElement>(floats, src, chunk, shift, scale);
      for (Index i = 0; i < chunk; i += 8) To::store8(dst + i, floats + i);
      count -= chunk, src += chunk, dst += chunk;
      if (PerElement) shift += chunk, scale += chunk;
    }
  }
#endif
  for (Index i = 0; i < count; ++i) {
    const Index c = PerElement ? i : 0;
    dst[i] = To::narrow((static_cast<float>(src[i]) - shift[c]) * scale[c]);
  }
}

template <class From, class To>
void convert(Byte* dst, const Byte* src, Index count, const float* shift, const float* scale,
             bool per_element) {
  // Both pointers are aligned: one is a new array's and the other a scratch tile's.
  (per_element ? convert_elements<From, To, true>
               : convert_elements<From, To, false>)(reinterpret_cast<typename To::Stored*>(dst),
                                                    reinterpret_cast<const From*>(src), count,
                                                    shift, scale);
}

template <class From>
void convert_wide(Byte* dst, const Byte* src, Index count, const double* shift, const double* scale,
                  bool per_element) {
  double* __restrict const out = reinterpret_cast<double*>(dst);
  const From* __restrict const in = reinterpret_cast<const From*>(src);
  if (per_element) {
    for (Index i = 0; i < count; ++i) out[i] = (static_cast<double>(in[i]) - shift[i]) * scale[i];
  } else {
    const double one_shift = *shift, one_scale = *scale;
    for (Index i = 0; i < count; ++i) out[i] = (static_cast<double>(in[i]) - one_shift) * one_scale;
  }
}

// Calls `pick` with a value of the input format.
template <class Pick>
auto for_input(Scalar from, Pick pick) -> decltype(pick(0.0f)) {
  switch (from) {
    case Scalar::boolean:
      return pick(Bool{});
    case Scalar::uint8:
      return pick(Byte{});
    case Scalar::int8:
      return pick(std::int8_t{});
    case Scalar::uint16:
      return pick(uint16_t{});
    case Scalar::int16:
      return pick(std::int16_t{});
    case Scalar::uint32:
      return pick(uint32_t{});
    case Scalar::int32:
      return pick(std::int32_t{});
    case Scalar::uint64:
      return pick(std::uint64_t{});
    case Scalar::int64:
      return pick(std::int64_t{});
    case Scalar::float16:
      return pick(Half{});
    case Scalar::bfloat16:
      return pick(BrainHalf{});
    case Scalar::float32:
      return pick(float{});
    case Scalar::float64:
      return pick(double{});
    default:
      return nullptr;
  }
}

Convert converter(Scalar from, Scalar to) {
  return for_input(from, [to](auto value) -> Convert {
    using From = decltype(value);
    if (to == Scalar::float32) return convert<From, Float32>;
    if (to == Scalar::float16) return convert<From, Float16>;
    if (to == Scalar::bfloat16) return convert<From, BFloat16>;
    return nullptr;
  });
}

ConvertWide wide_converter(Scalar from) {
  return for_input(from, [](auto value) -> ConvertWide { return convert_wide<decltype(value)>; });
}

// Drawing ------------------------------------------------------------------------------------

void encrypt(const uint32_t* __restrict key0, const uint32_t* __restrict key1,
             uint32_t* __restrict word0, uint32_t* __restrict word1, int count) {
  for (int i = 0; i < count; ++i) threefry({key0[i], key1[i]}, word0[i], word1[i]);
}

}  // namespace

const Loops AUGPAD_LEVEL::gather_loops{copy, shuffle, converter, wide_converter, encrypt};

}  // namespace augpad
