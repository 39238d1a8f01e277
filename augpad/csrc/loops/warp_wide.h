// Bilinear blends that read each pixel's taps where they lie. In all of them
// `slot(v, k)` is the address of row v of pixel k's taps.
#pragma once

#include "loops/lane.h"
#include "loops/warp_runs.h"
#include "loops/words.h"

namespace augpad {
namespace {  // each instruction set needs its own copy

constexpr Byte kThreeOfFour[kLane] = {0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14};

#if defined(__AVX2__)

template <class T>
inline __m256i load_wide(const T* from) {
  return _mm256_load_si256(reinterpret_cast<const __m256i*>(from));
}
inline __m256i in_both_lanes(Lane lane) { return _mm256_broadcastsi128_si256(lane); }

// Eight bytes each of pixels k and k + 1 in the first lane, and of k + 4 and k + 5 in the second.
template <class SlotOf>
inline __m256i four_slots(SlotOf slot, int v, int k) {
  const auto one = [&](int i) {
    long long bytes;
    std::memcpy(&bytes, slot(v, i), sizeof bytes);
    return _mm256_set1_epi64x(bytes);
  };
  const auto two = [&](int i) { return _mm256_blend_epi32(one(i), one(i + 1), 0xcc); };
  return _mm256_blend_epi32(two(k), two(k + 4), 0xf0);
}

// Sixteen pairs of taps, blended to 64ths of a level. The weights have 15 bits.
inline __m256i blend_along_x(__m256i pairs, __m256i x) {
  const __m256i left = _mm256_maddubs_epi16(pairs, _mm256_set1_epi16(0x0040));  // by 64 and 0
  const __m256i rise = _mm256_maddubs_epi16(pairs, _mm256_set1_epi16(0x40c0));  // by -64 and 64
  return _mm256_add_epi16(left, _mm256_mulhrs_epi16(rise, x));
}

// Two rows of those, blended to whole levels.
inline __m256i blend_along_y(__m256i above, __m256i below, __m256i y) {
  const __m256i rise = _mm256_mulhrs_epi16(_mm256_sub_epi16(below, above), y);
  return _mm256_mulhrs_epi16(_mm256_add_epi16(above, rise), _mm256_set1_epi16(512));
}

// `blend_bytes` on 16 values. `top` and `bottom` hold pairs of taps.
inline __m256i blend_byte_pairs(__m256i top, __m256i bottom, __m256i x, __m256i y) {
  return blend_along_y(blend_along_x(top, x), blend_along_x(bottom, x), y);
}

#if !defined(__AVX512F__)  // which has these two in warp_widest.h

template <int Count, int Step, class SlotOf>
inline void blend_packed_bytes(Byte* to, SlotOf slot, const LocatedRun<2>& run) {
  const __m256i pairing =
      in_both_lanes(_mm_setr_epi8(0, Step, 1, Step + 1, 2, Step + 2, 3, Step + 3, 8, Step + 8, 9,
                                  Step + 9, 10, Step + 10, 11, Step + 11));
  for (int k = 0; k < kRun; k += 8, to += 8 * Count) {
    const auto four_pixels = [&](int i) {
      const auto pairs = [&](int v) { return look_up(four_slots(slot, v, k + i), pairing); };
      const auto weights = [&](const uint32_t* parts) {
        const short a = static_cast<short>(0x0100 + 0x0404 * i),
                    b = a + 0x0404;  // words i and i + 1
        return look_up(_mm256_srli_epi32(load_wide(parts + k), 17),
                       in_both_lanes(_mm_setr_epi16(a, a, a, a, b, b, b, b)));
      };
      return blend_byte_pairs(pairs(0), pairs(1), weights(run.x_parts), weights(run.y_parts));
    };
    const __m256i pixels = _mm256_packus_epi16(four_pixels(0), four_pixels(2));
    if constexpr (Count == 4) {
      store(to, pixels);
    } else {
      const __m256i lanes = look_up(pixels, in_both_lanes(load(kThreeOfFour)));
      const __m256i packed =
          _mm256_permutevar8x32_epi32(lanes, _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 0, 0));
      store(to, _mm256_castsi256_si128(packed));
      _mm_storel_epi64(reinterpret_cast<Lane*>(to + kLane), _mm256_extracti128_si256(packed, 1));
    }
  }
}

// Returns false if a value came out as NaN, which `blend_any_taps` may mend.
template <int Count, class SlotOf>
inline bool blend_floats(Byte* to, SlotOf slot, const LocatedRun<2>& run) {
  __m256 nans = _mm256_setzero_ps();
  const auto bilinear = [&](auto tap, __m256 x, __m256 y) {
    const auto blend = [](__m256 a, __m256 b, __m256 fraction) {
      return _mm256_add_ps(a, _mm256_mul_ps(fraction, _mm256_sub_ps(b, a)));
    };
    const __m256 values = blend(blend(tap(0, 0), tap(0, 1), x), blend(tap(1, 0), tap(1, 1), x), y);
    nans = _mm256_or_ps(nans, _mm256_cmp_ps(values, values, _CMP_UNORD_Q));
    return _mm256_castps_si256(values);
  };
  for (int k = 0; k < kRun; k += 8) {
    const auto fractions = [&](const uint32_t* parts) {
      return _mm256_mul_ps(_mm256_cvtepi32_ps(_mm256_srli_epi32(load_wide(parts + k), 8)),
                           _mm256_set1_ps(0x1p-24f));
    };
    const __m256 x = fractions(run.x_parts), y = fractions(run.y_parts);
    if constexpr (Count == 1) {
      const auto tap = [&](int v, int u) {
        const __m256 a = _mm256_castsi256_ps(four_slots(slot, v, k)),
                     b = _mm256_castsi256_ps(four_slots(slot, v, k + 2));
        return u == 0 ? _mm256_shuffle_ps(a, b, 0x88) : _mm256_shuffle_ps(a, b, 0xdd);
      };
      store(to + 4 * k, bilinear(tap, x, y));
    } else {
      constexpr int kPixel = 4 * Count;
      // Floats fill a cache quickly, so the next output row would wait for its lower taps.
      for (int i = 0; i < 8; i += 4) {
        const Byte *top = slot(0, k + i), *bottom = slot(1, k + i);
        const auto below = reinterpret_cast<std::uintptr_t>(bottom) + (bottom - top);
        _mm_prefetch(reinterpret_cast<const char*>(below), _MM_HINT_T0);
      }
      // Pixel i is in the first lane and i + 4 in the second, as their fractions are.
      const auto two = [&](int i, __m256 across, __m256 down) {
        const auto tap = [&](int v, int u) {
          return _mm256_castsi256_ps(
              load_lanes<2>(slot(v, k + i) + u * kPixel, slot(v, k + i + 4) + u * kPixel));
        };
        return bilinear(tap, across, down);
      };
      const __m256i pixels[] = {two(0, _mm256_permute_ps(x, 0x00), _mm256_permute_ps(y, 0x00)),
                                two(1, _mm256_permute_ps(x, 0x55), _mm256_permute_ps(y, 0x55)),
                                two(2, _mm256_permute_ps(x, 0xaa), _mm256_permute_ps(y, 0xaa)),
                                two(3, _mm256_permute_ps(x, 0xff), _mm256_permute_ps(y, 0xff))};
      // Spare bytes are overwritten by the next pixel, if there is one.
      Byte* const first = to + k * kPixel;
      for (int i = 0; i < 4; ++i) store(first + i * kPixel, _mm256_castsi256_si128(pixels[i]));
      for (int i = 0; i < 3; ++i)
        store(first + (i + 4) * kPixel, _mm256_extracti128_si256(pixels[i], 1));
      const Lane last = _mm256_extracti128_si256(pixels[3], 1);
      k + 8 < kRun ? store(first + 7 * kPixel, last)
                   : void(std::memcpy(first + 7 * kPixel, &last, kPixel));
    }
  }
  return _mm256_movemask_ps(nans) == 0;
}

#endif
#else

// `blend_bytes` with 128-bit vectors, which hold the words of two pixels.
template <int Count, int Step, class SlotOf>
inline void blend_packed_bytes(Byte* to, SlotOf slot, const LocatedRun<2>& run) {
  const auto channels = [](Byte at) {
    Byte picks[kLane];
    for (int i = 0; i < kLane; ++i) picks[i] = i % 2 ? Chunk::kNothing : at + i / 8 * 8 + i % 8 / 2;
    return load(picks);
  };
  const auto words = [](int word) { return repeat_sum(word << 16 | word); };
  const auto blend = [](Lane a, Lane b, Lane weights) {
    return add_words(a, scale_words(subtract_words(b, a), weights));
  };
  for (int k = 0; k < kRun; k += 4, to += 4 * Count) {
    const auto two_pixels = [&](int i) {
      const auto weights = [&](const uint32_t* parts) {  // the top 15 bits of each, four times
        const Lane four =
            both(shift_right<17>(load(reinterpret_cast<const Byte*>(parts + k))), words(0x7fff));
        Byte picks[kLane];
        for (int b = 0; b < kLane; ++b) picks[b] = 4 * (i + b / 8) + b % 2;
        return look_up(four, load(picks));
      };
      const auto row = [&, x = weights(run.x_parts)](int v) {
        std::uint64_t two[2];
        std::memcpy(two, slot(v, k + i), 8);
        std::memcpy(two + 1, slot(v, k + i + 1), 8);
        const Lane taps = load(reinterpret_cast<const Byte*>(two));
        const auto tap = [&](int u) {
          return multiply_words(look_up(taps, channels(u * Step)), words(64));
        };
        return blend(tap(0), tap(1), x);
      };
      return scale_words(blend(row(0), row(1), weights(run.y_parts)), words(512));
    };
    Lane pixels = narrow_words(two_pixels(0), two_pixels(2));
    if constexpr (Count == 3) pixels = look_up(pixels, load(kThreeOfFour));
    std::memcpy(to, &pixels, 4 * Count);
  }
}

#endif

}  // namespace
}  // namespace augpad
