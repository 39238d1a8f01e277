// Warps of planes of bytes by shuffles, written for AVX2. Unless the image shrinks much, a tile of
// output pixels reads a window of the source that is one lane wide and a few rows high.
#pragma once

#include "loops/planes.h"
#include "loops/warp_wide.h"

#if defined(__AVX2__)

namespace augpad {
namespace {

constexpr int kTileWidth = 8, kTileHeight = 4;

// One source axis, as a tile sees it.
class TileAxis {
 public:
  TileAxis(const Line<double>& coordinate, int taps) : position(coordinate, taps) {
    const Index across = position.per_column * (kTileWidth - 1);
    const Index down = position.per_row * (kTileHeight - 1);
    lowest_ = (across < 0 ? across : 0) + (down < 0 ? down : 0);
    span = whole(across + down - 2 * lowest_ + 0xffffffff) + taps;
    alignas(32) std::int8_t wholes[32];
    for (int i = 0; i < 32; ++i) {
      const Index step =
          position.per_column * (i % kTileWidth) + position.per_row * (i / kTileWidth) - lowest_;
      wholes[i] = static_cast<std::int8_t>(whole(step));
      rooms_[i / 4 % 4][i / 16 * 4 + i % 4] = signed_part(~step);  // the order that packing undoes
    }
    wholes_ = load_wide(wholes);
  }

  // Sets `start` to where a window of `length` inside the source starts, and gives the place of
  // each pixel from there. A pixel that is outside the window is outside the source.
  __m256i places(Index row, Index column, int length, int extent, int& start) const {
    const Index at = position(row, column) + lowest_;
    start = clamped(whole(at), 0, extent - length);
    const __m256i part = _mm256_set1_epi32(signed_part(at));
    const auto carry = [&](int i) { return _mm256_cmpgt_epi32(part, load_wide(rooms_[i])); };
    const __m256i carries = _mm256_packs_epi16(_mm256_packs_epi32(carry(0), carry(1)),
                                               _mm256_packs_epi32(carry(2), carry(3)));
    const auto shift = static_cast<char>(clamped(whole(at) - start, -64, 64));
    return _mm256_sub_epi8(_mm256_add_epi8(wholes_, _mm256_set1_epi8(shift)), carries);
  }

  // The weights of the pixels in the first or second half of each lane.
  __m256i weights(Index row, Index column, int half) const {
    // A room is the complement of a step's fraction, moved as `signed_part` moves it.
    const __m256i part = _mm256_set1_epi32(signed_part(position(row, column) + lowest_ - 1));
    const auto eight = [&](int i) {
      return _mm256_srli_epi32(_mm256_sub_epi32(part, load_wide(rooms_[i])), 17);
    };
    return _mm256_packs_epi32(eight(2 * half), eight(2 * half + 1));
  }

  Position position;
  int span;  // the most pixels that a tile can reach over

 private:
  __m256i wholes_;
  alignas(32) int32_t rooms_[4][8];
  Index lowest_;
};

// Has its top bit set where a place is not in a lane.
inline __m256i beside_lane(__m256i places) {
  return _mm256_adds_epu8(places, _mm256_set1_epi8(128 - kLane));
}

// Bilinear on one plane of a tile, from the places and fractions of its pixels.
inline __m256i blend_tile(const Byte* window, Index row_stride, int rows, __m256i across,
                          __m256i down, __m256i fill, const __m256i* xs, const __m256i* ys) {
  const __m256i one = _mm256_set1_epi8(1);
  const __m256i picks[2] = {across, _mm256_add_epi8(across, one)};
  __m256i taps[2][2] = {{fill, fill}, {fill, fill}};
  __m256i this_row = _mm256_setzero_si256(),
          wanted[2] = {_mm256_cmpeq_epi8(down, _mm256_set1_epi8(-1))};
  for (int r = 0; r < rows; ++r, window += row_stride) {
    wanted[1] = wanted[0];
    wanted[0] = _mm256_cmpeq_epi8(down, this_row);
    const __m256i bytes = in_both_lanes(load(window));
    for (int u = 0; u < 2; ++u) {
      for (int v = 0; v < 2; ++v)
        taps[v][u] = _mm256_blendv_epi8(taps[v][u], look_up(bytes, picks[u]), wanted[v]);
    }
    this_row = _mm256_add_epi8(this_row, one);
  }
  for (int u = 0; u < 2; ++u) {
    for (int v = 0; v < 2; ++v)
      taps[v][u] = _mm256_blendv_epi8(taps[v][u], fill, beside_lane(picks[u]));
  }
  return _mm256_packus_epi16(
      blend_byte_pairs(_mm256_unpacklo_epi8(taps[0][0], taps[0][1]),
                       _mm256_unpacklo_epi8(taps[1][0], taps[1][1]), xs[0], ys[0]),
      blend_byte_pairs(_mm256_unpackhi_epi8(taps[0][0], taps[0][1]),
                       _mm256_unpackhi_epi8(taps[1][0], taps[1][1]), xs[1], ys[1]));
}

template <int Taps, int Planes>
AUGPAD_STAGE void warp_tiles(const Picture from, const Picture to, const Byte* fill,
                             const TileAxis xs, const TileAxis ys, Index first, Index last) {
  __m256i fills[Planes];
  for (int c = 0; c < Planes; ++c) fills[c] = _mm256_set1_epi8(static_cast<char>(fill[c]));
  // The last tiles overlap those before.
  for (Index top = first; top < last; top += kTileHeight) {
    const Index row = top + kTileHeight <= last ? top : last - kTileHeight;
    for (Index left = 0; left < to.width; left += kTileWidth) {
      const Index column = left + kTileWidth <= to.width ? left : to.width - kTileWidth;
      int x, y;
      const __m256i across = xs.places(row, column, kLane, static_cast<int>(from.width), x);
      __m256i down = ys.places(row, column, ys.span, static_cast<int>(from.height), y);
      const Byte* window = from.data + y * from.row_stride + x;
      __m256i tiles[Planes];
      if constexpr (Taps == 2) {
        const __m256i x_weights[2] = {xs.weights(row, column, 0), xs.weights(row, column, 1)};
        const __m256i y_weights[2] = {ys.weights(row, column, 0), ys.weights(row, column, 1)};
        for (int c = 0; c < Planes; ++c) {
          tiles[c] = blend_tile(window + c * from.channel_stride, from.row_stride, ys.span, across,
                                down, fills[c], x_weights, y_weights);
        }
      } else {
        down = either(down, both(beside_lane(across), _mm256_set1_epi8(-128)));
        for (int c = 0; c < Planes; ++c) tiles[c] = fills[c];
        __m256i this_row = _mm256_setzero_si256();
        for (int r = 0; r < ys.span; ++r, window += from.row_stride) {
          const __m256i wanted = _mm256_cmpeq_epi8(down, this_row);
          for (int c = 0; c < Planes; ++c) {
            const __m256i bytes = in_both_lanes(load(window + c * from.channel_stride));
            tiles[c] = _mm256_blendv_epi8(tiles[c], look_up(bytes, across), wanted);
          }
          this_row = _mm256_add_epi8(this_row, _mm256_set1_epi8(1));
        }
      }
      for (int c = 0; c < Planes; ++c) {
        Byte* const corner = to.data + row * to.row_stride + column + c * to.channel_stride;
        for (int half = 0; half < 2; ++half) {
          const Lane rows =
              half ? _mm256_extracti128_si256(tiles[c], 1) : _mm256_castsi256_si128(tiles[c]);
          Byte* const at = corner + 2 * half * to.row_stride;
          _mm_storel_epi64(reinterpret_cast<Lane*>(at), rows);
          _mm_storeh_pi(reinterpret_cast<__m64*>(at + to.row_stride), _mm_castsi128_ps(rows));
        }
      }
    }
  }
}

// Calls `body(pixels, index of the first, count)` for each stretch of evenly spaced pixels.
template <class Body>
void for_each_stretch(const Picture& picture, Body body) {
  const bool is_one = picture.row_stride == picture.width * picture.pixel_stride;
  const Index count = is_one ? picture.height * picture.width : picture.width;
  for (Index row = 0; row < (is_one ? 1 : picture.height); ++row) {
    body(picture.data + row * picture.row_stride, row * count, count);
  }
}

// Returns false if this is no warp for tiles.
bool warp_byte_tiles(const Picture& source, const Picture& destination, const Warp& warp,
                     Index first, Index last) {
  // A small RGB picture is mostly border, where tiles are so much faster that making planes pays.
  constexpr Index kSmall = 64 * 64;
  const auto has_planes = [&](const Picture& picture) {
    return picture.pixel_stride == 1 ||
           (picture.channels == 3 && picture.height * picture.width <= kSmall &&
            last - first == destination.height);
  };
  const bool is_bytes =
      warp.taps == 1 ? warp.item_size == 1 : warp.taps == 2 && source.type == Scalar::uint8;
  if (!is_bytes || warp.mode != Mode::constant || !has_planes(source) || !has_planes(destination) ||
      source.width < kLane || destination.width < kTileWidth || last - first < kTileHeight) {
    return false;
  }
  const TileAxis xs(warp.affine.x, warp.taps), ys(warp.affine.y, warp.taps);
  if (xs.span > kLane || ys.span > kLane || ys.span > source.height) return false;

  alignas(32) Byte planes[2][3 * kSmall];
  const auto as_planes = [](const Picture& picture, Byte* memory) {
    const Index height = picture.height, width = picture.width;
    return picture.pixel_stride == 1
               ? picture
               : Picture{memory, picture.type, height, width, 3, width, 1, height * width};
  };
  const Picture from = as_planes(source, planes[0]), to = as_planes(destination, planes[1]);
  if (source.pixel_stride != 1) {
    for_each_stretch(source, [&](const Byte* pixels, Index at, Index count) {
      split<1>(from.data + at, from.channel_stride, source, pixels, count);
    });
  }
  for (Index c = 0; c < from.channels;) {
    const int count = from.channels - c >= 3 ? 3 : 1;
    Picture some = from, made = to;
    some.data += c * from.channel_stride;
    made.data += c * to.channel_stride;
    const auto loop = warp.taps == 1 ? (count == 3 ? warp_tiles<1, 3> : warp_tiles<1, 1>)
                                     : (count == 3 ? warp_tiles<2, 3> : warp_tiles<2, 1>);
    loop(some, made, warp.fill + c, xs, ys, first, last);
    c += count;
  }
  if (destination.pixel_stride != 1) {
    for_each_stretch(destination, [&](Byte* pixels, Index at, Index count) {
      merge<1>(destination, pixels, to.data + at, to.channel_stride, count);
    });
  }
  return true;
}

}  // namespace
}  // namespace augpad

#endif
