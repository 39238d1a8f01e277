// Sixteen bytes in a register: SSSE3, NEON, or plain C++ elsewhere.
#pragma once

#include <cstring>

#include "loops.h"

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

}  // namespace
}  // namespace augpad
