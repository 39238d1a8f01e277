// Copies an image, and covers boxes of it with one pixel. It mirrors ops/_cover.py.
#include <cstring>

#include "loops/colour_loops.h"
#include "passes/pass.h"

namespace augpad {
namespace {

class CoverPass : public Pass {
 public:
  explicit CoverPass(const PassSpec& spec)
      : axes_(spec),
        size_(spec.target.size),
        box_axes_(spec.integers("axes", 0, static_cast<Index>(spec.letters.size()) - 1)),
        boxes_(spec.integer("boxes", 0, 1 << 16)),
        spans_(spec.integer_parameters("spans", 2 * boxes_ * box_axes_.size())),
        fill_(spec.text("fill")) {
    require(spec.source.type == spec.target.type && spec.target.type != Scalar::other &&
                !fill_.empty() && fill_.size() % size_ == 0,
            "a bad cover");
  }

  void run(const Work& work) const override {
    axes_.copy(work.target, work.source);
    Parameters span = work.parameters.from(spans_);
    Picture row{};
    for (Index box = 0; box < boxes_; ++box) {
      Index shape[kMaxRank];
      View part = work.target;
      part.shape = std::copy_n(work.target.shape, part.rank, shape) - part.rank;
      bool is_empty = false;
      for (const Index axis : box_axes_) {
        const Index first = std::max<Index>(span.integer(0), 0);
        shape[axis] = std::min(span.integer(1), shape[axis]) - first;
        is_empty |= shape[axis] <= 0;
        if (!is_empty) part.data += first * part.strides[axis];
        span = span.from(2);
      }
      if (is_empty) continue;
      axes_.for_each(part, part, [&](const Picture&, const Picture& to) {
        if (row.width < to.width) row = filled_row(to, work.workspace.scratch);
        Picture fill = row;
        fill.height = to.height, fill.width = to.width;
        pick_filter_loops().copy(to, fill);
      });
    }
  }

  Index effort(Index target_bytes) const override { return 2 * target_bytes; }

 private:
  // A picture of the fill, packed or in planes as `like` is, whose rows are all the same memory.
  Picture filled_row(const Picture& like, Buffer& buffer) const {
    const Index given = static_cast<Index>(fill_.size()) / size_, channels = like.channels;
    require(given == 1 || given == channels, "the fill does not match");
    const bool has_planes = like.pixel_stride == size_;
    Picture row = like;
    row.data = buffer.reserve(like.width * channels * size_), row.row_stride = 0;
    row.pixel_stride = has_planes ? size_ : channels * size_;
    row.channel_stride = has_planes ? like.width * size_ : size_;
    for (Index c = 0; c < channels; ++c) {
      Picture plane = row, value = row;
      plane.data += c * row.channel_stride, plane.height = value.height = 1;
      plane.channels = value.channels = 1, value.pixel_stride = 0;
      value.data = reinterpret_cast<Byte*>(const_cast<char*>(fill_.data())) + c % given * size_;
      pick_filter_loops().copy(plane, value);
    }
    return row;
  }

  const PictureAxes axes_;
  const Index size_;
  const std::vector<Index> box_axes_;
  const Index boxes_;
  const int spans_;         // for each box and axis, its first index and the one past its last
  const std::string fill_;  // one element, or one for each channel
};

[[maybe_unused]] const bool cover_is_registered = register_pass<CoverPass>("cover");

}  // namespace
}  // namespace augpad
