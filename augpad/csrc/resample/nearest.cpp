// Resizing by the nearest pixel, which only moves bytes.
#include <algorithm>
#include <cstring>
#include <vector>

#include "resample/resample.h"
#include "resample/scratch.h"

namespace augpad::resampling {
namespace {

constexpr Index kManyRows = 64;  // over which preparing shuffles pays

// `Bytes` is the size of an item, or 0 for any.
template <Index Bytes>
void take_row(Byte* dst, Index stride, const Byte* src, const Index* offsets, Index count,
              Index bytes) {
  for (Index x = 0; x < count; ++x) {
    std::memcpy(dst + x * stride, src + offsets[x], Bytes ? Bytes : bytes);
  }
}

auto row_taker(Index bytes) {
  switch (bytes) {
    case 1:
      return take_row<1>;
    case 2:
      return take_row<2>;
    case 3:
      return take_row<3>;
    case 4:
      return take_row<4>;
    case 8:
      return take_row<8>;
    case 12:
      return take_row<12>;
    default:
      return take_row<0>;
  }
}

// The shuffles that make a dense row, in pairs of lanes. None if a lane reads too far apart.
std::vector<Chunk> shuffles_for(const Index* offsets, Index count, Index bytes) {
  const Index length = count * bytes;
  const Index least = std::min(offsets[0], offsets[count - 1]),
              end = std::max(offsets[0], offsets[count - 1]) + bytes;
  if (length < 2 * kLane || end - least < kLane) return {};
  std::vector<Chunk> chunks;
  int windows = 1;
  for (Index pair = 0; pair < length; pair += 2 * kLane) {
    const Index start = std::min(pair, length - 2 * kLane);  // the last overlaps the one before
    for (const Index at : {start, start + kLane}) {
      Chunk& chunk = chunks.emplace_back();
      std::memset(chunk.picks, Chunk::kNothing, sizeof chunk.picks);
      const Index first = std::min(offsets[at / bytes], offsets[(at + kLane - 1) / bytes]);
      for (int i = 0; i < Chunk::kMaxWindows; ++i)
        chunk.offsets[i] = std::min(first + i * kLane, end - kLane);
      chunk.at = at;
      for (Index i = 0, item = at / bytes, byte = at % bytes; i < kLane; ++i) {
        const Index place = offsets[item] + byte, window = (place - first) / kLane;
        if (window >= Chunk::kMaxWindows) return {};
        chunk.picks[window][i] = static_cast<Byte>(place - chunk.offsets[window]);
        windows = std::max(windows, static_cast<int>(window) + 1);
        if (++byte == bytes) byte = 0, ++item;
      }
    }
  }
  for (Chunk& chunk : chunks) chunk.windows = windows;
  return chunks;
}

// For each output, where its pixel lies along an axis of `extent` pixels, in bytes.
const Index* offsets_of(const AxisScaling& axis, NearestRule rule, Index outputs, Index extent,
                        Index stride, Scratch& scratch) {
  check_scaling(axis, extent, outputs, Filter::box, false);
  Index* const offsets = scratch.take<Index>(outputs);
  const float ratio = static_cast<float>(axis.length) / static_cast<float>(axis.resized);
  const float half = rule == NearestRule::torch_exact ? 0.5f : 0.0f;
  const double pace = static_cast<double>(axis.length) / static_cast<double>(axis.resized);
  double walked = pace / 2;
  for (Index k = 0, paces = 0; k < outputs; ++k) {
    const Index output = axis.step > 0 ? k : outputs - 1 - k, i = axis.start + axis.step * output;
    for (; rule == NearestRule::pillow && paces < i; ++paces) walked += pace;
    const Index index = rule == NearestRule::centre ? nearest_index(axis, output) - axis.first
                        : rule == NearestRule::pillow
                            ? static_cast<Index>(walked)
                            : static_cast<Index>((static_cast<float>(i) + half) * ratio);
    const Index place = axis.first + std::min(index, axis.length - 1);
    offsets[output] = std::clamp<Index>(place, 0, extent - 1) * stride;
  }
  return offsets;
}

}  // namespace

void take_nearest(const AxisScaling& rows, const AxisScaling& columns, NearestRule rule,
                  Index itemsize, const Picture& src, const Picture& dst) {
  if (dst.height == 0 || dst.width == 0 || dst.channels == 0) return;
  Scratch scratch;
  const Index* const starts =
      offsets_of(rows, rule, dst.height, src.height, src.row_stride, scratch);
  const Index* const offsets =
      offsets_of(columns, rule, dst.width, src.width, src.pixel_stride, scratch);
  const bool by_pixels = src.channel_stride == itemsize && dst.channel_stride == itemsize;
  const Index planes = by_pixels ? 1 : dst.channels;
  const Index bytes = by_pixels ? dst.channels * itemsize : itemsize;
  const auto take = row_taker(bytes);
  const bool may_shuffle =
      dst.pixel_stride == bytes && bytes <= 4 && planes * dst.height >= kManyRows;
  const std::vector<Chunk> chunks =
      may_shuffle ? shuffles_for(offsets, dst.width, bytes) : std::vector<Chunk>();
  for (Index plane = 0; plane < planes; ++plane) {
    for (Index y = 0; y < dst.height; ++y) {
      Byte* const to = dst.data + plane * dst.channel_stride + y * dst.row_stride;
      const Byte* const from = src.data + plane * src.channel_stride + starts[y];
      if (y > 0 && starts[y] == starts[y - 1] && dst.pixel_stride == bytes) {
        std::memcpy(to, to - dst.row_stride, dst.width * bytes);
      } else if (chunks.empty()) {
        take(to, dst.pixel_stride, from, offsets, dst.width, bytes);
      } else {
        loops.shuffle(chunks.data(), chunks.size(), to, from, nullptr, kOnce, kOnce);
      }
    }
  }
}

}  // namespace augpad::resampling
