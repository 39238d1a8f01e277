// The blends of warp_wide.h, written for AVX-512. `slot(v, k)` is the address of row v of pixel k's
// taps. Masked broadcasts collect those in half the time that a gather instruction takes.
#pragma once

#include <utility>

#include "loops/lane.h"
#include "loops/warp_runs.h"

#if defined(__AVX512F__)

namespace augpad {
namespace {

// A vector of items, of which the one at each place is a function of that place.
template <class Item>
struct Pattern {
  Item items[64 / sizeof(Item)]{};

  template <class Function>
  constexpr Pattern(Function function) {
    for (int i = 0; i < static_cast<int>(64 / sizeof(Item)); ++i)
      items[i] = static_cast<Item>(function(i));
  }
  operator __m512i() const { return _mm512_loadu_si512(items); }
};

// Eight bytes of each of the pixels from k on.
template <class SlotOf, int... Later>
inline __m512i eight_slots(SlotOf slot, int v, int k, std::integer_sequence<int, Later...>) {
  const auto one = [&](int i) {
    return _mm512_set1_epi64(read_element<long long>(slot(v, k + i)));
  };
  __m512i all = one(0);
  ((all = _mm512_mask_blend_epi64(2 << Later, all, one(1 + Later))), ...);
  return all;
}

template <class SlotOf>
inline __m512i eight_slots(SlotOf slot, int v, int k) {
  return eight_slots(slot, v, k, std::make_integer_sequence<int, 7>{});
}

template <int Count, int Step, class SlotOf>
inline void blend_packed_bytes(Byte* to, SlotOf slot, const LocatedRun<2>& run) {
  // Each pixel has four words, one for each channel, which start as its pair of taps.
  static constexpr Pattern<Byte> kPairs(
      [](int i) { return i / 8 % 2 * 8 + i % 8 / 2 + i % 2 * Step; });
  static constexpr Pattern<Bits16> kFirstWeights([](int i) { return i / 4 * 2; });
  static constexpr Pattern<Bits16> kLastWeights([](int i) { return i / 4 * 2 + 16; });
  static constexpr Pattern<Byte> kPacked([](int i) { return i / Count * 8 + i % Count * 2; });
  for (int k = 0; k < kRun; k += 16) {
    const __m512i xs = _mm512_srli_epi32(_mm512_loadu_si512(run.x_parts + k), 17);
    const __m512i ys = _mm512_srli_epi32(_mm512_loadu_si512(run.y_parts + k), 17);
    const auto eight = [&](int first, __m512i spread) {
      const __m512i x = _mm512_permutexvar_epi16(spread, xs),
                    y = _mm512_permutexvar_epi16(spread, ys);
      const auto row = [&](int v) {
        const __m512i pairs = _mm512_shuffle_epi8(eight_slots(slot, v, first), kPairs);
        const __m512i left = _mm512_maddubs_epi16(pairs, _mm512_set1_epi16(0x0040));  // by 64 and 0
        const __m512i rise =
            _mm512_maddubs_epi16(pairs, _mm512_set1_epi16(0x40c0));  // by -64 and 64
        return _mm512_add_epi16(left, _mm512_mulhrs_epi16(rise, x));
      };
      const __m512i above = row(0), rise = _mm512_sub_epi16(row(1), above);
      return _mm512_mulhrs_epi16(_mm512_add_epi16(above, _mm512_mulhrs_epi16(rise, y)),
                                 _mm512_set1_epi16(512));
    };
    const __m512i pixels =
        _mm512_permutex2var_epi8(eight(k, kFirstWeights), kPacked, eight(k + 8, kLastWeights));
    _mm512_mask_storeu_epi8(to + k * Count, ~0ull >> (64 - 16 * Count), pixels);
  }
}

inline __m512 fractions_at(const uint32_t* parts) {
  return _mm512_mul_ps(_mm512_cvtepi32_ps(_mm512_srli_epi32(_mm512_loadu_si512(parts), 8)),
                       _mm512_set1_ps(0x1p-24f));
}

inline __m512 blend(__m512 a, __m512 b, __m512 fraction) {
  return _mm512_add_ps(a, _mm512_mul_ps(fraction, _mm512_sub_ps(b, a)));
}

// Along row v, for as many pixels from k on as a vector holds of `Count` channels.
template <int Count, class SlotOf>
inline __m512 blend_row(SlotOf slot, int v, int k, __m512 x) {
  constexpr int kSlot = Count == 1 ? 2 : 8,
                kPixels = 16 / kSlot;  // floats in a slot; slots in a vector
  static constexpr Pattern<int32_t> kLefts([](int i) { return i / Count * kSlot + i % Count; });
  static constexpr Pattern<int32_t> kRights(
      [](int i) { return i / Count * kSlot + i % Count + Count; });
  const auto slots = [&](int first) {
    if constexpr (Count == 1) {
      return _mm512_castsi512_ps(eight_slots(slot, v, first));
    } else {
      const auto one = [&](int i) {
        return _mm256_loadu_ps(reinterpret_cast<const float*>(slot(v, first + i)));
      };
      return _mm512_insertf32x8(_mm512_castps256_ps512(one(0)), one(1), 1);
    }
  };
  const __m512 a = slots(k), b = slots(k + kPixels);
  return blend(_mm512_permutex2var_ps(a, kLefts, b), _mm512_permutex2var_ps(a, kRights, b), x);
}

// Returns false if a value came out as NaN, which `blend_any_taps` may mend.
template <int Count, class SlotOf>
inline bool blend_floats(Byte* to, SlotOf slot, const LocatedRun<2>& run) {
  constexpr int kPixels = Count == 1 ? 16 : 4;
  constexpr __mmask16 kMade = (1 << kPixels * Count) - 1;
  static constexpr Pattern<int32_t> kSpread([](int i) { return i / Count; });
  __mmask16 numbers = kMade;
  for (int k = 0; k < kRun; k += 16) {
    const __m512 xs = fractions_at(run.x_parts + k), ys = fractions_at(run.y_parts + k);
    for (int i = 0; i < 16; i += kPixels) {
      const __m512i spread = _mm512_add_epi32(kSpread, _mm512_set1_epi32(i));
      const __m512 x = Count == 1 ? xs : _mm512_permutexvar_ps(spread, xs),
                   y = Count == 1 ? ys : _mm512_permutexvar_ps(spread, ys);
      // Floats fill a cache quickly, so the next output row would wait for its lower taps.
      if (Count > 1) prefetch_at(slot(1, k + i), slot(1, k + i) - slot(0, k + i));
      const __m512 values =
          blend(blend_row<Count>(slot, 0, k + i, x), blend_row<Count>(slot, 1, k + i, x), y);
      numbers = _mm512_mask_cmp_ps_mask(numbers, values, values, _CMP_ORD_Q);
      _mm512_mask_storeu_ps(to + 4 * Count * (k + i), kMade, values);
    }
  }
  return numbers == kMade;
}

// The same for one channel of a run of voxels. Those that have no offset take the fill.
inline bool blend_float_voxels(Byte* to, const Volume& from, float fill, const int32_t* given,
                               const uint32_t (&parts)[3][kRun]) {
  alignas(64) int32_t offsets[kRun];
  __mmask16 are_inside[kRun / 16];
  for (int k = 0; k < kRun; k += 16) {
    const __m512i own = _mm512_loadu_si512(given + k);
    are_inside[k / 16] = _mm512_cmpgt_epi32_mask(own, _mm512_set1_epi32(kAtEdge));
    _mm512_store_si512(offsets + k, _mm512_maskz_mov_epi32(are_inside[k / 16], own));
  }
  const Byte* const rows[] = {from.data, from.data + from.row_stride, from.data + from.slice_stride,
                              from.data + from.slice_stride + from.row_stride};
  const auto slot = [&](int v, int k) {
    return rows[v] + const_cast<const volatile int32_t*>(offsets)[k];
  };
  __mmask16 numbers = 0xffff;
  for (int k = 0; k < kRun; k += 16) {
    const __m512 x = fractions_at(parts[0] + k), y = fractions_at(parts[1] + k);
    const auto slice = [&](int v) {
      return blend(blend_row<1>(slot, v, k, x), blend_row<1>(slot, v + 1, k, x), y);
    };
    const __m512 values = _mm512_mask_mov_ps(_mm512_set1_ps(fill), are_inside[k / 16],
                                             blend(slice(0), slice(2), fractions_at(parts[2] + k)));
    numbers = _mm512_mask_cmp_ps_mask(numbers, values, values, _CMP_ORD_Q);
    _mm512_storeu_ps(to + 4 * k, values);
  }
  return numbers == 0xffff;
}

}  // namespace
}  // namespace augpad

#endif
