#include "resample/tiles.h"

#include <cstdlib>
#include <utility>

namespace augpad::resampling {
namespace {

template <class Real>
void multiply_by_alpha(Byte* data, const Columns& columns, Range pixels, Index channels) {
  for (Index x = pixels.first; x < pixels.end; ++x) {
    Real* const pixel = reinterpret_cast<Real*>(data) + (columns.origin + x * columns.pixel_step);
    const Real alpha = pixel[(channels - 1) * columns.channel_step];
    for (Index c = 0; c < channels - 1; ++c) pixel[c * columns.channel_step] *= alpha;
  }
}

template <class Real>
void divide_by_alpha(Byte* data, const Columns& columns, Index pixels, Index channels, Index rows) {
  for (Index x = 0; x < pixels; ++x) {
    Real* const pixel = reinterpret_cast<Real*>(data) + x * columns.pixel_step * rows;
    const Real* const alpha = pixel + (channels - 1) * columns.channel_step * rows;
    for (Index c = 0; c < channels - 1; ++c) {
      Real* const colour = pixel + c * columns.channel_step * rows;
      // An alpha that will round to 0 or less leaves black, as Pillow does.
      for (Index r = 0; r < rows; ++r) {
        colour[r] = colour[r] / std::max(alpha[r], Real{0.5}) * (alpha[r] > Real{0.5});
      }
    }
  }
}

}  // namespace

SourceTile::SourceTile(const Picture& src, Range columns) : src_(src), range_(columns) {
  const Index size = size_of(src.type), across = (src.channels - 1) * src.channel_stride;
  const Index apart = std::abs(src.pixel_stride), sign = src.pixel_stride < 0 ? -1 : 1;
  const Index lowest = sign > 0 ? columns.first : columns.end - 1;  // in memory
  const bool is_whole = ((src.pixel_stride | src.channel_stride) & (size - 1)) == 0;
  const bool is_spread = src.channels == 1 || src.channel_stride != 0;
  data_ = src.data + lowest * src.pixel_stride;
  if (is_whole && is_spread && std::abs(across) < apart && apart <= 4 * src.channels * size) {
    const Index before = std::min<Index>(across, 0), step = src.pixel_stride / size;
    data_ += before;
    count_ = 1;
    length_ = ((columns.length() - 1) * apart + std::abs(across)) / size + 1;
    stride_ = size;
    columns_ = {-lowest * step - before / size, step, src.channel_stride / size};
  } else {
    count_ = src.channels;
    length_ = columns.length();
    stride_ = apart;
    columns_ = {-lowest * sign, sign, pitch()};
  }
}

void SourceTile::read(Byte* buffer, Index offset, Arithmetic arithmetic, bool premultiply) const {
  const Index run_bytes = pitch() * size_of(type_of(arithmetic));
  for (Index run = 0; run < count_; ++run) {
    Byte* const to = buffer + run * run_bytes;
    const Byte* const from = data_ + (offset + run * src_.channel_stride);
    if (arithmetic == Arithmetic::fixed) {
      loops.copy(to, from, 1, kOnce, {length_, 1, stride_});
    } else {
      casts.widener(src_.type, arithmetic)(to, from, stride_, length_);
    }
  }
  if (!premultiply) return;
  (arithmetic == Arithmetic::float32
       ? multiply_by_alpha<float>
       : multiply_by_alpha<double>)(buffer, columns_, range_, src_.channels);
}

Ahead SourceTile::ahead(Range rows, Index part, Index parts, Index chunks) const {
  if (!has_dense_runs()) return {};
  const Index bytes = length_ * stride_ / (count_ == 1 ? parts : 1);
  const Index at =
      rows.first * src_.row_stride + part * (count_ == 1 ? bytes : src_.channel_stride);
  return {data_, rows.length(), src_.row_stride, at, bytes / chunks + 1};
}

void unpremultiply(Byte* data, Arithmetic arithmetic, const Columns& columns, Index pixels,
                   Index channels, Index rows) {
  (arithmetic == Arithmetic::float32
       ? divide_by_alpha<float>
       : divide_by_alpha<double>)(data, columns, pixels, channels, rows);
}

Index TileWriter::count_runs(const Picture& dst) {
  const Index size = size_of(dst.type);
  return dst.channel_stride == size && dst.pixel_stride == dst.channels * size ? 1 : dst.channels;
}

TileWriter::TileWriter(const Job& job, Index pixels, Scratch& scratch)
    : dst_(job.dst),
      result_size_(size_of(job.src.type)),
      size_(size_of(dst_.type)),
      shift_(job.shift),
      scale_(job.scale) {
  runs_ = count_runs(dst_);
  stride_ = runs_ < dst_.channels ? size_ : dst_.pixel_stride;
  if (!shift_) return;
  convert_ = loops.converter(job.src.type, dst_.type);
  const Index address = static_cast<Index>(reinterpret_cast<std::uintptr_t>(dst_.data));
  const bool is_aligned = ((address | dst_.row_stride | dst_.channel_stride) & (size_ - 1)) == 0;
  if (stride_ != size_ || !is_aligned) converted_ = scratch.take(length(pixels) * size_);
  per_element_ = runs_ < dst_.channels;
  if (!per_element_) return;
  const Index count = length(pixels);
  float *const shifts = scratch.take<float>(count), *const scales = scratch.take<float>(count);
  for (Index i = 0; i < count; i += dst_.channels) {
    for (Index c = 0; c < dst_.channels; ++c) shifts[i + c] = shift_[c], scales[i + c] = scale_[c];
  }
  shift_ = shifts;
  scale_ = scales;
}

void TileWriter::write(Index run, Range rows, Range columns, const Byte* results,
                       Index row_stride) const {
  Byte* to = place(run, rows.first, columns.first);
  Index count = length(columns.length()), height = rows.length();
  if (!convert_) {
    const Stride down{height, dst_.row_stride, row_stride};
    return stride_ == size_ ? loops.copy(to, results, count * size_, kOnce, down)
                            : loops.copy(to, results, size_, down, {count, stride_, size_});
  }
  const bool is_one_run = dst_.row_stride == count * size_ && row_stride == count * result_size_;
  if (is_one_run && !per_element_ && !converted_) count *= std::exchange(height, 1);
  for (Index y = 0; y < height; ++y) {
    Byte* const row = to + y * dst_.row_stride;
    convert_(converted_ ? converted_ : row, results + y * row_stride, count, shift_ + run,
             scale_ + run, per_element_);
    if (converted_) loops.copy(row, converted_, size_, kOnce, {count, stride_, size_});
  }
}

Tiling cut_into_tiles(const Job& job, Index wanted_sources, Index most_sources) {
  const Index width = job.dst.width, all = sources(job.columns, 0, width).length();
  if (std::max(all, width) <= wanted_sources) return {width, all};
  const Index tiles = (std::max(all, width) - 1) / wanted_sources + 1;
  Tiling tiling{round_up((width - 1) / tiles + 1, kBlock), 0};
  tiling.outputs =
      std::clamp<Index>(most_sources * width / all, 1, std::min(tiling.outputs, width));
  for (Index x = 0; x < width; x += tiling.outputs) {
    const Range range = sources(job.columns, x, std::min(x + tiling.outputs, width));
    tiling.sources = std::max(tiling.sources, range.length());
  }
  return tiling;
}

}  // namespace augpad::resampling
