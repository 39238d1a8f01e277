// A pass: one kernel run on one sample. These mirror ops/_pass.py.
#pragma once

#include <string>

#include "code.h"
#include "passes/spec.h"

namespace augpad {

// One sample's memory. Strides are in bytes.
struct View {
  Byte* data;
  int rank;
  const Index *shape, *strides;
};

// What one thread keeps for one pass, from sample to sample of a call.
struct Workspace {
  Buffer scratch;
  std::shared_ptr<void> state;
};

inline Index count_elements(const View& view) {
  Index count = 1;
  for (int axis = 0; axis < view.rank; ++axis) count *= view.shape[axis];
  return count;
}

// Whether they have one shape, and each element has the same offset in both.
bool is_laid_out_alike(const View& source, const View& target);

// What a pass keeps of a sample for a later pass of its route.
struct Held {
  Buffer memory;
  Index bytes = -1;  // of the image that it is for
};

// The target is dense, aligned, not empty, and apart from the source, which may be anything.
// A pass must check the source's shape and its parameters against what it is about to touch.
struct Work {
  View source, target;
  Parameters parameters;
  int threads;  // that it may use, with `run_in_parallel`
  Workspace& workspace;
  Held* held = nullptr;
};

// Samples that follow the one in a `Work`, with the same shapes.
struct SampleRun {
  Index samples;
  Index source_stride, target_stride;
  const Index* indices;  // which source sample each one takes, or null for its own
};

struct Rings;

class Pass {
 public:
  virtual ~Pass() = default;

  // Runs without the GIL, on several threads at once. Throws to refuse.
  virtual void run(const Work& work) const = 0;
  // For a pass that only picks a window: sets where the target starts in the source's own memory.
  virtual bool is_view() const { return false; }
  virtual Index view_offset(const Work&) const { return 0; }

  // Whether it only copies, so that the pass before it may write its target instead.
  virtual bool is_copy() const { return false; }
  // Whether its target must have the order of axes in memory that it was made for.
  virtual bool needs_own_order() const { return false; }

  // In place of `run`, for a gather that is a whole route, and so takes all samples at once.
  virtual void run_batch(const Work&, const SampleRun&) const { require(false, "not for batches"); }
  // In place of `run`, for polygons, whose number of vertices is known only afterwards.
  virtual void move_rings(Rings&, const Parameters&) const { require(false, "not for polygons"); }

  // How many bytes a copy would move in the time that this takes, to tell whether threads pay.
  virtual Index effort(Index target_bytes) const { return 4 * target_bytes; }
  // The same, for a pass whose parameters say how much it reads.
  virtual Index effort_with(const Parameters&, Index target_bytes) const {
    return effort(target_bytes);
  }
};

using PassMaker = std::unique_ptr<Pass> (*)(const PassSpec&);

// For the initialiser of a static variable in the pass's file.
bool register_pass(const char* name, PassMaker maker);
template <class SomePass>
bool register_pass(const char* name) {
  return register_pass(name, [](const PassSpec& spec) -> std::unique_ptr<Pass> {
    return std::make_unique<SomePass>(spec);
  });
}

std::unique_ptr<Pass> make_pass(const std::string& name, const PassSpec& spec);

// Where a pass's letters have H, W and C. An axis that is missing has length 1.
class PictureAxes {
 public:
  explicit PictureAxes(const PassSpec& spec, char row_axis = 'H');

  // Calls `body(source, target)` for each frame: each index of the other axes.
  template <class Body>
  void for_each(const View& source, const View& target, Body body) const {
    const Index frames = count_frames(source, target);
    for (Index frame = 0; frame < frames; ++frame)
      body(picture(source, source_type_, frame), picture(target, target_type_, frame));
  }
  template <class Body>
  void for_each(const Work& work, Body body) const {
    for_each(work.source, work.target, body);
  }

  // Both have the source's type, and one shape.
  void copy(const View& to, const View& from) const;

 private:
  friend class ArrangedSource;

  Index count_frames(const View& source, const View& target) const;
  Picture picture(const View& view, Scalar type, Index frame) const;

  int height_, width_, channels_;
  Scalar source_type_, target_type_;
};

// A work's source, with its channels packed or in planes as the target's are. Loops are many times
// faster then, so it is a copy if need be.
class ArrangedSource {
 public:
  ArrangedSource(const PictureAxes& axes, const Work& work);

  View view;

 private:
  Buffer memory_;
  Index strides_[kMaxRank];
};

inline void require_same_shape(const Picture& source, const Picture& target) {
  require(source.height == target.height && source.width == target.width &&
              source.channels == target.channels,
          "the pass cannot change the shape");
}

// Some channels of one row, from column `x` on.
inline Picture row_of(Picture picture, Index y, Index x, Index channel, Index channels = 1) {
  picture.data +=
      y * picture.row_stride + x * picture.pixel_stride + channel * picture.channel_stride;
  picture.height = 1, picture.width -= x, picture.channels = channels;
  return picture;
}

// Some of its channels.
inline Picture channels_of(Picture picture, Index first, Index count) {
  picture.data += first * picture.channel_stride, picture.channels = count;
  return picture;
}

}  // namespace augpad
