// Equalises an image tile by tile, with a limit on the contrast. It mirrors ops/_tiles.py.
#include <cmath>

#include "loops/cast_loops.h"
#include "loops/colour_loops.h"
#include "loops/tile_loops.h"
#include "passes/pass.h"
#include "pixels/boundary.h"

namespace augpad {
namespace {

// One axis of the image, as it is cut into tiles.
struct Tiling {
  Index tiles, side;  // the last tiles may reach past the image, which is mirrored there
  Index start;        // of the target, in the source

  // The tile whose centre is at or before a pixel, from -1 on, and the share of the next.
  std::pair<Index, float> place(Index pixel) const {
    const float at = static_cast<float>(start + pixel) * (1 / static_cast<float>(side)) - 0.5f;
    const float tile = std::floor(at);
    return {std::min(static_cast<Index>(tile), tiles - 1), at - tile};
  }
};

// The work on one grey plane, or on the lightness of three.
class Equalizer {
 public:
  Equalizer(const Picture& from, Tiling rows, Tiling columns, double limit, Buffer& scratch)
      : from_(from),
        rows_(rows),
        columns_(columns),
        top_(from.type == Scalar::uint16 ? 65535 : 255),
        white_(from.type == Scalar::uint8 || from.type == Scalar::uint16 ? static_cast<float>(top_)
                                                                         : 1),
        limit_(limit),
        floats_(4 * from.width),
        planes_{floats_.data(), floats_.data() + from.width, floats_.data() + 2 * from.width},
        bins_(reinterpret_cast<Bits16*>(
            scratch.reserve(checked_product(from.height, 2 * from.width)))) {
    const float top = static_cast<float>(top_);
    for (Index y = 0; y < from.height; ++y) {
      read(y, 0, from.width);
      if (from.channels == 3) loops_.to_lightness(planes_, white_, from.width);
      loops_.to_bins(bins_ + y * from.width, planes_[0], top / white_, top, from.width);
    }
  }

  void write(const Picture& to) {
    std::vector<Bits16> lefts(to.width), above, below;
    std::vector<float> across(to.width);
    for (Index x = 0; x < to.width; ++x) {
      const auto [tile, share] = columns_.place(x);
      lefts[x] = static_cast<Bits16>(tile + 1), across[x] = share;
    }
    const Index size = size_of(to.type);
    std::vector<Byte> narrowed(to.channels * to.width * size);
    const Narrow narrow = pick_cast_loops().narrower(Arithmetic::float32, to.type);
    const float top = static_cast<float>(top_);
    for (Index y = 0, known = -3; y < to.height; ++y) {
      const auto [tile, down] = rows_.place(y);
      if (tile != known) {
        tile == known + 1 ? above.swap(below) : make_tables(std::max<Index>(tile, 0), above);
        tile < 0 || tile + 1 == rows_.tiles ? void(below = above) : make_tables(tile + 1, below);
        known = tile;
      }
      float* const levels = to.channels == 3 ? planes_[2] + from_.width : planes_[0];
      loops_.blend(levels, bins_ + (rows_.start + y) * from_.width + columns_.start, above.data(),
                   below.data(), columns_.tiles + 2, lefts.data(), across.data(), down, to.width);
      if (to.channels == 3) {
        read(rows_.start + y, columns_.start, to.width);
        loops_.relight(planes_, white_, levels, top, to.width);
      }
      for (Index x = 0; to.channels == 1 && white_ == 1 && x < to.width; ++x) levels[x] *= 1 / top;
      for (Index c = 0; c < to.channels; ++c)
        narrow(&narrowed[c * to.width * size], reinterpret_cast<Byte*>(planes_[c]), to.width);
      pick_filter_loops().copy(
          row_of(to, y, 0, 0, to.channels),
          {narrowed.data(), to.type, 1, to.width, to.channels, 0, size, to.width * size});
    }
  }

 private:
  void read(Index y, Index x, Index count) const {
    for (Index c = 0; c < from_.channels; ++c)
      widen_(reinterpret_cast<Byte*>(planes_[c]), row_of(from_, y, x, c).data, from_.pixel_stride,
             count);
  }

  // For each bin, its new level in each tile of a row, with the first and the last tile twice.
  void make_tables(Index tile_row, std::vector<Bits16>& tables) const {
    const Index bins = top_ + 1, pitch = columns_.tiles + 2, area = rows_.side * columns_.side;
    const auto most = std::max<Index>(
        static_cast<Index>(limit_ * static_cast<double>(area) / static_cast<double>(bins)), 1);
    const float scale = static_cast<float>(top_) / static_cast<float>(area);
    tables.resize(bins * pitch);
    std::vector<Bits32> counts(2 * bins);
    for (Index tile = 0; tile < columns_.tiles; ++tile) {
      count_tile(tile_row, tile, counts);
      Index excess = 0;
      for (Index bin = 0; bin < bins; ++bin) excess += std::max<Index>(counts[bin] - most, 0);
      // What is cut off is shared by all bins, and the rest of that by evenly spaced ones.
      const Index share = excess / bins, step = bins / std::max<Index>(excess % bins, 1);
      for (Index bin = 0, sum = 0, next = 0, left = excess % bins; bin < bins; ++bin) {
        sum += std::min<Index>(counts[bin], most) + share;
        if (bin == next && left > 0) ++sum, --left, next += step;
        const float level = static_cast<float>(sum) * scale + 0x1p23f - 0x1p23f;  // rounded
        tables[bin * pitch + tile + 1] = static_cast<Bits16>(level);
      }
    }
    for (Bits16* bin = tables.data(); bin < tables.data() + bins * pitch; bin += pitch)
      bin[0] = bin[1], bin[pitch - 1] = bin[pitch - 2];
  }

  // Neighbours often share a bin and would wait for each other, so they count in two halves.
  void count_tile(Index tile_row, Index tile, std::vector<Bits32>& counts) const {
    std::fill(counts.begin(), counts.end(), 0);
    Bits32 *const even = counts.data(), *const odd = even + top_ + 1;
    const Index width = from_.width, first = tile * columns_.side, end = first + columns_.side;
    for (Index y = tile_row * rows_.side; y < (tile_row + 1) * rows_.side; ++y) {
      const Bits16* const row = bins_ + source_index(y, from_.height, Mode::reflect) * width;
      Index x = first;
      for (; x + 1 < std::min(end, width); x += 2) ++even[row[x]], ++odd[row[x + 1]];
      for (; x < end; ++x) ++even[row[source_index(x, width, Mode::reflect)]];
    }
    for (Index bin = 0; bin <= top_; ++bin) even[bin] += odd[bin];
  }

  const Picture from_;
  const Tiling rows_, columns_;
  const Index top_;  // the last bin
  const float white_;
  const double limit_;
  std::vector<float> floats_;  // three planes of a row, and its new lightness
  float* const planes_[3];
  Bits16* const bins_;  // of each pixel
  const Widen widen_ = pick_cast_loops().widener(from_.type, Arithmetic::float32);
  const TileLoops& loops_ = pick_tile_loops();
};

class TilePass : public Pass {
 public:
  explicit TilePass(const PassSpec& spec)
      : axes_(spec),
        grid_(spec.integers("grid", 1, 1024)),
        limit_(spec.real_parameters("limit")),
        sides_(spec.integer_parameters("sides", 2)),
        starts_(spec.integer_parameters("starts", 2)) {
    require(
        spec.source.type == spec.target.type && has_white(spec.source.type) && grid_.size() == 2,
        "a bad equalisation");
  }

  void run(const Work& work) const override {
    const double limit = work.parameters.real(limit_);
    require(limit >= 0 && limit <= 1e6, "the limit is out of range");
    const auto tiling = [&](int axis, Index whole, Index kept) {
      const Tiling own{grid_[axis], work.parameters.integer(sides_ + axis),
                       work.parameters.integer(starts_ + axis)};
      require(own.side > 0 && own.side <= whole + 1 && own.start >= 0 && own.start <= whole - kept,
              "bad tiles");
      return own;
    };
    const ArrangedSource arranged(axes_, work);
    axes_.for_each(arranged.view, work.target, [&](const Picture& from, const Picture& to) {
      require(from.channels == to.channels, "the channels do not match");
      const Tiling rows = tiling(0, from.height, to.height),
                   columns = tiling(1, from.width, to.width);
      require(checked_product(rows.side, columns.side) <= 1 << 30,
              "A tile of CLAHE may have 2**30 pixels at most. Use a finer grid.");
      const Index together = to.channels == 3 ? 3 : 1;
      for (Index c = 0; c < to.channels; c += together) {
        Equalizer(channels_of(from, c, together), rows, columns, limit, work.workspace.scratch)
            .write(channels_of(to, c, together));
      }
    });
  }

  // It is given planes, which it reads fastest.
  bool needs_own_order() const override { return true; }
  Index effort(Index target_bytes) const override { return 48 * target_bytes; }

 private:
  const PictureAxes axes_;
  const std::vector<Index> grid_;     // rows and columns
  const int limit_, sides_, starts_;  // where these parameters are
};

[[maybe_unused]] const bool registered = register_pass<TilePass>("tiles");

}  // namespace
}  // namespace augpad
