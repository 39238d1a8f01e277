// Looks bytes up in a table of 256.
#pragma once

#include "loops/planes.h"

namespace augpad {
namespace {  // each instruction set needs its own copy

inline void look_up_bytes(Byte* to, const Byte* from, Index count, const Byte* table) {
  Index at = 0;
#if defined(__AVX512F__)
  // In each half of the table at once.
  __m512i parts[4];
  std::memcpy(parts, table, sizeof parts);
  for (; at < count; at += 64) {
    const __mmask64 wanted = count - at < 64 ? ~(~0ull << (count - at)) : ~0ull;
    const __m512i values = _mm512_maskz_loadu_epi8(wanted, from + at);
    const __m512i low = _mm512_permutex2var_epi8(parts[0], values, parts[1]);
    const __m512i high = _mm512_permutex2var_epi8(parts[2], values, parts[3]);
    _mm512_mask_storeu_epi8(to + at, wanted,
                            _mm512_mask_blend_epi8(_mm512_movepi8_mask(values), low, high));
  }
#elif defined(__AVX2__)
  // Sixteen entries at a time. A pick below 0 gives 0, so a byte collects its own part of the table
  // and all before it. Each part is therefore stored as its difference from the one before.
  Lanes parts[16];
  for (int i = 0; i < 16; ++i) parts[i] = load_lanes<2>(table + i * kLane, table + i * kLane);
  for (int i = 15; i > 0; --i)
    if (i != 8) parts[i] = _mm256_xor_si256(parts[i], parts[i - 1]);
  for (; at + 32 <= count; at += 32) {
    const Lanes values = load_adjacent(from + at);
    Lanes picks = _mm256_and_si256(values, _mm256_set1_epi8(127));
    Lanes low = _mm256_setzero_si256(), high = low;
    for (int i = 0; i < 8; ++i, picks = _mm256_sub_epi8(picks, _mm256_set1_epi8(kLane))) {
      low = _mm256_xor_si256(low, look_up(parts[i], picks));
      high = _mm256_xor_si256(high, look_up(parts[8 + i], picks));
    }
    store(to + at, _mm256_blendv_epi8(low, high, values));
  }
#else
  for (; at + 8 <= count; at += 8) {  // one store for eight
    Byte eight[8];
    for (int k = 0; k < 8; ++k) eight[k] = table[from[at + k]];
    std::memcpy(to + at, eight, 8);
  }
#endif
  for (; at < count; ++at) to[at] = table[from[at]];
}

}  // namespace
}  // namespace augpad
