// Bilinear warps of packed bytes that only scale and shift, written for AVX2. All rows then have
// the same taps along x, so each source row is blended along x once, by shuffles.
#pragma once

#include "loops/warp_wide.h"

#if defined(__AVX2__)

namespace augpad {
namespace {

// Some columns of the destination, in chunks of 16 values. Each half of a chunk finds its taps in a
// window of two lanes of a source row.
class UprightStrip {
 public:
  static constexpr Index kChunk = 16, kMostChunks = 128, kMostValues = kChunk * kMostChunks;
  static constexpr Index kWindow = 2 * kLane;

  // False if the taps lie too far apart. A source row must have the bytes of a window.
  bool prepare(const Picture& source, const Warp& warp, Index first, Index count) {
    const Position xs(warp.affine.x, 2);
    const Index last_window = source.width * source.channels - kWindow;
    count_ = count, held_[0] = held_[1] = kNoRow;
    Index column = first / source.channels, channel = first % source.channels;
    for (Index half = 0; half < (count + kChunk - 1) / kChunk * 2; ++half) {
      Chunk& chunk = chunks_[half / 2];
      const Index lane = half % 2;
      Index offsets[kLane], start = last_window;  // an offset of -1 takes the fill
      for (Index tap = 0; tap < kLane; tap += 2) {
        const bool is_used = half * kLane + tap < 2 * count;
        const Index x = is_used ? xs(0, column) : 0, value = (lane * kLane + tap) / 2;
        chunk.weights[value] = static_cast<Bits16>(static_cast<uint32_t>(x) >> 17);
        fill_row_[half / 2][value] = static_cast<Bits16>(warp.fill[channel] << 6);
        for (Index side = 0; side < 2; ++side) {
          const Index index =
              is_used ? source_index((x >> 32) + side, source.width, warp.mode) : -1;
          const Index offset = offsets[tap + side] =
              index < 0 ? -1 : index * source.channels + channel;
          chunk.fills[lane * kLane + tap + side] = index < 0 ? warp.fill[channel] : 0;
          if (offset >= 0 && offset < start) start = offset;
        }
        if (++channel == source.channels) channel = 0, ++column;
      }
      chunk.starts[lane] = start;
      for (Index tap = 0; tap < kLane; ++tap) {
        if (offsets[tap] >= start + kWindow) return false;
        for (Index part = 0; part < 2; ++part) {
          const Index pick = offsets[tap] - start - part * kLane;
          chunk.picks[part][lane * kLane + tap] = pick >= 0 && pick < kLane ? pick : kNothing;
        }
      }
    }
    return true;
  }

  // `above` and `below` are rows of the source, or -1 for the fill.
  void write(Byte* to, const Picture& source, Index above, Index below, uint32_t part) {
    const int upper = held_[0] == above ? 0 : held_[1] == above ? 1 : held_[0] == below;
    const Row& top = blended(source, above, upper);
    const Row& bottom = blended(source, below, 1 - upper);
    const __m256i y = _mm256_set1_epi16(static_cast<short>(part >> 17));
    const auto bytes_of = [&](Index chunk) {
      const __m256i values = blend_along_y(load_wide(top[chunk]), load_wide(bottom[chunk]), y);
      return _mm_packus_epi16(_mm256_castsi256_si128(values), _mm256_extracti128_si256(values, 1));
    };
    const Index whole = count_ / kChunk, left = count_ % kChunk;
    for (Index chunk = 0; chunk < whole; ++chunk) store(to + chunk * kChunk, bytes_of(chunk));
    if (left == 0) return;
    const Lane rest = bytes_of(whole);
    std::memcpy(to + whole * kChunk, &rest, left);
  }

 private:
  static constexpr Index kNoRow = -2, kNothing = 0x80;
  using Row = Bits16[kMostChunks][kChunk];  // blended along x, in 64ths of a level

  struct Chunk {
    // Each value has two taps, which are picked from either lane of the window, or are the fill.
    alignas(32) Byte picks[2][2 * kChunk], fills[2 * kChunk];
    Bits16 weights[kChunk];
    Index starts[2];  // of each half's window
  };

  const Row& blended(const Picture& source, Index row, int slot) {
    if (row < 0) return fill_row_;
    if (held_[slot] == row) return rows_[slot];
    held_[slot] = row;
    const Byte* const from = source.data + row * source.row_stride;
    for (Index i = 0, chunks = (count_ + kChunk - 1) / kChunk; i < chunks; ++i) {
      const Chunk& chunk = chunks_[i];
      const Byte *const low = from + chunk.starts[0], *const high = from + chunk.starts[1];
      __m256i pairs = load_wide(chunk.fills);
      for (Index part = 0; part < 2; ++part) {
        const __m256i window = load_lanes<2>(low + part * kLane, high + part * kLane);
        pairs = either(pairs, look_up(window, load_wide(chunk.picks[part])));
      }
      _mm256_store_si256(reinterpret_cast<__m256i*>(rows_[slot][i]),
                         blend_along_x(pairs, load_wide(chunk.weights)));
    }
    return rows_[slot];
  }

  Chunk chunks_[kMostChunks];
  alignas(32) Row rows_[2], fill_row_;
  Index held_[2], count_;
};

// False if the warp is of another kind. Then it may have written some of the rows.
AUGPAD_APART bool warp_upright(const Picture& source, const Picture& destination, const Warp& warp,
                               Index first, Index last) {
  constexpr Index kLeastRows = 48;  // for fewer, finding the taps takes longer than it saves
  const Position xs(warp.affine.x, 2), ys(warp.affine.y, 2);
  const auto is_packed = [](const Picture& picture) {
    return picture.pixel_stride == picture.channels &&
           (picture.channels == 1 || picture.channel_stride == 1);
  };
  if (warp.taps != 2 || source.type != Scalar::uint8 || xs.per_row != 0 || ys.per_column != 0 ||
      !is_packed(source) || !is_packed(destination) || last - first < kLeastRows ||
      source.width * source.channels < UprightStrip::kWindow) {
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
