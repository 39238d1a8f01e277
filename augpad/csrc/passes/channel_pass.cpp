// Shuffles an image's channels, or replaces some of them. It mirrors ops/_channels.py.
#include <cstring>

#include "loops/channel_loops.h"
#include "loops/colour_loops.h"
#include "passes/keyed_noise.h"

namespace augpad {
namespace {

class ChannelPass : public Pass {
 public:
  explicit ChannelPass(const PassSpec& spec)
      : axes_(spec),
        size_(spec.target.size),
        shuffles_(spec.flag("shuffles")),
        key_(spec.integer_parameters("key", 2)),
        dropped_(spec.integer_parameters("dropped")),
        fill_(spec.text("fill")) {
    require(spec.source.type == spec.target.type && spec.target.type != Scalar::other,
            "a bad pass over channels");
  }

  void run(const Work& work) const override {
    const ArrangedSource arranged(axes_, work);
    std::vector<Index> sources;
    axes_.for_each(arranged.view, work.target, [&](Picture from, Picture to) {
      require_same_shape(from, to);
      const Index given = static_cast<Index>(fill_.size());
      require(given == size_ || given == to.channels * size_, "the fill does not match");
      if (sources.empty()) sources = draw_sources(work.parameters, to.channels);
      if (from.row_stride == from.width * from.pixel_stride &&
          to.row_stride == to.width * to.pixel_stride && to.channels * size_ <= kLane) {
        from.width = to.width *= std::exchange(to.height, 1);  // one long row
      }
      const Index done = reorder_packed(from, to, sources);
      for (Index y = 0; y < to.height && done < to.width; ++y) {
        for (Index c = 0; c < to.channels; ++c) {
          Picture own = row_of(from, y, done, std::max<Index>(sources[c], 0));
          if (sources[c] < 0) own.data = fill_of(c), own.pixel_stride = 0;
          pick_filter_loops().copy(row_of(to, y, done, c), own);
        }
      }
    });
  }

  Index effort(Index target_bytes) const override { return 2 * target_bytes; }

 private:
  // For each channel of the target, the source's, or -1 for the fill.
  std::vector<Index> draw_sources(const Parameters& parameters, Index channels) const {
    std::vector<std::pair<Bits32, Index>> ranked;
    for (Index c = 0; c < channels; ++c) {
      Bits32 low = static_cast<Bits32>(c), high = 0;
      threefry(key_at(parameters, key_), low, high);
      ranked.emplace_back(low >> 1, c);
    }
    std::sort(ranked.begin(), ranked.end());
    std::vector<Index> sources(channels);
    for (Index rank = 0; rank < channels; ++rank) {
      const Index c = ranked[rank].second;
      sources[shuffles_ ? rank : c] = rank < parameters.integer(dropped_) ? -1 : c;
    }
    return sources;
  }

  Byte* fill_of(Index channel) const {
    return reinterpret_cast<Byte*>(const_cast<char*>(fill_.data())) +
           channel * size_ % fill_.size();
  }

  // Small packed pixels go several at a time. Returns how many of each row it has made.
  Index reorder_packed(const Picture& from, const Picture& to,
                       const std::vector<Index>& sources) const {
    const Index pixel = to.channels * size_;
    const auto is_packed = [&](const Picture& p) {
      return p.channel_stride == size_ && p.pixel_stride == pixel;
    };
    if (pixel > kLane || to.width * pixel < kLane || !is_packed(from) || !is_packed(to)) return 0;
    const Index step = kLane / pixel * pixel, lanes = (to.width * pixel - kLane) / step + 1;
    Byte picks[kLane] = {}, fill[kLane] = {};
    for (Index at = 0; at < step; ++at) {
      const Index c = at % pixel / size_;
      picks[at] =
          sources[c] < 0 ? Chunk::kNothing : static_cast<Byte>(at + (sources[c] - c) * size_);
      if (sources[c] < 0) fill[at] = fill_of(c)[at % size_];
    }
    for (Index y = 0; y < to.height; ++y) {
      pick_channel_loops().reorder(to.data + y * to.row_stride, from.data + y * from.row_stride,
                                   lanes, step, picks, fill);
    }
    return lanes * step / pixel;
  }

  const PictureAxes axes_;
  const Index size_;
  const bool shuffles_;
  const int key_, dropped_;  // where these parameters are
  const std::string fill_;   // one element, or one for each channel
};

[[maybe_unused]] const bool channel_is_registered = register_pass<ChannelPass>("channels");

}  // namespace
}  // namespace augpad
