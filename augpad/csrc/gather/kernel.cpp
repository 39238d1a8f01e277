#include "gather/kernel.h"

#include "pool.h"

namespace augpad {
namespace {

constexpr Index kScratchBytes = 8 << 10;        // gathered and converted without leaving L1
constexpr Index kSharedPieceBytes = 128 << 10;  // fine enough to balance, coarse enough to be free

}  // namespace

Kernel::Kernel(const Recipe& recipe, const Axes& axes)
    : recipe_(recipe),
      gather_(recipe, check(axes)),
      split_(gather_.split(recipe.conversion ? kScratchBytes : kMaxPosition)) {
  if (recipe.conversion) converter_.emplace(recipe, axes);
}

const Axes& Kernel::check(const Axes& axes) {
  Index elements = 1;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Axis& axis = axes_.add(axes[i]);
    const Index fill = recipe_.fill.shape[i], pasted = recipe_.pasted.shape[i];
    // A border is copied along the axes that have a window, so its fill cannot vary there.
    require((fill == 1 || (axis.start < 0 && fill == axis.size)) &&
                (pasted == 1 || pasted == axis.size),
            "the fill does not broadcast against the output");
    elements = checked_product(elements, axis.size);
  }
  checked_product(elements, recipe_.source_size);
  sample_bytes_ = checked_product(elements, recipe_.target_size);
  return axes;
}

void Kernel::run(const Samples& samples, int threads) const {
  const SmallGather* const small = samples.uses_tables ? small_gather() : nullptr;
  const Split split = threads == 1 || converter_ ? split_ : gather_.split(kSharedPieceBytes);
  const Index pieces = samples.count * (small ? 1 : split.per_sample);
  const auto run_some = [&](Index begin, Index end) {
    small ? run_small(*small, samples, begin, end) : run_pieces(samples, split, begin, end);
  };
  if (threads > 1) {
    const Index blocks = std::min(pieces, threads * kBlocksPerThread);
    const Index each = (pieces + blocks - 1) / blocks;
    run_in_parallel(blocks, threads, [&](Index block) {
      run_some(block * each, std::min(pieces, (block + 1) * each));
    });
  } else {
    run_some(0, pieces);
  }
  for (Index i = 0; !recipe_.sides.empty() && i < samples.count; ++i) {
    paste(0, sample_bytes_, samples.out + i * sample_bytes_, recipe_.pasted.bytes.data(),
          samples.parameters.later(i));
  }
}

const SmallGather* Kernel::small_gather() const {
  using Maybe = std::unique_ptr<const SmallGather>;
  return made_once(small_,
                   [&] { return std::make_unique<Maybe>(SmallGather::make(recipe_, axes_)); })
      ->get();
}

// What to ask the cache for while a sample is written. The hardware cannot foresee a shuffled
// order, nor does it keep up with wide elements.
Footprint Kernel::look_ahead(const Samples& samples, Index sample) const {
  const bool is_needed = samples.indices || (converter_ && recipe_.source_size >= 4);
  if (!is_needed || sample + 1 >= samples.count) return {};
  // In a large memory map, finding a sample's pages takes longer than fetching it.
  if (sample + 4 < samples.count) gather_.footprint(samples.source_of(sample + 4)).touch();
  return gather_.footprint(samples.source_of(sample + 1));
}

void Kernel::run_small(const SmallGather& small, const Samples& samples, Index begin,
                       Index end) const {
  for (Index sample = begin; sample < end; ++sample) {
    Footprint ahead = look_ahead(samples, sample);
    if (!converter_) ahead.prefetch(ahead.bytes);
    small.write(samples.out + sample * sample_bytes_, samples.source_of(sample),
                samples.parameters.later(sample), ahead);
  }
}

void Kernel::run_pieces(const Samples& samples, const Split& split, Index begin, Index end) const {
  Gather::Writer writer(gather_, samples.uses_tables);
  alignas(64) Byte on_stack[kScratchBytes];
  Buffer on_heap;  // for a pixel that is larger
  const Index piece_bytes = converter_ ? gather_.piece_bytes(split) : 0;
  Byte* const scratch = piece_bytes > kScratchBytes ? on_heap.reserve(piece_bytes) : on_stack;
  const Index itemsize = recipe_.source_size;
  Footprint ahead{};
  Index sample = 0, part = 0;
  if (begin > 0) sample = begin / split.per_sample, part = begin % split.per_sample;
  for (Index left = end - begin; left > 0; --left) {
    if (part == 0) {
      ahead = look_ahead(samples, sample);
      // Asked for in one burst, it would stall the processor, so a conversion asks bit by bit.
      if (!converter_) ahead.prefetch(ahead.bytes);
    }
    const auto piece = writer.aim(split, part, samples.parameters.later(sample));
    Byte* const out = samples.out + sample * sample_bytes_;
    writer.write(converter_ ? scratch : out + piece.offset, samples.source_of(sample),
                 recipe_.fill.bytes.data());
    if (converter_) {
      if (gather_.is_large() && part % split.planes == 0)
        ahead = writer.rows_below(split, samples.source_of(sample));
      const Index first = piece.offset / itemsize;
      converter_->run(out + first * recipe_.target_size, scratch, first, piece.bytes / itemsize,
                      ahead);
    }
    if (++part == split.per_sample) part = 0, ++sample;
  }
}

// `block` is the output's size in bytes from `axis` inwards.
Kernel::Stretch Kernel::paste(std::size_t axis, Index block, Byte* dst, const Byte* fill,
                              const Parameters& parameters) const {
  Index begin = 0, end = axes_[axis].size;
  block /= end;
  for (const Side& side : recipe_.sides) {
    if (side.axis != static_cast<int>(axis)) continue;
    const Index start = parameters.integer(side.start);
    begin = std::clamp(start, begin, end);
    end = std::clamp(start + parameters.integer(side.start + 1), begin, end);
  }
  const Index count = end - begin, fill_stride = recipe_.pasted.strides[axis];
  if (count == 0) return {};
  dst += begin * block;
  fill += begin * fill_stride;
  if (axis + 1 == axes_.size()) {
    loops.copy(dst, fill, block, kOnce, {count, block, fill_stride});
    return {dst, count * block};
  }
  const Stretch first = paste(axis + 1, block, dst, fill, parameters);
  if (first.start && fill_stride == 0) {
    loops.copy(first.start + block, first.start, first.bytes, kOnce, {count - 1, block, 0});
  } else {
    for (Index i = 1; i < count; ++i)
      paste(axis + 1, block, dst + i * block, fill + i * fill_stride, parameters);
  }
  return first.bytes == block ? Stretch{dst, count * block} : Stretch{};
}

}  // namespace augpad
