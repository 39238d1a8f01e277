#include "passes/pass.h"

#include <map>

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

PictureAxes::PictureAxes(const PassSpec& spec)
    : height_(static_cast<int>(spec.letters.find('H'))),
      width_(static_cast<int>(spec.letters.find('W'))),
      channels_(static_cast<int>(spec.letters.find('C'))),
      source_type_(spec.source.type),
      target_type_(spec.target.type) {}

Index PictureAxes::count_frames(const Work& work) const {
  require(work.source.rank == work.target.rank, "only a gather can change the rank");
  Index frames = 1;
  for (int axis = 0; axis < work.target.rank; ++axis) {
    if (axis == height_ || axis == width_ || axis == channels_) continue;
    require(work.source.shape[axis] == work.target.shape[axis], "the frames do not match");
    frames *= work.target.shape[axis];
  }
  return frames;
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
