// The mean of the pixels on a line, and the median of those in a square. It mirrors
// ops/_neighbours.py.
#include <cmath>
#include <cstring>

#include "loops/colour_loops.h"
#include "loops/neighbour_loops.h"
#include "passes/pass.h"
#include "pixels/boundary.h"

namespace augpad {
namespace {

struct Offset {
  Index down, across;
};

class NeighbourPass : public Pass {
 public:
  explicit NeighbourPass(const PassSpec& spec)
      : axes_(spec),
        type_(spec.source.type),
        is_median_(named<bool>(spec.text("kind"), {"streak", "median"})),
        radius_(spec.integer_parameters("radius")),
        direction_(is_median_ ? 0 : spec.real_parameters("direction", 2)) {
    require(type_ == spec.target.type && type_ != Scalar::other && (is_median_ || has_white(type_)),
            "a bad filter");
  }

  void run(const Work& work) const override {
    const Index radius = work.parameters.integer(radius_);
    require(radius >= 0 && radius <= (is_median_ ? 7 : 127), "the radius is out of range");
    const std::vector<Offset> offsets = is_median_ ? square(radius) : line(radius, work.parameters);
    const ArrangedSource arranged(axes_, work);
    axes_.for_each(arranged.view, work.target, [&](const Picture& from, const Picture& to) {
      require_same_shape(from, to);
      // Packed channels go together, and planes one by one.
      const Index together = to.pixel_stride == size_of(type_) ? 1 : to.channels;
      for (Index c = 0; c < to.channels; c += together)
        filter(from, to, c, together, radius, offsets, work.workspace.scratch);
    });
  }

  Index effort(Index target_bytes) const override { return 16 * target_bytes; }

 private:
  static std::vector<Offset> square(Index radius) {
    std::vector<Offset> offsets;
    for (Index down = -radius; down <= radius; ++down) {
      for (Index across = -radius; across <= radius; ++across) offsets.push_back({down, across});
    }
    return offsets;
  }

  std::vector<Offset> line(Index radius, const Parameters& parameters) const {
    const double x = parameters.real(direction_), y = parameters.real(direction_ + 1);
    require(std::abs(x) <= 1 && std::abs(y) <= 1, "the direction is out of range");
    std::vector<Offset> offsets;
    for (Index i = -radius; i <= radius; ++i)
      offsets.push_back(
          {std::llrint(y * static_cast<double>(i)), std::llrint(x * static_cast<double>(i))});
    return offsets;
  }

  // Keeps a ring of the rows that the offsets reach, each with its borders.
  void filter(const Picture& from, const Picture& to, Index channel, Index channels, Index radius,
              const std::vector<Offset>& offsets, Buffer& scratch) const {
    const Mode mode = is_median_ ? Mode::edge : Mode::reflect;
    const Index size = size_of(type_), pixel = channels * size, width = to.width;
    const Index margin = (radius * pixel + 63) / 64 * 64, slots = 2 * radius + 1;
    const Index pitch = (width * pixel + kNeighbourSlack * size + 63) / 64 * 64 + 2 * margin;
    Byte* const memory = scratch.reserve(checked_product(pitch, slots + 1));
    std::memset(memory, 0, pitch * (slots + 1));  // so that the slack holds plain numbers
    const auto ring = [&](Index y) { return memory + (y + radius) % slots * pitch + margin; };
    const auto dense = [&](Byte* row) {
      return Picture{row, type_, 1, width, channels, 0, pixel, size};
    };
    const auto is_dense = [&](const Picture& picture) {
      return picture.pixel_stride == pixel && (channels == 1 || picture.channel_stride == size);
    };
    const bool orders = is_median_ && type_ != Scalar::uint8 && type_ != Scalar::uint16;
    const auto read = [&](Index y) {
      Byte* const row = ring(y);
      const Picture source = row_of(from, source_index(y, to.height, mode), 0, channel, channels);
      is_dense(from) ? void(std::memcpy(row, source.data, width * pixel))
                     : copy_(dense(row), source);
      if (orders) loops_.order(row, width * channels, type_, false);
      for (Index d = 1; d <= radius; ++d) {
        for (const Index x : {-d, width - 1 + d})
          std::memcpy(row + x * pixel, row + source_index(x, width, mode) * pixel, pixel);
      }
    };

    const Index count = static_cast<Index>(offsets.size());
    Byte* const spare = memory + slots * pitch;
    const Byte *near[255], *rows[255];
    for (Index y = -radius; y < radius; ++y) read(y);
    for (Index y = 0; y < to.height; ++y) {
      read(y + radius);
      for (Index d = 0, slot = y % slots; d < slots; ++d, slot = slot + 1 < slots ? slot + 1 : 0)
        near[d] = memory + slot * pitch + margin;
      for (Index i = 0; i < count; ++i)
        rows[i] = near[offsets[i].down + radius] + offsets[i].across * pixel;
      // A row is made in its place if the later rows, which are yet to be made, can take its slack.
      const Picture target = row_of(to, y, 0, channel, channels);
      const bool is_direct = is_dense(to) && to.row_stride == width * pixel &&
                             (to.height - 1 - y) * to.row_stride >= kNeighbourSlack * size;
      Byte* const made = is_direct ? target.data : spare;
      (is_median_ ? loops_.median : loops_.mean)(made, rows, count, width * channels, type_);
      if (orders) loops_.order(made, width * channels, type_, true);
      if (!is_direct) copy_(target, dense(made));
    }
  }

  const PictureAxes axes_;
  const Scalar type_;
  const bool is_median_;
  const int radius_, direction_;  // where these parameters are
  const NeighbourLoops& loops_ = pick_neighbour_loops();
  const decltype(FilterLoops::copy) copy_ = pick_filter_loops().copy;
};

[[maybe_unused]] const bool neighbour_is_registered = register_pass<NeighbourPass>("neighbours");

}  // namespace
}  // namespace augpad
