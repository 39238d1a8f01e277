// Checks a resampling, and picks its arithmetic and its loop.
#include "resample/resample.h"

#include "resample/tiles.h"

namespace augpad::resampling {
namespace {

// Over more than kMaxStripTaps, the rounding errors of the narrower types could add up to a level.
Arithmetic choose_arithmetic(Scalar type, Index taps, bool needs_fractions) {
  if (taps > kMaxStripTaps) return Arithmetic::float64;
  if (type == Scalar::uint8 && !needs_fractions) return Arithmetic::fixed;
  return size_of(type) <= 2 || type == Scalar::float32 ? Arithmetic::float32 : Arithmetic::float64;
}

AxisScaling unscaled(Index length) { return {0, length, length, 0, 1}; }

void resample_in_turns(const Resampling& how, const Picture& src, const Picture& dst) {
  const Index lost_rows = how.rows.length - how.rows.resized;
  const bool is_height_first = how.turns == Turns::cheaper_first && lost_rows > 0 &&
                               lost_rows > 2 * (how.columns.length - how.columns.resized);
  const auto early = is_height_first ? &Resampling::rows : &Resampling::columns,
             late = is_height_first ? &Resampling::columns : &Resampling::rows;
  const Range read =
      find_sources(how.*late, is_height_first ? dst.width : dst.height, how.filter, how.antialias);
  Resampling first = how, second = how;
  first.turns = second.turns = Turns::none;
  first.shift = first.scale = nullptr;
  first.*late = unscaled(read.length());
  (first.*late).first = (how.*late).first + read.first;
  second.*early = unscaled(is_height_first ? dst.height : dst.width);
  (second.*late).first = -read.first;

  const Index height = is_height_first ? dst.height : read.length(),
              width = is_height_first ? read.length() : dst.width;
  const Index row_bytes = checked_product(width, dst.channels);
  // Resizing the height is quickest if it keeps the layout.
  const Picture& model = is_height_first ? src : dst;
  const bool has_planes = model.pixel_stride == size_of(model.type);
  Scratch scratch;
  const Picture between{scratch.take(checked_product(height, row_bytes)),
                        Scalar::uint8,
                        height,
                        width,
                        dst.channels,
                        row_bytes,
                        has_planes ? 1 : dst.channels,
                        has_planes ? width : 1};
  resample(first, src, between);
  resample(second, between, dst);
}

}  // namespace

void check_scaling(const AxisScaling& axis, Index source_length, Index outputs, Filter filter,
                   bool antialias) {
  require(axis.length <= kMaxResampledLength && axis.resized <= kMaxResampledLength,
          "a side of more than 2**30 pixels cannot be resized");
  const Index last = axis.step > 0 ? axis.start + (outputs - 1) : axis.start - (outputs - 1);
  require(axis.length > 0 && (axis.step == 1 || axis.step == -1) &&
              std::min(axis.start, last) >= 0 && std::max(axis.start, last) < axis.resized,
          "an output lies outside its resized window");
  if (axis.first >= 0 && axis.first <= source_length - axis.length) return;
  const Range read = find_sources(axis, outputs, filter, antialias);
  require(axis.first >= -read.first && axis.first <= source_length - read.end,
          "a window to resize lies outside its image");
}

void resample(const Resampling& how, const Picture& src, const Picture& dst, const Depth* depth) {
  if (dst.height == 0 || dst.width == 0 || dst.channels == 0) return;
  check_scaling(how.rows, src.height, dst.height, how.filter, how.antialias);
  check_scaling(how.columns, src.width, dst.width, how.filter, how.antialias);
  require(src.type != Scalar::other && src.channels == dst.channels &&
              (how.shift ? loops.converter(src.type, dst.type) != nullptr : src.type == dst.type),
          "these types cannot be resampled");
  if (how.turns != Turns::none) {
    require(src.type == Scalar::uint8 && !depth, "only pictures of bytes are resized in turns");
    return resample_in_turns(how, src, dst);
  }
  const auto count = [&](const AxisScaling& axis) {
    return count_taps(axis, how.filter, how.antialias);
  };
  const Index most =
      std::max({count(how.rows), count(how.columns), depth ? count(depth->scaling) : 0});
  // At its own size a picture keeps even the colours of its clear pixels.
  const bool premultiply = how.premultiply && (how.rows.length != how.rows.resized ||
                                               how.columns.length != how.columns.resized);
  const Arithmetic arithmetic = choose_arithmetic(src.type, most, premultiply || depth);
  Scratch scratch;
  const auto taps = [&](const AxisScaling& axis, Index outputs) {
    return make_taps(axis, outputs, how.filter, how.antialias, arithmetic, scratch);
  };
  Job job{src,
          dst,
          {-how.columns.first, src.width - how.columns.first},
          arithmetic,
          taps(how.rows, dst.height),
          taps(how.columns, dst.width),
          depth ? taps(depth->scaling, 1) : Taps{},
          depth ? depth->stride : 0,
          premultiply,
          how.shift,
          how.scale,
          how.columns,
          count(how.columns)};
  job.src.data += how.rows.first * src.row_stride + how.columns.first * src.pixel_stride +
                  (depth ? depth->scaling.first * depth->stride : 0);
  if (most > kMaxStripTaps) return resample_by_rows(job, scratch);
  if (!resample_height(job, scratch) && !resample_in_lines(job, scratch))
    resample_in_strips(job, scratch);
}

}  // namespace augpad::resampling
