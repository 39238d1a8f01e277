#include "gather/gather.h"

namespace augpad {
namespace {

constexpr Index kMaxPixelBytes = 32;  // a longer run of channels is better copied as a row
constexpr Index kMaxFootprintBytes = 32 << 10;

bool contains(const Run& core, const Run& run) {
  const Index low = std::min(core.index, core.last_index());
  const Index high = std::max(core.index, core.last_index());
  return core.step != 0 && std::min(run.index, run.last_index()) >= low &&
         std::max(run.index, run.last_index()) <= high;
}

}  // namespace

Gather::Gather(const Recipe& recipe, const Axes& axes) {
  Index low = 0, high = recipe.source_size;
  dims_.reserve(axes.size() + 2);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Axis& axis = axes[i];
    (axis.stride < 0 ? low : high) += (axis.extent - 1) * axis.stride;
    add({axis.size, axis.extent, axis.stride, recipe.fill.strides[i], 0, axis.mode, axis.start});
  }
  footprint_from_ = low;
  if (high - low <= kMaxFootprintBytes) footprint_bytes_ = high - low;

  const Pixel pixel = take_pixel(recipe.source_size);
  // Rows are written many at a time with one fill, so neither of the last two dims may vary it.
  for (std::size_t depth : {0, 1}) {
    if (dims_.size() <= depth || dims_[dims_.size() - 1 - depth].fill_stride != 0) {
      dims_.insert(dims_.end() - depth, Dim{});
    }
  }
  Index slab = pixel.bytes();
  for (int d = static_cast<int>(dims_.size()); d--;) {
    dims_[d].slab = slab;
    slab *= dims_[d].size;
    if (dims_[d].fill_stride != 0) last_fill_dim_ = std::max(last_fill_dim_, d);
  }
  const Dim& row = dims_.back();
  rows_.emplace(pixel, row.size, row.extent, row.stride, row.mode);
  first_fill_.emplace(fill_unit_).use(recipe.fill.bytes.data());
}

void Gather::add(Dim dim) {
  if (dim.is_plain() && dim.size == 1) return;
  if (dim.extent == 1 && dim.mode != Mode::constant) dim.mode = Mode::edge;
  if (dim.is_plain() && !dims_.empty()) {
    Dim& outer = dims_.back();
    if (outer.is_plain() && outer.stride == dim.size * dim.stride &&
        outer.fill_stride == dim.size * dim.fill_stride) {
      dim.size = dim.extent = outer.size * dim.size;
      dims_.pop_back();
    }
  }
  dims_.push_back(dim);
}

Pixel Gather::take_pixel(Index itemsize) {
  fill_unit_ = itemsize;
  if (dims_.size() < 2 || !dims_.back().is_plain()) return {itemsize, 1, 0};
  const Dim& last = dims_.back();
  const Pixel pixel{itemsize, last.size, last.stride};
  if (last.fill_stride != 0) {
    fill_unit_ = pixel.bytes();
  } else if (pixel.bytes() > (pixel.packed() ? kMaxPixelBytes : kLane)) {
    return {itemsize, 1, 0};
  }
  dims_.pop_back();
  return pixel;
}

Split Gather::split(Index piece_bytes) const {
  Index lines = 1;
  int d = 0;
  for (; dims_[d].slab > piece_bytes && d + 1 < static_cast<int>(dims_.size()); ++d) {
    lines *= dims_[d].size;
  }
  const Index length = std::clamp<Index>(piece_bytes / dims_[d].slab, 1, dims_[d].size);
  const Index per_line = (dims_[d].size + length - 1) / length;
  const bool is_interleaved = d > 0 && std::abs(dims_[d - 1].stride) < std::abs(dims_[d].stride);
  return {d, length, per_line, lines * per_line, is_interleaved ? dims_[d - 1].size : 1};
}

void Footprint::prefetch(Index count) {
  count = std::min(count, bytes);
  for (Index at = 0; at < count; at += kCacheLine) prefetch_at(start, at);
  start += count;
  bytes -= count;
}

Gather::Writer::Piece Gather::Writer::aim(const Split& split, Index piece,
                                          const Parameters& parameters) {
  const int row = static_cast<int>(gather_.dims_.size()) - 1;
  Index offset = 0, bytes = gather_.dims_[row].slab;
  fill_offset_ = 0;
  if (split.planes > 1 && split.per_line > 1) {
    const Index turn = piece % (split.planes * split.per_line);
    piece += turn % split.planes * split.per_line + turn / split.planes - turn;
  }
  for (int d = row; d >= 0; --d) {
    const Dim& dim = gather_.dims_[d];
    Window window = place(parameters, dim.start, dim.size);
    if (d <= split.dim && split.per_sample > 1) {
      const Index length = d == split.dim ? split.length : 1;
      const Index pieces = d == split.dim ? split.per_line : dim.size;
      const Index first = piece % pieces * length;
      piece /= pieces;
      window.start += window.step * first;
      window.size = std::min(length, dim.size - first);
      offset += first * dim.slab;
      fill_offset_ += first * dim.fill_stride;
    }
    if (d == row) {
      gather_.rows_->map(window, uses_tables_, row_);
    } else {
      runs_[d].find(window, dim.extent, dim.mode);
    }
    sizes_[d] = window.size;
    slabs_[d] = bytes;
    bytes *= window.size;
  }
  return {offset, bytes};
}

Footprint Gather::Writer::rows_below(const Split& split, const Byte* sample) const {
  const std::vector<Dim>& dims = gather_.dims_;
  const Dim &rows = dims[split.dim], &row = dims.back();
  if (&rows + 1 != &row || rows.stride <= 0 || row.stride <= 0) return {};
  if (row.size < rows.stride / row.stride / 2) return {};
  for (int d = 0; d <= split.dim; ++d) {
    if (runs_[d].core().fill) return {};
    sample += runs_[d].core().index * dims[d].stride;
  }
  const Run& run = runs_[split.dim].core();
  if (run.index + 2 * run.count > rows.extent || (run.step != 1 && run.count > 1)) return {};
  return {sample + run.count * rows.stride, run.count * rows.stride};
}

void Gather::Writer::write(Byte* dst, const Byte* sample, const Byte* fill) {
  write_dim(0, dst, sample, fill + fill_offset_);
}

void Gather::Writer::write_dim(int d, Byte* dst, const Byte* src, const Byte* fill) {
  const Runs& runs = runs_[d];
  const Index slab = slabs_[d];
  const Run& core = runs.core();
  write_run(d, core, dst, src, fill);
  for (const Run& run : runs) {
    if (&run == &core) continue;
    if (!run.fill && contains(core, run)) {
      // These slabs are in the output already, with their own borders in place.
      const Index twin = core.at + (run.index - core.index) * core.step;
      loops.copy(dst + run.at * slab, dst + twin * slab, slab, kOnce,
                 {run.count, slab, run.step * core.step * slab});
    } else {
      write_run(d, run, dst, src, fill);
    }
  }
  if (runs.covered < sizes_[d]) replicate(dst, runs.covered * slab, sizes_[d] * slab, 1, 0);
}

void Gather::Writer::write_run(int d, const Run& run, Byte* dst, const Byte* src,
                               const Byte* fill) {
  const Dim& dim = gather_.dims_[d];
  dst += run.at * slabs_[d];
  fill += run.at * dim.fill_stride;
  if (run.fill) return fill_slabs(d, run.count, dst, fill);
  src += run.index * dim.stride;
  if (d + 2 == static_cast<int>(gather_.dims_.size())) {
    fill_line_.use(fill);
    return gather_.rows_->write(row_, dst, src, run.count, run.step * dim.stride, fill_line_);
  }
  for (Index i = 0; i < run.count; ++i) {
    write_dim(d + 1, dst + i * slabs_[d], src + i * run.step * dim.stride,
              fill + i * dim.fill_stride);
  }
}

void Gather::Writer::fill_slabs(int d, Index count, Byte* dst, const Byte* fill) {
  if (d > gather_.last_fill_dim_) {
    fill_line_.use(fill);
    return fill_line_.write(dst, count * slabs_[d], 1, 0);
  }
  for (Index i = 0; i < count; ++i) {
    fill_slabs(d + 1, sizes_[d + 1], dst + i * slabs_[d], fill + i * gather_.dims_[d].fill_stride);
  }
}

}  // namespace augpad
