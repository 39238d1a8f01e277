// Checks a gather against its source, and runs it on the kernel for those sizes.
#include <atomic>

#include "gather/kernel.h"
#include "passes/pass.h"

namespace augpad {
namespace {

class GatherPass : public Pass {
 public:
  // Whatever is given by axis has the axes in the target's order in memory.
  explicit GatherPass(const PassSpec& spec)
      : is_view_(spec.flag("is_view")), is_copy_(spec.flag("is_copy")) {
    const std::size_t rank = spec.order.size();
    const auto &sources = spec.integers("sources", -1, kMaxRank),
               &drawn = spec.integers("drawn", 0, 1);
    const auto& modes = spec.texts("modes");
    require(sources.size() == rank && drawn.size() == rank && modes.size() == rank, "a bad gather");
    for (std::size_t i = 0; i < rank; ++i) {
      maps_.push_back({spec.order[i], static_cast<int>(sources[i]),
                       named<Mode>(modes[i], kModeNames), drawn[i] != 0});
      source_rank_ += sources[i] >= 0;
    }
    firsts_ = spec.integer_parameters("firsts", rank);
    extents_ = spec.integer_parameters("extents", rank);
    windows_ = spec.integer_parameters("starts_and_steps", 2 * rank);
    recipe_.source_size = spec.source.size;
    recipe_.target_size = spec.target.size;
    const Index last_axis = static_cast<Index>(rank) - 1;
    if (spec.flag("converts")) {
      require(spec.reals("shift").size() == spec.reals("scale").size(), "a bad conversion");
      recipe_.conversion = Conversion{
          spec.source.type,        spec.target.type,
          spec.flag("is_swapped"), static_cast<int>(spec.integer("channel_axis", -1, last_axis)),
          spec.reals("shift"),     spec.reals("scale")};
    }
    require(recipe_.conversion || spec.source.size == spec.target.size,
            "the output has the wrong dtype");
    const auto& sides = spec.integers("box_axes", 0, last_axis);
    require(sides.size() <= kMaxRank, "a bad box");
    int side = spec.integer_parameters("box_starts_and_sizes", 2 * sides.size());
    for (Index axis : sides)
      recipe_.sides.push_back({static_cast<int>(axis), std::exchange(side, side + 2)});
    recipe_.fill = read_fill(spec, "fill", spec.source.size);
    recipe_.pasted = read_fill(spec, "pasted", spec.target.size);
  }

  bool is_copy() const override { return is_copy_; }
  bool needs_own_order() const override { return true; }
  bool is_view() const override { return is_view_; }

  Index view_offset(const Work& work) const override {
    require(work.source.rank == work.target.rank, "a view keeps the axes");
    Index offset = 0;
    for (std::size_t i = 0; i < maps_.size(); ++i) {
      const int axis = maps_[i].place;
      const Index size = work.target.shape[axis], start = work.parameters.integer(firsts_ + i) +
                                                          work.parameters.integer(windows_ + 2 * i);
      require(start >= 0 && start <= work.source.shape[axis] - size,
              "a view lies outside its source");
      offset += size == 0 ? 0 : start * work.source.strides[axis];
    }
    return offset;
  }

  void run(const Work& work) const override { run_batch(work, {1, 0, 0, nullptr}); }

  void run_batch(const Work& work, const SampleRun& batch) const override {
    Axes axes;
    const Byte* const source = work.source.data + fit(work, axes);
    const auto* kernel = static_cast<const Kernel*>(work.workspace.state.get());
    bool is_known = kernel && kernel->is_for(axes);
    if (!is_known) {
      work.workspace.state = kernel_for(axes, is_known);
      kernel = static_cast<const Kernel*>(work.workspace.state.get());
    }
    // Shuffle tables pay only if their kernel is used again.
    kernel->run({work.target.data, source, batch.samples, batch.source_stride, batch.indices,
                 work.parameters, is_known || batch.samples > 1},
                work.threads);
  }

  Index effort(Index target_bytes) const override { return target_bytes; }

 private:
  struct Map {
    int place, source;  // the axis in the target, and in the source or -1
    Mode mode;
    bool is_drawn;
  };

  static Fill read_fill(const PassSpec& spec, const std::string& name, Index bytes) {
    const std::string& blob = spec.text(name);
    const Index rank = static_cast<Index>(spec.order.size());
    Fill fill{{blob.begin(), blob.end()},
              spec.integers(name + "_shape", 0, kMaxPosition),
              std::vector<Index>(rank)};
    require(fill.shape.size() == spec.order.size(), "the fill has the wrong rank");
    for (Index i = rank; i--;) {
      fill.strides[i] = fill.shape[i] == 1 ? 0 : bytes;
      bytes = checked_product(bytes, fill.shape[i]);
    }
    const bool is_scalar = std::count(fill.shape.begin(), fill.shape.end(), 1) == rank;
    require(static_cast<Index>(blob.size()) == bytes || (blob.empty() && is_scalar),
            "the fill has the wrong dtype");
    fill.bytes.resize(bytes);
    return fill;
  }

  // Lists the kernel's axes, and returns the offset of the source that they count from.
  Index fit(const Work& work, Axes& axes) const {
    const View& source = work.source;
    require(source.rank == source_rank_, "the source has the wrong rank");
    Index offset = 0;
    std::uint64_t used = 0;
    int at = 0;
    for (const Map& map : maps_) {
      const bool is_new = map.source < 0;
      require(is_new || (map.source < source.rank && !(used >> map.source & 1)),
              "the pass must use each axis once");
      used |= is_new ? 0 : std::uint64_t{1} << map.source;
      const Index length = is_new ? 1 : source.shape[map.source],
                  size = work.target.shape[map.place];
      const Index first = work.parameters.integer(firsts_ + at),
                  extent = work.parameters.integer(extents_ + at);
      require(first >= 0 && extent >= 0 && extent <= length - first,
              "the pass reads outside the source");
      require(extent <= kMaxPosition, "the source is too long");
      require(extent > 0 || map.mode == Mode::constant, "only a constant can extend an empty axis");
      const Index stride = is_new || extent == 0 ? 0 : source.strides[map.source];
      offset += first * stride;
      const Window window = place(work.parameters, windows_ + 2 * at, size);
      const Index last = window.start + window.step * (size - 1);
      if (!map.is_drawn && std::min(window.start, last) >= 0 &&
          std::max(window.start, last) < extent) {
        // A fixed window inside the source is only a view of it, so one kernel serves any such.
        offset += window.start * stride;
        axes.add(size, size, size == 1 ? 0 : window.step * stride, -1, Mode::wrap);
      } else {
        axes.add(size, extent, stride, windows_ + 2 * at, map.mode);
      }
      ++at;
    }
    return offset;
  }

  // Nothing waits for `busy_`, so a fork cannot inherit a lock.
  std::shared_ptr<Kernel> kernel_for(const Axes& axes, bool& is_known) const {
    std::shared_ptr<Kernel> kernel;
    if (!busy_.exchange(true, std::memory_order_acquire)) {
      if (last_ && last_->is_for(axes)) kernel = last_;
      busy_.store(false, std::memory_order_release);
    }
    if ((is_known = kernel != nullptr)) return kernel;
    std::shared_ptr<Kernel> other = kernel = std::make_shared<Kernel>(recipe_, axes);
    if (!busy_.exchange(true, std::memory_order_acquire)) {
      last_.swap(other);
      busy_.store(false, std::memory_order_release);
    }
    return kernel;
  }

  const bool is_view_, is_copy_;
  int firsts_, extents_, windows_;  // where their parameters start
  Recipe recipe_;
  std::vector<Map> maps_;  // in memory order
  int source_rank_ = 0;
  mutable std::shared_ptr<Kernel> last_;  // the one thing that is kept by size
  mutable std::atomic<bool> busy_{false};
};

[[maybe_unused]] const bool gather_is_registered = register_pass<GatherPass>("gather");

}  // namespace
}  // namespace augpad
