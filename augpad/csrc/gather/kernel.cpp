#include "gather/kernel.h"

#include <cmath>

#include "pool.h"

namespace augpad {
namespace {

constexpr Index kScratchBytes = 8 << 10;        // gathered and converted without leaving L1
constexpr Index kSharedPieceBytes = 128 << 10;  // fine enough to balance, coarse enough to be free
constexpr Index kBlocksPerThread = 4;
constexpr Index kPrefetchStep = 1024;  // elements converted between two requests
constexpr Index kMinChannelRun = 32;
constexpr Index kMinPatternLength = 512;

}  // namespace

Kernel::Kernel(Plan plan, Source source)
    : plan_(std::move(plan)), source_(std::move(source)), out_itemsize_(source_.itemsize) {
  check_axes();
  if (plan_.fill.bytes.empty()) {
    plan_.fill = {std::vector<Byte>(source_.itemsize), std::vector<Index>(plan_.axes.size(), 1)};
  }
  check_fill(plan_.fill, source_.itemsize, true);
  if (plan_.conversion) prepare_conversion();
  if (plan_.hole) prepare_hole();
  checked_product(sample_elements_, std::max(out_itemsize_, source_.itemsize));
  if (out_sample_bytes() > 0) gather_.emplace(plan_, source_);
}

void Kernel::check_axes() {
  const int rank = static_cast<int>(source_.shape.size());
  require(plan_.axes.size() <= kMaxRank, "the plan has too many axes");
  require(!plan_.batched ||
              (!plan_.axes.empty() && plan_.axes[0].source >= 0 && plan_.axes[0].moves.empty()),
          "a batched plan must start with an unmoved axis of the source");
  std::vector<int> uses(rank);
  bool reads_nothing = false;
  for (std::size_t i = 0; i < plan_.axes.size(); ++i) {
    const AxisMap& axis = plan_.axes[i];
    require(axis.source >= -1 && axis.source < rank, "the plan names an axis the source lacks");
    if (axis.source >= 0) ++uses[axis.source];
    if (plan_.batched && i == 0) continue;
    const Index length = axis.source < 0 ? 1 : source_.shape[axis.source];
    require(axis.first >= 0 && axis.extent >= 0 && axis.extent <= length - axis.first,
            "the plan reads outside the source");
    require(axis.extent <= kMaxPosition, "the source is too long");
    reads_nothing |= axis.extent == 0 && axis.mode != Mode::constant && axis.size > 0;
    sample_elements_ = checked_product(sample_elements_, axis.size);
    check_moves(axis.moves);
  }
  require(!reads_nothing || sample_elements_ == 0, "only a constant can extend an empty axis");
  require(std::count(uses.begin(), uses.end(), 1) == rank, "the plan must use each axis once");
}

void Kernel::check_moves(const std::vector<Move>& moves) {
  double reach = 0;
  for (const Move& move : moves) {
    reach += std::abs(static_cast<double>(move.offset));
    if (move.slot >= 0) reach += std::abs(static_cast<double>(move.scale)) * 0x1p32;
    slots_ = std::max(slots_, Index{move.slot} + 1);
  }
  require(reach <= static_cast<double>(kMaxPosition), "the plan moves too far");
}

void Kernel::check_fill(const Fill& fill, Index itemsize, bool is_border) const {
  require(fill.shape.size() == plan_.axes.size(), "the fill must have the output's rank");
  for (std::size_t i = 0; i < fill.shape.size(); ++i) {
    const AxisMap& axis = plan_.axes[i];
    // A border is copied along the axes that grow, so its fill cannot vary there.
    const bool may_vary = !(plan_.batched && i == 0) &&
                          (!is_border || (axis.moves.empty() && axis.size <= axis.extent));
    require(fill.shape[i] == 1 || (may_vary && fill.shape[i] == axis.size),
            "the fill does not broadcast against the output");
    itemsize = checked_product(itemsize, fill.shape[i]);
  }
  require(static_cast<Index>(fill.bytes.size()) == itemsize, "the fill has the wrong dtype");
}

void Kernel::prepare_conversion() {
  const Conversion& conversion = *plan_.conversion;
  convert_ = loops.converter(conversion.from, conversion.to);
  require(convert_ && size_of(conversion.from) == source_.itemsize, "no such conversion");
  out_itemsize_ = size_of(conversion.to);
  shift_ = conversion.shift;
  scale_ = conversion.scale;
  const Index channels = static_cast<Index>(shift_.size());
  require(channels > 0 && scale_.size() == shift_.size(), "shifts and scales must pair up");
  channel_run_ = kMaxPosition;
  if (channels == 1 || sample_elements_ == 0) return;

  const int rank = static_cast<int>(plan_.axes.size());
  require(conversion.axis >= int{plan_.batched} && conversion.axis < rank &&
              plan_.axes[conversion.axis].size == channels,
          "the conversion needs one coefficient per channel");
  Index run = 1;
  for (int i = conversion.axis + 1; i < rank; ++i) run *= plan_.axes[i].size;
  channel_run_ = run >= kMinChannelRun ? run : 0;
  if (channel_run_ != 0) return;
  // Channels change too often for a loop each, so spell the coefficients out for a stretch.
  const Index period = run * channels;
  shift_.resize((kMinPatternLength + period - 1) / period * period);
  scale_.resize(shift_.size());
  for (std::size_t i = 0; i < shift_.size(); ++i) {
    shift_[i] = conversion.shift[i / run % channels];
    scale_[i] = conversion.scale[i / run % channels];
  }
}

void Kernel::prepare_hole() {
  check_fill(plan_.hole->fill, out_itemsize_, false);
  hole_fill_strides_ = fill_strides(plan_.hole->fill, out_itemsize_);
  require(plan_.axes.size() > std::size_t{plan_.batched}, "a hole needs an axis");
  for (const HoleSpan& span : plan_.hole->spans) {
    require(span.size >= 0 && span.size <= kMaxPosition, "the hole is too big");
    check_moves({span.start});
  }
}

void Kernel::run(const Batch& batch, int threads) const {
  if (!gather_ || batch.samples == 0) return;
  const Split split = gather_->split(convert_      ? kScratchBytes
                                     : threads > 1 ? kSharedPieceBytes
                                                   : kMaxPosition);
  const Index pieces = batch.samples * split.per_sample;
  if (threads > 1) {
    const Index blocks = std::min(pieces, threads * kBlocksPerThread);
    const Index each = (pieces + blocks - 1) / blocks;
    run_in_parallel(blocks, threads, [&](Index block) {
      run_pieces(batch, split, block * each, std::min(pieces, (block + 1) * each));
    });
  } else {
    run_pieces(batch, split, 0, pieces);
  }
  for (Index i = 0; plan_.hole && i < batch.samples; ++i) {
    erase(plan_.batched, out_sample_bytes(), batch.out + i * out_sample_bytes(),
          plan_.hole->fill.bytes.data(), batch.choices + i * batch.choices_stride);
  }
}

void Kernel::run_pieces(const Batch& batch, const Split& split, Index begin, Index end) const {
  const auto source_of = [&batch](Index sample) {
    return batch.source + (batch.indices ? batch.indices[sample] : sample) * batch.sample_stride;
  };
  Gather::Writer writer(*gather_);
  const std::unique_ptr<Byte[]> scratch(convert_ ? new Byte[gather_->piece_bytes(split)] : nullptr);
  Footprint ahead{};
  Index sample = begin / split.per_sample, part = begin % split.per_sample;
  for (Index left = end - begin; left > 0; --left) {
    if (part == 0) {
      // The hardware cannot foresee a shuffled order. Asked for in one burst, the next sample
      // would stall the processor, so a conversion asks for it bit by bit.
      const bool is_known = batch.indices && sample + 1 < batch.samples;
      ahead = is_known ? gather_->footprint(source_of(sample + 1)) : Footprint{};
      if (!convert_) ahead.prefetch(ahead.bytes);
      // In a large memory map, finding a sample's pages takes longer than fetching it.
      if (is_known && sample + 4 < batch.samples) gather_->footprint(source_of(sample + 4)).touch();
    }
    const auto piece = writer.aim(split, part, batch.choices + sample * batch.choices_stride);
    Byte* const out = batch.out + sample * out_sample_bytes();
    writer.write(convert_ ? scratch.get() : out + piece.offset, source_of(sample),
                 plan_.fill.bytes.data());
    if (convert_) {
      const Index first = piece.offset / source_.itemsize;
      convert(out + first * out_itemsize_, scratch.get(), first, piece.bytes / source_.itemsize,
              ahead);
    }
    if (++part == split.per_sample) part = 0, ++sample;
  }
}

// `first` is the first element's place in its sample, which tells its channel.
void Kernel::convert(Byte* dst, const Byte* src, Index first, Index count, Footprint& ahead) const {
  const Index coefficients = static_cast<Index>(shift_.size());
  const bool per_element = channel_run_ == 0;
  const Index stretch = per_element ? coefficients : channel_run_;
  Index into = first % stretch, channel = first / stretch % coefficients;
  while (count > 0) {
    const Index now = std::min({count, stretch - into, ahead.bytes > 0 ? kPrefetchStep : count});
    const Index at = per_element ? into : channel;
    ahead.prefetch(now * source_.itemsize);
    convert_(dst, src, now, &shift_[at], &scale_[at], per_element);
    dst += now * out_itemsize_;
    src += now * source_.itemsize;
    count -= now;
    if ((into += now) < stretch) continue;
    into = 0;
    if (++channel == coefficients) channel = 0;
  }
}

// `block` is the output's size in bytes from `axis` inwards.
void Kernel::erase(std::size_t axis, Index block, Byte* dst, const Byte* fill,
                   const Index* choices) const {
  // Moves the pointers to the hole's start along one axis, and returns the loop across it.
  const auto enter = [&](std::size_t along) {
    Index begin = 0, end = plan_.axes[along].size;
    block /= end;
    for (const HoleSpan& span : plan_.hole->spans) {
      if (span.axis != static_cast<int>(along)) continue;
      const Index start = place(&span.start, 1, span.size, choices).start;
      begin = std::clamp(start, begin, end);
      end = std::clamp(start + span.size, begin, end);
    }
    dst += begin * block;
    fill += begin * hole_fill_strides_[along];
    return Stride{end - begin, block, hole_fill_strides_[along]};
  };
  const Stride outer = enter(axis);
  if (axis + 2 < plan_.axes.size()) {
    for (Index i = 0; i < outer.count; ++i) {
      erase(axis + 1, block, dst + i * outer.dst, fill + i * outer.src, choices);
    }
    return;
  }
  const Stride inner = axis + 1 < plan_.axes.size() ? enter(axis + 1) : kOnce;
  const bool swap = inner.count < outer.count;
  loops.copy(dst, fill, out_itemsize_, swap ? inner : outer, swap ? outer : inner);
}

}  // namespace augpad
