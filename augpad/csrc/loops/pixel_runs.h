// Applies a formula to each pixel of a picture with any strides, a few thousand at a time.
#pragma once

#include "loops/blocks.h"
#include "loops/planes.h"

namespace augpad {
namespace {  // each instruction set needs its own copy

// Hands out a picture's pixels in reading order, as runs of planes that end in a whole block. A run
// is the picture's own memory if that has this form, and otherwise a buffer. Where the runs start
// does not depend on the strides, so neither does a sum over them.
template <int Size>
class PixelRuns {
 public:
  static constexpr Index kLength = 2048 / Size;

  explicit PixelRuns(const Picture& picture) : picture_(picture), width_(picture.width) {
    if (picture.row_stride == width_ * picture.pixel_stride) width_ *= picture.height;
  }

  // The next `count` pixels. Zeros fill up their last block.
  const Byte* read(Index count) {
    if (is_in_place(count)) return advance(count);
    in_pieces(count, [&](Byte* planes, const Byte* pixels, Index length) {
      split<Size>(planes, pitch_, picture_, pixels, length);
    });
    const Index missing = whole_blocks(count) - count;
    for (Index channel = 0; missing > 0 && channel < picture_.channels; ++channel) {
      std::memset(buffer_ + channel * pitch_ + count * Size, 0, missing * Size);
    }
    return buffer_;
  }

  // Where to put the next `count` pixels, before calling `finish`.
  Byte* start(Index count) { return is_in_place(count) ? here() : buffer_; }

  void finish(Index count) {
    if (is_in_place(count)) return void(advance(count));
    in_pieces(count, [&](const Byte* planes, Byte* pixels, Index length) {
      merge<Size>(picture_, pixels, planes, pitch_, length);
    });
  }

  // The bytes from one plane of the current run to the next.
  Index pitch() const { return pitch_; }

 private:
  bool is_in_place(Index count) {
    const bool is = picture_.pixel_stride == Size && count % kBlock == 0 && x_ + count <= width_;
    pitch_ = is ? picture_.channel_stride : kLength * Size;
    return is;
  }

  Byte* here() const {
    return picture_.data + y_ * picture_.row_stride + x_ * picture_.pixel_stride;
  }

  Byte* advance(Index count) {
    Byte* const pixels = here();
    x_ += count;
    if (x_ == width_) x_ = 0, ++y_;
    return pixels;
  }

  template <class Move>
  void in_pieces(Index count, Move move) {
    for (Index done = 0, length; done < count; done += length) {
      length = least(count - done, width_ - x_);
      move(buffer_ + done * Size, advance(length), length);
    }
  }

  const Picture picture_;
  Index width_, x_ = 0, y_ = 0, pitch_ = 0;
  alignas(64) Byte buffer_[3 * kLength * Size];
};

// Calls `body(planes, pitch, bytes)` on each run. `bytes` counts one plane, without the zeros.
template <class F, class Body>
void read_runs(const Picture& src, Body body) {
  PixelRuns<F::kSize> runs(src);
  for (Index left = src.height * src.width, count; left > 0; left -= count) {
    count = least(left, runs.kLength);
    const Byte* const planes = runs.read(count);
    body(planes, runs.pitch(), count * F::kSize);
  }
}

// Calls `body(to, to_pitch, from, from_pitch, bytes)` on each run, with whole blocks.
template <class F, class Body>
void write_runs(const Picture& dst, const Picture& src, Body body) {
  PixelRuns<F::kSize> runs(dst);
  read_runs<F>(src, [&](const Byte* from, Index from_pitch, Index bytes) {
    const Index count = bytes / F::kSize;
    Byte* const to = runs.start(count);
    body(to, runs.pitch(), from, from_pitch, whole_blocks(count) * F::kSize);
    runs.finish(count);
  });
}

// Calls `body(to, from, bytes, channel)` on each plane of each run.
template <class F, class Body>
void map_channels(const Picture& dst, const Picture& src, Body body) {
  write_runs<F>(dst, src,
                [&](Byte* to, Index to_pitch, const Byte* from, Index pitch, Index bytes) {
                  for (Index c = 0; c < src.channels; ++c)
                    body(to + c * to_pitch, from + c * pitch, bytes, c);
                });
}

// The same where all channels are treated alike, so that packed pixels can stay packed.
template <class F, class Body>
void map_values(const Picture& dst, const Picture& src, Body body) {
  const bool packed = is_packed(dst) && is_packed(src);
  map_channels<F>(packed ? as_one_channel(dst) : dst, packed ? as_one_channel(src) : src,
                  [&](Byte* to, const Byte* from, Index bytes, Index) { body(to, from, bytes); });
}

// The two kinds of body for `map_values`: a formula on vectors, and one on single stored values.
template <class F, class Formula>
auto on_vectors(Formula formula) {
  return [formula](Byte* to, const Byte* from, Index bytes) {
    const Formula local = formula;  // which no store can change, so it stays in registers
    for (Index at = 0; at < bytes; at += kBlock * F::kSize) {
      F::store(to + at, each(local, F::load(from + at)));
    }
  };
}

template <class F, class Formula>
auto on_values(Formula formula) {
  return [formula](Byte* to, const Byte* from, Index bytes) {
    const Formula local = formula;
    for (Index at = 0; at < bytes; at += F::kSize) {
      write<typename F::Stored>(to + at, local(read<typename F::Stored>(from + at)));
    }
  };
}

// Calls `formula(red, green, blue)`, which changes its arguments, on vectors of RGB pixels.
template <class F, class Formula>
void map_pixels(const Picture& dst, const Picture& src, Formula formula) {
  write_runs<F>(dst, src,
                [&](Byte* to, Index to_pitch, const Byte* from, Index pitch, Index bytes) {
                  const Formula local = formula;
                  for (Index at = 0; at < bytes; at += kBlock * F::kSize) {
                    auto r = F::load(from + at), g = F::load(from + pitch + at);
                    auto b = F::load(from + 2 * pitch + at);
                    for (int i = 0; i < F::Block::kParts; ++i)
                      local(r.parts[i], g.parts[i], b.parts[i]);
                    F::store(to + at, r);
                    F::store(to + to_pitch + at, g);
                    F::store(to + 2 * to_pitch + at, b);
                  }
                });
}

}  // namespace
}  // namespace augpad
