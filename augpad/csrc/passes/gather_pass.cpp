// Checks a gather against its source, and runs it on the kernel for those sizes.
#include <atomic>

#include "gather/kernel.h"
#include "passes/pass.h"

namespace augpad {
namespace {

class GatherPass : public Pass {
 public:
  // The integers are as `GatherPass.native_form` lists them.
  explicit GatherPass(const PassSpec& spec) {
    const int rank = static_cast<int>(spec.order.size());
    std::size_t read = 0;
    const auto next = [&](Index least, Index most) {
      require(read < spec.integers.size() && spec.integers[read] >= least &&
                  spec.integers[read] <= most,
              "a bad gather");
      return spec.integers[read++];
    };
    for (int place : spec.order) {
      const int source = static_cast<int>(next(-1, kMaxRank));
      const auto mode = static_cast<Mode>(next(0, static_cast<Index>(Mode::wrap)));
      maps_.push_back({place, source, mode, next(0, 1) != 0});
      source_rank_ += source >= 0;
    }
    recipe_.source_size = spec.source.size;
    recipe_.target_size = spec.target.size;
    const bool converts = next(0, 1), is_swapped = next(0, 1);
    const int channel_axis = static_cast<int>(next(-1, rank - 1));
    if (converts) {
      const auto middle = spec.reals.begin() + spec.reals.size() / 2;
      recipe_.conversion = Conversion{spec.source.type,
                                      spec.target.type,
                                      is_swapped,
                                      channel_axis,
                                      {spec.reals.begin(), middle},
                                      {middle, spec.reals.end()}};
    }
    require(converts || spec.source.size == spec.target.size, "the output has the wrong dtype");
    const int sides = static_cast<int>(next(0, kMaxRank));
    for (int i = 0; i < sides; ++i) {
      recipe_.sides.push_back({static_cast<int>(next(0, rank - 1)), 4 * rank + 2 * i});
    }
    require(spec.parameters == std::vector<bool>(4 * rank + 2 * sides) && spec.blobs.size() == 2,
            "a bad gather");
    const auto read_fill = [&](Fill& fill, const std::string& blob, Index bytes) {
      for (int i = 0; i < rank; ++i) fill.shape.push_back(next(0, kMaxPosition));
      fill.strides.resize(rank);
      for (int i = rank; i--;) {
        fill.strides[i] = fill.shape[i] == 1 ? 0 : bytes;
        bytes = checked_product(bytes, fill.shape[i]);
      }
      const bool is_scalar = std::count(fill.shape.begin(), fill.shape.end(), 1) == rank;
      require(static_cast<Index>(blob.size()) == bytes || (blob.empty() && is_scalar),
              "the fill has the wrong dtype");
      fill.bytes.assign(blob.begin(), blob.end());
      fill.bytes.resize(bytes);
    };
    read_fill(recipe_.fill, spec.blobs[0], spec.source.size);
    read_fill(recipe_.pasted, spec.blobs[1], spec.target.size);
  }

  void run(const Work& work) const override { run_batch(work, {1, 0, 0, nullptr}); }

  bool run_batch(const Work& work, const Batch& batch) const override {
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
    return true;
  }

  Index effort(Index target_bytes) const override { return target_bytes; }

 private:
  struct Map {
    int place, source;  // the axis in the target, and in the source or -1
    Mode mode;
    bool is_drawn;
  };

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
      const Index first = work.parameters.integer(at), extent = work.parameters.integer(at + 1);
      require(first >= 0 && extent >= 0 && extent <= length - first,
              "the pass reads outside the source");
      require(extent <= kMaxPosition, "the source is too long");
      require(extent > 0 || map.mode == Mode::constant, "only a constant can extend an empty axis");
      const Index stride = is_new || extent == 0 ? 0 : source.strides[map.source];
      offset += first * stride;
      const Window window = place(work.parameters, at + 2, size);
      const Index last = window.start + window.step * (size - 1);
      if (!map.is_drawn && std::min(window.start, last) >= 0 &&
          std::max(window.start, last) < extent) {
        // A fixed window inside the source is only a view of it, so one kernel serves any such.
        offset += window.start * stride;
        axes.add(size, size, size == 1 ? 0 : window.step * stride, -1, Mode::wrap);
      } else {
        axes.add(size, extent, stride, at + 2, map.mode);
      }
      at += 4;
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

  Recipe recipe_;
  std::vector<Map> maps_;  // in memory order
  int source_rank_ = 0;
  mutable std::shared_ptr<Kernel> last_;  // the one thing that is kept by size
  mutable std::atomic<bool> busy_{false};
};

[[maybe_unused]] const bool registered = register_pass<GatherPass>("gather");

}  // namespace
}  // namespace augpad
