#include "passes/pass.h"

#include <map>
#include <numeric>

#include "loops/colour_loops.h"

namespace augpad {
namespace {

std::map<std::string, PassMaker>& makers() {
  static std::map<std::string, PassMaker> by_name;
  return by_name;
}

}  // namespace

bool register_pass(const char* name, PassMaker maker) {
  return makers().emplace(name, maker).second;
}

std::unique_ptr<Pass> make_pass(const std::string& name, const PassSpec& spec) {
  const auto found = makers().find(name);
  require(found != makers().end(), "there is no such pass");
  return found->second(spec);
}

bool is_laid_out_alike(const View& source, const View& target) {
  if (source.rank != target.rank) return false;
  for (int axis = 0; axis < target.rank; ++axis) {
    if (source.shape[axis] != target.shape[axis]) return false;
    if (target.shape[axis] > 1 && source.strides[axis] != target.strides[axis]) return false;
  }
  return true;
}

PictureAxes::PictureAxes(const PassSpec& spec, char row_axis)
    : height_(static_cast<int>(spec.letters.find(row_axis))),
      width_(static_cast<int>(spec.letters.find('W'))),
      channels_(static_cast<int>(spec.letters.find('C'))),
      source_type_(spec.source.type),
      target_type_(spec.target.type) {}

Index PictureAxes::count_frames(const View& source, const View& target) const {
  require(source.rank == target.rank, "only a gather can change the rank");
  Index frames = 1;
  for (int axis = 0; axis < target.rank; ++axis) {
    if (axis == height_ || axis == width_ || axis == channels_) continue;
    require(source.shape[axis] == target.shape[axis], "the frames do not match");
    frames *= target.shape[axis];
  }
  return frames;
}

void PictureAxes::copy(const View& to, const View& from) const {
  for (Index frame = 0, frames = count_frames(from, to); frame < frames; ++frame) {
    const Picture source = picture(from, source_type_, frame),
                  target = picture(to, source_type_, frame);
    require_same_shape(source, target);
    pick_filter_loops().copy(target, source);
  }
}

ArrangedSource::ArrangedSource(const PictureAxes& axes, const Work& work) : view(work.source) {
  const View& target = work.target;
  const int w = axes.width_, c = axes.channels_;
  const auto is_packed = [&](const View& own) {
    return std::abs(own.strides[c]) < std::abs(own.strides[w]);
  };
  require(view.rank == target.rank, "only a gather can change the rank");
  if (w < 0 || c < 0 || view.shape[c] < 2 || is_packed(view) == is_packed(target)) return;
  int order[kMaxRank];
  std::iota(order, order + view.rank, 0);
  std::sort(order, order + view.rank,
            [&](int a, int b) { return target.strides[a] < target.strides[b]; });
  Index bytes = size_of(axes.source_type_);
  for (int i = 0; i < view.rank; ++i)
    bytes = checked_product(strides_[order[i]] = bytes, view.shape[order[i]]);
  view.data = memory_.reserve(bytes), view.strides = strides_;
  axes.copy(view, work.source);
}

Picture PictureAxes::picture(const View& view, Scalar type, Index frame) const {
  Byte* data = view.data;
  for (int axis = view.rank; frame > 0 && axis--;) {
    if (axis == height_ || axis == width_ || axis == channels_) continue;
    data += frame % view.shape[axis] * view.strides[axis];
    frame /= view.shape[axis];
  }
  const auto length = [&](int axis) { return axis < 0 ? 1 : view.shape[axis]; };
  const auto stride = [&](int axis) { return axis < 0 ? size_of(type) : view.strides[axis]; };
  return {data,
          type,
          length(height_),
          length(width_),
          length(channels_),
          stride(height_),
          stride(width_),
          stride(channels_)};
}

}  // namespace augpad
