// Moves pixels between a picture with any strides and planes, which hold one channel each.
#pragma once

#include "basics.h"
#include "loops/lane.h"

namespace augpad {
namespace {  // each instruction set needs its own copy

#if defined(__AVX2__)
using Lanes = __m256i;
inline Lanes load_adjacent(const Byte* from) {
  return _mm256_loadu_si256(reinterpret_cast<const Lanes*>(from));
}
#else
using Lanes = Lane;
inline Lanes load_adjacent(const Byte* from) { return load(from); }
#endif

// The shuffles between three lanes of planes and the `Slots` lanes that hold the same pixels
// packed, with `Slots` values of `Size` bytes each.
template <int Size, int Slots>
struct PackedPicks {
  int offsets[Slots]{};
  Byte to_plane[3][Slots][kLanes * kLane]{}, from_plane[Slots][3][kLanes * kLane]{};

  constexpr PackedPicks() {
    for (int lane = 0; lane < Slots; ++lane) {
      // The last lane starts early, because the last pixel's unused slot may not exist.
      offsets[lane] = lane * kLane - (lane == Slots - 1 ? (Slots - 3) * Size : 0);
      for (int channel = 0; channel < 3; ++channel) {
        for (int i = 0; i < kLanes * kLane; ++i) {
          to_plane[channel][lane][i] = from_plane[lane][channel][i] = Chunk::kNothing;
        }
        for (int i = 0; i < kLanes * kLane; ++i) {
          const int own = i % kLane, packed = (own / Size * Slots + channel) * Size + own % Size;
          if (packed / kLane != lane) continue;
          to_plane[channel][lane][i] = static_cast<Byte>(packed - offsets[lane]);
          from_plane[lane][channel][i - own + packed % kLane] = static_cast<Byte>(own);
        }
      }
    }
  }
};

// In both directions each plane has `bytes`, at least a vector, and the last vector may overlap.
template <int Size, int Slots>
void unpack_rgb(Byte* planes, Index pitch, const Byte* packed, Index bytes) {
  static constexpr PackedPicks<Size, Slots> kPicks;
  for (Index done = 0, last = bytes - kLanes * kLane; done < bytes; done += kLanes * kLane) {
    const Index at = done < last ? done : last;
    Lanes lanes[Slots];
    for (int i = 0; i < Slots; ++i) {
      const Byte* const from = packed + at * Slots + kPicks.offsets[i];
      lanes[i] = load_lanes<kLanes>(from, from + (kLanes - 1) * Slots * kLane);
    }
    for (int channel = 0; channel < 3; ++channel) {
      auto plane = look_up(lanes[0], load_adjacent(kPicks.to_plane[channel][0]));
      for (int i = 1; i < Slots; ++i) {
        plane = either(plane, look_up(lanes[i], load_adjacent(kPicks.to_plane[channel][i])));
      }
      store(planes + channel * pitch + at, plane);
    }
  }
}

template <int Size>
void pack_rgb(Byte* packed, const Byte* planes, Index pitch, Index bytes) {
  static constexpr PackedPicks<Size, 3> kPicks;
  for (Index done = 0, last = bytes - kLanes * kLane; done < bytes; done += kLanes * kLane) {
    const Index at = done < last ? done : last;
    Lanes lanes[3];
    for (int channel = 0; channel < 3; ++channel) {
      lanes[channel] = load_adjacent(planes + channel * pitch + at);
    }
    for (int i = 0; i < 3; ++i) {
      auto pixels = look_up(lanes[0], load_adjacent(kPicks.from_plane[i][0]));
      for (int channel = 1; channel < 3; ++channel) {
        pixels =
            either(pixels, look_up(lanes[channel], load_adjacent(kPicks.from_plane[i][channel])));
      }
      store_lanes(packed + at * 3 + i * kLane, 3 * kLane, pixels);
    }
  }
}

template <int Size>
void copy_values(Byte* to, Index to_stride, const Byte* from, Index from_stride, Index count) {
  if (to_stride == Size && from_stride == Size) return void(std::memcpy(to, from, count * Size));
  const auto copy = [=](Index to_step, Index from_step) {
    for (Index i = 0; i < count; ++i) std::memcpy(to + i * to_step, from + i * from_step, Size);
  };
  // With constant steps, a mirrored view is reversed in vectors.
  to_stride == Size&& from_stride == -Size ? copy(Size, -Size) : copy(to_stride, from_stride);
}

// The same as `unpack_rgb`, for pixels that are any `stride` apart, at least a value. They are
// first collected whole, each with a value to spare.
template <int Size>
void unpack_scattered_rgb(Byte* planes, Index pitch, const Byte* pixels, Index stride,
                          Index count) {
  constexpr Index kPixel = 4 * Size, kMost = 256 / Size;
  alignas(32) Byte collected[kMost * kPixel];
  const Index length = count < kMost ? count : kMost;
  for (Index done = 0; done < count; done += length) {
    const Index at = done + length <= count ? done : count - length;
    const Byte* const first = pixels + at * stride;
    // The spare value lies before the end of the pixel that is last in memory, but for its own.
    const Index last = stride > 0 ? length - 1 : 0, begin = stride > 0 ? 0 : 1;
    std::memcpy(collected + last * kPixel, first + last * stride, 3 * Size);
    for (Index i = begin; i < begin + length - 1; ++i) {
      std::memcpy(collected + i * kPixel, first + i * stride, kPixel);
    }
    unpack_rgb<Size, 4>(planes + at * Size, pitch, collected, length * Size);
  }
}

// Copies `count` pixels of `picture`, from `pixels` on, into planes that lie `pitch` bytes apart.
template <int Size>
void split(Byte* planes, Index pitch, const Picture& picture, const Byte* pixels, Index count) {
  const Index stride = picture.pixel_stride, next = picture.channel_stride, bytes = count * Size;
  if (picture.channels == 3 && bytes >= kLanes * kLane && (next == Size || next == -Size) &&
      (stride >= Size || stride <= -Size)) {
    if (next < 0) planes += 2 * pitch, pitch = -pitch, pixels += 2 * next;  // a view of BGR memory
    if (stride == 3 * Size) return unpack_rgb<Size, 3>(planes, pitch, pixels, bytes);
    if (stride == 4 * Size) return unpack_rgb<Size, 4>(planes, pitch, pixels, bytes);
    return unpack_scattered_rgb<Size>(planes, pitch, pixels, stride, count);
  }
  for (Index channel = 0; channel < picture.channels; ++channel) {
    copy_values<Size>(planes + channel * pitch, Size, pixels + channel * next, stride, count);
  }
}

// The reverse of `split`.
template <int Size>
void merge(const Picture& picture, Byte* pixels, const Byte* planes, Index pitch, Index count) {
  const Index stride = picture.pixel_stride, next = picture.channel_stride, bytes = count * Size;
  if (picture.channels == 3 && bytes >= kLanes * kLane && next == Size && stride == 3 * Size) {
    return pack_rgb<Size>(pixels, planes, pitch, bytes);
  }
  for (Index channel = 0; channel < picture.channels; ++channel) {
    copy_values<Size>(pixels + channel * next, stride, planes + channel * pitch, Size, count);
  }
}

// Whether each row is one stretch of memory that holds pixel after pixel.
inline bool is_packed(const Picture& picture) {
  const Index size = size_of(picture.type);
  return picture.channel_stride == size && picture.pixel_stride == picture.channels * size;
}

// A packed picture as a wider one with a single channel.
inline Picture as_one_channel(Picture picture) {
  picture.width *= picture.channels;
  picture.channels = 1;
  picture.pixel_stride = size_of(picture.type);
  return picture;
}

}  // namespace
}  // namespace augpad
