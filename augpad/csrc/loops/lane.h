// Sixteen bytes in a register: SSSE3, NEON, or plain C++ elsewhere.
#pragma once

#include <cstring>

#include "loops/loops.h"

#if defined(AUGPAD_X86)
#include <immintrin.h>
#elif defined(__aarch64__) || defined(_M_ARM64)
#include <arm_neon.h>
#endif

namespace augpad {
namespace {  // each instruction set needs its own copy

#if defined(AUGPAD_X86)

using Lane = __m128i;
inline Lane load(const Byte* from) { return _mm_loadu_si128(reinterpret_cast<const Lane*>(from)); }
inline void store(Byte* to, Lane lane) { _mm_storeu_si128(reinterpret_cast<Lane*>(to), lane); }
inline Lane look_up(Lane table, Lane picks) { return _mm_shuffle_epi8(table, picks); }
inline Lane either(Lane a, Lane b) { return _mm_or_si128(a, b); }
inline Lane both(Lane a, Lane b) { return _mm_and_si128(a, b); }

#elif defined(__aarch64__) || defined(_M_ARM64)

using Lane = uint8x16_t;
inline Lane load(const Byte* from) { return vld1q_u8(from); }
inline void store(Byte* to, Lane lane) { vst1q_u8(to, lane); }
inline Lane look_up(Lane table, Lane picks) { return vqtbl1q_u8(table, picks); }
inline Lane either(Lane a, Lane b) { return vorrq_u8(a, b); }
inline Lane both(Lane a, Lane b) { return vandq_u8(a, b); }

#else

struct Lane {
  Byte bytes[kLane];
};
inline Lane load(const Byte* from) {
  Lane lane;
  std::memcpy(&lane, from, kLane);
  return lane;
}
inline void store(Byte* to, Lane lane) { std::memcpy(to, &lane, kLane); }
inline Lane look_up(Lane table, Lane picks) {
  for (Byte& pick : picks.bytes) pick = pick < kLane ? table.bytes[pick] : 0;
  return picks;
}
inline Lane either(Lane a, Lane b) {
  for (int i = 0; i < kLane; ++i) a.bytes[i] |= b.bytes[i];
  return a;
}
inline Lane both(Lane a, Lane b) {
  for (int i = 0; i < kLane; ++i) a.bytes[i] &= b.bytes[i];
  return a;
}

#endif

// One lane, or with AVX2 two side by side that are looked up separately.
template <int Width>
inline auto load_lanes(const Byte* low, [[maybe_unused]] const Byte* high) {
#if defined(__AVX2__)
  if constexpr (Width == 2) {
    return _mm256_inserti128_si256(_mm256_castsi128_si256(load(low)), load(high), 1);
  } else
#endif
    return load(low);
}

// Stores each lane `stride` bytes after the one before.
inline void store_lanes(Byte* to, [[maybe_unused]] Index stride, Lane lane) { store(to, lane); }

#if defined(__AVX2__)
constexpr int kLanes = 2;
inline void store_lanes(Byte* to, Index stride, __m256i lanes) {
  store(to, _mm256_castsi256_si128(lanes));
  store(to + stride, _mm256_extracti128_si256(lanes, 1));
}
inline void store(Byte* to, __m256i lanes) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), lanes);
}
inline __m256i look_up(__m256i table, __m256i picks) { return _mm256_shuffle_epi8(table, picks); }
inline __m256i either(__m256i a, __m256i b) { return _mm256_or_si256(a, b); }
inline __m256i both(__m256i a, __m256i b) { return _mm256_and_si256(a, b); }
#else
constexpr int kLanes = 1;
#endif

}  // namespace
}  // namespace augpad
