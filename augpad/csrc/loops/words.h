// Arithmetic on 16-bit and 32-bit integers in the widest vector: AVX2, SSSE3, NEON or plain C++.
// A vector is one lane or two, and nothing here moves a value from one lane to the other.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>

#include "loops/lane.h"

namespace augpad {
namespace {  // each instruction set needs its own copy

// zip_low<Size>, zip_high<Size>  a0 b0 a1 b1 ... from half of each lane, in items of `Size` bytes
// repeat_pair(pair)              two int16, over and over
// add_products(sums, a, b)       adds a0 * b0 + a1 * b1 of int16 pairs to each int32 sum
// shift_right<Bits>(sums)        divides int32 by a power of two, and rounds down
// scale_rounded(sums, factor)    multiplies int32 as float32, and rounds to the nearest, or to even
// narrow(low, high)              int32 to int16, clamped
// store_bytes(to, words)         int16 to uint8, clamped
// load_words(from)               uint8 to int16
// narrow_words(low, high)        int16 to uint8, clamped
// add_sums, subtract_sums        of int32, wrapping around
// add_words, subtract_words      of int16, wrapping around, as does multiply_words
// scale_words(words, factors)    multiplies int16, divides by 2**15, and rounds halves up
// shift_words<Bits>(words)       divides int16 by a power of two, and rounds down

#if defined(AUGPAD_X86)

#if defined(__AVX2__)
#define AUGPAD_X86_OP(name) _mm256_##name
using Vector = __m256i;
inline Vector load_vector(const Byte* from) {
  return _mm256_loadu_si256(reinterpret_cast<const Vector*>(from));
}
inline void store_bytes(Byte* to, Vector words) {
  store(to, _mm_packus_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1)));
}
inline Vector load_words(const Byte* from) { return _mm256_cvtepu8_epi16(load(from)); }
#else
#define AUGPAD_X86_OP(name) _mm_##name
using Vector = Lane;
inline Vector load_vector(const Byte* from) { return load(from); }
inline void store_bytes(Byte* to, Vector words) {
  _mm_storel_epi64(reinterpret_cast<Lane*>(to), _mm_packus_epi16(words, words));
}
inline Vector load_words(const Byte* from) {
  return _mm_unpacklo_epi8(_mm_loadl_epi64(reinterpret_cast<const Lane*>(from)), Lane{});
}
#endif

template <int Size>
inline Vector zip_low(Vector a, Vector b) {
  if constexpr (Size == 1) return AUGPAD_X86_OP(unpacklo_epi8)(a, b);
  if constexpr (Size == 2) return AUGPAD_X86_OP(unpacklo_epi16)(a, b);
  if constexpr (Size == 4) return AUGPAD_X86_OP(unpacklo_epi32)(a, b);
  return AUGPAD_X86_OP(unpacklo_epi64)(a, b);
}
template <int Size>
inline Vector zip_high(Vector a, Vector b) {
  if constexpr (Size == 1) return AUGPAD_X86_OP(unpackhi_epi8)(a, b);
  if constexpr (Size == 2) return AUGPAD_X86_OP(unpackhi_epi16)(a, b);
  if constexpr (Size == 4) return AUGPAD_X86_OP(unpackhi_epi32)(a, b);
  return AUGPAD_X86_OP(unpackhi_epi64)(a, b);
}
inline Vector repeat_sum(std::int32_t sum) { return AUGPAD_X86_OP(set1_epi32)(sum); }
inline Vector add_products(Vector sums, Vector a, Vector b) {
  return AUGPAD_X86_OP(add_epi32)(sums, AUGPAD_X86_OP(madd_epi16)(a, b));
}
template <int Bits>
inline Vector shift_right(Vector sums) {
  return AUGPAD_X86_OP(srai_epi32)(sums, Bits);
}
inline Vector scale_rounded(Vector sums, float factor) {
  return AUGPAD_X86_OP(cvtps_epi32)(
      AUGPAD_X86_OP(mul_ps)(AUGPAD_X86_OP(cvtepi32_ps)(sums), AUGPAD_X86_OP(set1_ps)(factor)));
}
inline Vector narrow(Vector low, Vector high) { return AUGPAD_X86_OP(packs_epi32)(low, high); }
inline Vector narrow_words(Vector low, Vector high) {
  return AUGPAD_X86_OP(packus_epi16)(low, high);
}
inline Vector add_sums(Vector a, Vector b) { return AUGPAD_X86_OP(add_epi32)(a, b); }
inline Vector subtract_sums(Vector a, Vector b) { return AUGPAD_X86_OP(sub_epi32)(a, b); }
inline Vector add_words(Vector a, Vector b) { return AUGPAD_X86_OP(add_epi16)(a, b); }
inline Vector subtract_words(Vector a, Vector b) { return AUGPAD_X86_OP(sub_epi16)(a, b); }
inline Vector multiply_words(Vector a, Vector b) { return AUGPAD_X86_OP(mullo_epi16)(a, b); }
inline Vector scale_words(Vector a, Vector b) { return AUGPAD_X86_OP(mulhrs_epi16)(a, b); }
template <int Bits>
inline Vector shift_words(Vector words) {
  return AUGPAD_X86_OP(srai_epi16)(words, Bits);
}
#undef AUGPAD_X86_OP

#elif defined(__aarch64__) || defined(_M_ARM64)

using Vector = Lane;
inline Vector load_vector(const Byte* from) { return load(from); }
inline void store_bytes(Byte* to, Vector words) {
  vst1_u8(to, vqmovun_s16(vreinterpretq_s16_u8(words)));
}

#define AUGPAD_ON(name, type) \
  vreinterpretq_u8_##type(name##_##type(vreinterpretq_##type##_u8(a), vreinterpretq_##type##_u8(b)))
template <int Size>
inline Vector zip_low(Vector a, Vector b) {
  if constexpr (Size == 1) return vzip1q_u8(a, b);
  if constexpr (Size == 2) return AUGPAD_ON(vzip1q, u16);
  if constexpr (Size == 4) return AUGPAD_ON(vzip1q, u32);
  return AUGPAD_ON(vzip1q, u64);
}
template <int Size>
inline Vector zip_high(Vector a, Vector b) {
  if constexpr (Size == 1) return vzip2q_u8(a, b);
  if constexpr (Size == 2) return AUGPAD_ON(vzip2q, u16);
  if constexpr (Size == 4) return AUGPAD_ON(vzip2q, u32);
  return AUGPAD_ON(vzip2q, u64);
}

inline Vector repeat_sum(std::int32_t sum) { return vreinterpretq_u8_s32(vdupq_n_s32(sum)); }
inline Vector add_products(Vector sums, Vector a, Vector b) {
  const int16x8_t x = vreinterpretq_s16_u8(a), y = vreinterpretq_s16_u8(b);
  const int32x4_t pairs =
      vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
  return vreinterpretq_u8_s32(vaddq_s32(vreinterpretq_s32_u8(sums), pairs));
}
template <int Bits>
inline Vector shift_right(Vector sums) {
  return vreinterpretq_u8_s32(vshrq_n_s32(vreinterpretq_s32_u8(sums), Bits));
}
inline Vector scale_rounded(Vector sums, float factor) {
  const float32x4_t values = vcvtq_f32_s32(vreinterpretq_s32_u8(sums));
  return vreinterpretq_u8_s32(vcvtnq_s32_f32(vmulq_n_f32(values, factor)));
}
inline Vector narrow(Vector low, Vector high) {
  return vreinterpretq_u8_s16(
      vqmovn_high_s32(vqmovn_s32(vreinterpretq_s32_u8(low)), vreinterpretq_s32_u8(high)));
}
inline Vector load_words(const Byte* from) { return vreinterpretq_u8_u16(vmovl_u8(vld1_u8(from))); }
inline Vector narrow_words(Vector low, Vector high) {
  return vqmovun_high_s16(vqmovun_s16(vreinterpretq_s16_u8(low)), vreinterpretq_s16_u8(high));
}
inline Vector add_sums(Vector a, Vector b) { return AUGPAD_ON(vaddq, u32); }
inline Vector subtract_sums(Vector a, Vector b) { return AUGPAD_ON(vsubq, u32); }
inline Vector add_words(Vector a, Vector b) { return AUGPAD_ON(vaddq, u16); }
inline Vector subtract_words(Vector a, Vector b) { return AUGPAD_ON(vsubq, u16); }
inline Vector multiply_words(Vector a, Vector b) { return AUGPAD_ON(vmulq, u16); }
inline Vector scale_words(Vector a, Vector b) { return AUGPAD_ON(vqrdmulhq, s16); }
template <int Bits>
inline Vector shift_words(Vector words) {
  return vreinterpretq_u8_s16(vshrq_n_s16(vreinterpretq_s16_u8(words), Bits));
}
#undef AUGPAD_ON

#else

using Vector = Lane;
inline Vector load_vector(const Byte* from) { return load(from); }

template <class Item>
inline Item item(const Vector& vector, int index) {
  Item value;
  std::memcpy(&value, vector.bytes + index * sizeof value, sizeof value);
  return value;
}
template <class Item, class Function>
inline Vector each(Function function) {
  Item values[kLane / sizeof(Item)];
  int index = 0;
  for (Item& value : values) value = static_cast<Item>(function(index++));
  return load(reinterpret_cast<const Byte*>(values));
}

inline void store_bytes(Byte* to, Vector words) {
  for (int i = 0; i < kLane / 2; ++i) {
    const int word = item<std::int16_t>(words, i);
    to[i] = static_cast<Byte>(word < 0 ? 0 : word > 255 ? 255 : word);
  }
}
template <int Size, int From = 0>
inline Vector zip_low(Vector a, Vector b) {
  return each<Byte>(
      [&](int i) { return (i / Size % 2 ? b : a).bytes[From + i / Size / 2 * Size + i % Size]; });
}
template <int Size>
inline Vector zip_high(Vector a, Vector b) {
  return zip_low<Size, kLane / 2>(a, b);
}
inline Vector repeat_sum(std::int32_t sum) {
  return each<std::int32_t>([&](int) { return sum; });
}
inline Vector add_products(Vector sums, Vector a, Vector b) {
  const auto product = [&](int i) { return item<std::int16_t>(a, i) * item<std::int16_t>(b, i); };
  return each<std::int32_t>(
      [&](int i) { return item<std::uint32_t>(sums, i) + product(2 * i) + product(2 * i + 1); });
}
template <int Bits>
inline Vector shift_right(Vector sums) {
  return each<std::int32_t>([&](int i) { return item<std::int32_t>(sums, i) >> Bits; });
}
inline Vector scale_rounded(Vector sums, float factor) {
  return each<std::int32_t>(
      [&](int i) { return std::rint(static_cast<float>(item<std::int32_t>(sums, i)) * factor); });
}
inline Vector narrow(Vector low, Vector high) {
  return each<std::int16_t>([&](int i) {
    return std::clamp(item<std::int32_t>(i < 4 ? low : high, i % 4), -32768, 32767);
  });
}
inline Vector load_words(const Byte* from) {
  return each<std::int16_t>([&](int i) { return from[i]; });
}
inline Vector narrow_words(Vector low, Vector high) {
  store_bytes(low.bytes, low);
  store_bytes(low.bytes + kLane / 2, high);
  return low;
}
template <class Item, class Function>
inline Vector each_pair(Vector a, Vector b, Function function) {
  return each<Item>([&](int i) { return function(item<Item>(a, i), item<Item>(b, i)); });
}
inline Vector add_sums(Vector a, Vector b) { return each_pair<std::uint32_t>(a, b, std::plus()); }
inline Vector subtract_sums(Vector a, Vector b) {
  return each_pair<std::uint32_t>(a, b, std::minus());
}
inline Vector add_words(Vector a, Vector b) { return each_pair<std::int16_t>(a, b, std::plus()); }
inline Vector subtract_words(Vector a, Vector b) {
  return each_pair<std::int16_t>(a, b, std::minus());
}
inline Vector multiply_words(Vector a, Vector b) {
  return each_pair<std::int16_t>(a, b, std::multiplies());
}
inline Vector scale_words(Vector a, Vector b) {
  return each_pair<std::int16_t>(a, b, [](int x, int y) { return (x * y + 16384) >> 15; });
}
template <int Bits>
inline Vector shift_words(Vector words) {
  return each<std::int16_t>([&](int i) { return item<std::int16_t>(words, i) >> Bits; });
}

#endif

inline Vector repeat_pair(const std::int16_t* pair) {
  std::int32_t both;
  std::memcpy(&both, pair, sizeof both);
  return repeat_sum(both);
}

// Stores the first lanes of `a` and `b`, and then their second lanes.
inline void store_by_lanes(Byte* to, Vector a, Vector b) {
#if defined(__AVX2__)
  store(to, _mm256_permute2x128_si256(a, b, 0x20));
  store(to + sizeof a, _mm256_permute2x128_si256(a, b, 0x31));
#else
  store(to, a);
  store(to + sizeof a, b);
#endif
}

}  // namespace
}  // namespace augpad
