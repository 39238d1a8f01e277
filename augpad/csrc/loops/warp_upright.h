// Bilinear warps of packed bytes that only scale and shift, written for AVX-512. All rows then have
// the same taps along x, so each source row is blended along x once, by byte permutes.
#pragma once

#include "loops/warp_widest.h"

#if defined(__AVX512F__)

namespace augpad {
namespace {

// Some columns of the destination, in chunks of 32 values.
class UprightStrip {
 public:
  static constexpr Index kChunk = 32, kMostChunks = 64, kMostValues = kChunk * kMostChunks;

  // False if a chunk's taps lie too far apart.
  bool prepare(const Picture& source, const Warp& warp, Index first, Index count) {
    const Position xs(warp.affine.x, 2);
    count_ = count;
    Index column = first / source.channels, channel = first % source.channels;
    for (Index start = 0; start < count; start += kChunk) {
      Chunk& chunk = chunks_[start / kChunk];
      chunk = Chunk{};
      Index offsets[2 * kChunk], low = kMaxOffset, high = -1;
      for (Index i = 0; i < kChunk && start + i < count; ++i) {
        const Index x = xs(0, column);
        chunk.weights[i] = static_cast<Bits16>(static_cast<uint32_t>(x) >> 17);
        for (Index tap = 2 * i; tap < 2 * i + 2; ++tap) {
          const Index index = source_index((x >> 32) + tap % 2, source.width, warp.mode);
          chunk.fills[tap] = warp.fill[channel];
          if (index < 0) continue;
          chunk.are_inside |= 1ull << tap;
          offsets[tap] = index * source.pixel_stride + channel;
          low = offsets[tap] < low ? offsets[tap] : low;
          high = offsets[tap] > high ? offsets[tap] : high;
        }
        if (++channel == source.channels) channel = 0, ++column;
      }
      if (high < 0) continue;
      if (high - low >= 128) return false;
      chunk.start = low;
      chunk.reads[0] = first_bits(high + 1 - low), chunk.reads[1] = first_bits(high + 1 - low - 64);
      for (Index tap = 0; tap < 2 * kChunk; ++tap) {
        if (chunk.are_inside >> tap & 1) chunk.picks[tap] = static_cast<Byte>(offsets[tap] - low);
      }
    }
    held_[0] = held_[1] = kNoRow;
    return true;
  }

  // `above` and `below` are rows of the source, or -1 for the fill.
  void write(Byte* to, const Picture& source, Index above, Index below, uint32_t part) {
    const int upper = held_[0] == above ? 0 : held_[1] == above ? 1 : held_[0] == below;
    const __m512i *const top = blended(source, above, upper), *const bottom =
                                                                  blended(source, below, 1 - upper);
    const __m512i y = _mm512_set1_epi16(static_cast<short>(part >> 17));
    for (Index i = 0; i * kChunk < count_; ++i) {
      const __m512i rise = _mm512_mulhrs_epi16(_mm512_sub_epi16(bottom[i], top[i]), y);
      const __m512i values =
          _mm512_mulhrs_epi16(_mm512_add_epi16(top[i], rise), _mm512_set1_epi16(512));
      _mm256_mask_storeu_epi8(to + i * kChunk,
                              static_cast<__mmask32>(first_bits(count_ - i * kChunk)),
                              _mm512_maskz_cvtepi16_epi8(~0u, values));
    }
  }

 private:
  static constexpr Index kNoRow = -2, kMaxOffset = Index{1} << 62;

  struct Chunk {
    alignas(64) Byte picks[2 * kChunk], fills[2 * kChunk];  // for each value, its two taps
    Bits16 weights[kChunk];
    Index start;                     // of the bytes that it reads in a row
    __mmask64 reads[2], are_inside;  // which of 128 bytes from there, and which taps take no fill
  };

  static __mmask64 first_bits(Index count) {
    return count >= 64 ? ~0ull : count > 0 ? (1ull << count) - 1 : 0;
  }

  const __m512i* blended(const Picture& source, Index row, int slot) {
    if (held_[slot] == row) return rows_[slot];
    held_[slot] = row;
    const Byte* const from = source.data + (row < 0 ? 0 : row) * source.row_stride;
    const __mmask64 is_read = row < 0 ? 0 : ~0ull;
    for (Index i = 0; i * kChunk < count_; ++i) {
      const Chunk& chunk = chunks_[i];
      const Byte* const bytes = from + chunk.start;
      const __m512i taps = _mm512_permutex2var_epi8(
          _mm512_maskz_loadu_epi8(chunk.reads[0], bytes), _mm512_load_si512(chunk.picks),
          _mm512_maskz_loadu_epi8(chunk.reads[1], chunk.reads[1] ? bytes + 64 : bytes));
      const __m512i pairs =
          _mm512_mask_blend_epi8(chunk.are_inside & is_read, _mm512_load_si512(chunk.fills), taps);
      const __m512i left = _mm512_maddubs_epi16(pairs, _mm512_set1_epi16(0x0040));  // by 64 and 0
      const __m512i rise = _mm512_maddubs_epi16(pairs, _mm512_set1_epi16(0x40c0));  // by -64 and 64
      rows_[slot][i] =
          _mm512_add_epi16(left, _mm512_mulhrs_epi16(rise, _mm512_load_si512(chunk.weights)));
    }
    return rows_[slot];
  }

  Chunk chunks_[kMostChunks];
  __m512i rows_[2][kMostChunks];
  Index held_[2], count_;
};

// False if the warp is of another kind. Then it may have written some of the rows.
AUGPAD_APART bool warp_upright(const Picture& source, const Picture& destination, const Warp& warp,
                               Index first, Index last) {
  constexpr Index kLeastRows = 48;  // for fewer, finding the taps takes longer than it saves
  const Position xs(warp.affine.x, 2), ys(warp.affine.y, 2);
  const bool is_packed =
      destination.pixel_stride == source.channels &&
      (source.channels == 1 || (source.channel_stride == 1 && destination.channel_stride == 1));
  if (warp.taps != 2 || source.type != Scalar::uint8 || xs.per_row != 0 || ys.per_column != 0 ||
      !is_packed || source.pixel_stride < 0 || last - first < kLeastRows) {
    return false;
  }
  UprightStrip strip;
  const Index values = destination.width * source.channels;
  for (Index start = 0; start < values; start += UprightStrip::kMostValues) {
    const Index left = values - start, most = UprightStrip::kMostValues;
    if (!strip.prepare(source, warp, start, left < most ? left : most)) return false;
    for (Index row = first; row < last; ++row) {
      const Index y = ys(row, 0);
      strip.write(destination.data + row * destination.row_stride + start, source,
                  source_index(y >> 32, source.height, warp.mode),
                  source_index((y >> 32) + 1, source.height, warp.mode), static_cast<uint32_t>(y));
    }
  }
  return true;
}

}  // namespace
}  // namespace augpad

#endif
