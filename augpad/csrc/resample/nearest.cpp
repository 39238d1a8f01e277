// Resizing by the nearest pixel, which only moves bytes.
#include <cstring>

#include "resample/resample.h"
#include "resample/scratch.h"

namespace augpad::resampling {
namespace {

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

}  // namespace

void take_nearest(const AxisScaling& rows, const AxisScaling& columns, Index itemsize,
                  const Picture& src, const Picture& dst) {
  if (dst.height == 0 || dst.width == 0 || dst.channels == 0) return;
  check_scaling(rows, src.height, dst.height, Filter::box, false);
  check_scaling(columns, src.width, dst.width, Filter::box, false);
  Scratch scratch;
  Index* const offsets = scratch.take<Index>(dst.width);
  for (Index x = 0; x < dst.width; ++x) offsets[x] = nearest_index(columns, x) * src.pixel_stride;
  const bool by_pixels = src.channel_stride == itemsize && dst.channel_stride == itemsize;
  const Index planes = by_pixels ? 1 : dst.channels;
  const Index bytes = by_pixels ? dst.channels * itemsize : itemsize;
  const auto take = row_taker(bytes);
  for (Index plane = 0; plane < planes; ++plane) {
    for (Index y = 0, above = -1; y < dst.height; ++y) {
      const Index row = nearest_index(rows, y);
      Byte* const to = dst.data + plane * dst.channel_stride + y * dst.row_stride;
      if (row == above && dst.pixel_stride == bytes) {
        std::memcpy(to, to - dst.row_stride, dst.width * bytes);
      } else {
        take(to, dst.pixel_stride, src.data + plane * src.channel_stride + row * src.row_stride,
             offsets, dst.width, bytes);
      }
      above = row;
    }
  }
}

}  // namespace augpad::resampling
