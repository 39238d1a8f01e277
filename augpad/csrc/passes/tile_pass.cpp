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
template <class Bin>
class Equalizer {
 public:
  Equalizer(const Picture& from, Tiling rows, Tiling columns, double limit,
            const BinLoops<Bin>& loops, Buffer& scratch)
      : from_(from),
        rows_(rows),
        columns_(columns),
        white_(from.type == Scalar::uint8 || from.type == Scalar::uint16 ? kTop : 1),
        limit_(limit),
        bins_(reinterpret_cast<Bin*>(
            scratch.reserve(checked_product(from.height, sizeof(Bin) * from.width)))),
        loops_(loops) {
    const Index pitch =
        (from.width + TileLoops::kWhole - 1) / TileLoops::kWhole * TileLoops::kWhole;
    float* const floats = reinterpret_cast<float*>(floats_.reserve(4 * pitch * sizeof(float)));
    std::fill_n(floats, 4 * pitch, 0.f);
    for (int i = 0; i < 4; ++i) planes_[i] = floats + i * pitch;
    if (from.channels == 1 && white_ > 1) {  // the values are their own bins
      Picture bins = from;
      bins.data = reinterpret_cast<Byte*>(bins_);
      bins.pixel_stride = bins.channel_stride = sizeof(Bin),
      bins.row_stride = sizeof(Bin) * from.width;
      pick_filter_loops().copy(bins, from);
      return;
    }
    for (Index y = 0; y < from.height; ++y) {
      read(y, 0, from.width);
      if (from.channels == 3) pick_tile_loops().to_lightness(planes_, white_, from.width);
      loops_.to_bins(bins_ + y * from.width, planes_[from.channels / 2], kTop / white_, from.width);
    }
  }

  void write(const Picture& to) {
    struct Stretch {  // of a row, between the centres of two tiles
      Index left_tile, first, count;
    };
    std::vector<Stretch> stretches;
    std::vector<float> across(to.width);
    for (Index x = 0; x < to.width; ++x) {
      const auto [tile, share] = columns_.place(x);
      if (x == 0 || tile != stretches.back().left_tile) stretches.push_back({tile, x, 0});
      ++stretches.back().count, across[x] = share;
    }
    std::vector<Bin> above, below, found(4 * to.width);
    Bin* const levels[] = {&found[0], &found[to.width], &found[2 * to.width], &found[3 * to.width]};
    for (Index y = 0, known = -3; y < to.height; ++y) {
      const auto [tile, down] = rows_.place(y);
      if (tile != known) {
        tile == known + 1 ? above.swap(below) : make_tables(std::max<Index>(tile, 0), above);
        tile < 0 || tile + 1 == rows_.tiles ? void(below = above) : make_tables(tile + 1, below);
        known = tile;
      }
      const Bin* const bins = bins_ + (rows_.start + y) * from_.width + columns_.start;
      for (const auto& [left_tile, first, count] : stretches) {
        for (int i = 0; i < 4; ++i) {
          const Index own = std::clamp<Index>(left_tile + i % 2, 0, columns_.tiles - 1);
          loops_.look_up(levels[i] + first, bins + first, count,
                         &(i < 2 ? above : below)[own * kBins]);
        }
      }
      loops_.blend(planes_[to.channels == 3 ? 3 : 0], levels, across.data(), down, to.width);
      write_row(to, y);
    }
  }

 private:
  static constexpr Index kBins = Index{1} << 8 * sizeof(Bin);
  static constexpr float kTop = kBins - 1;

  void read(Index y, Index x, Index count) const {
    for (Index c = 0; c < from_.channels; ++c)
      widen_(reinterpret_cast<Byte*>(planes_[c]), row_of(from_, y, x, c).data, from_.pixel_stride,
             count);
  }

  void write_row(const Picture& to, Index y) {
    if (to.channels == 3) {
      read(rows_.start + y, columns_.start, to.width);
      pick_tile_loops().relight(planes_, white_, planes_[3], kTop, to.width);
    }
    for (Index x = 0; to.channels == 1 && white_ == 1 && x < to.width; ++x)
      planes_[0][x] *= 1 / kTop;
    for (Index c = 0; c < to.channels; ++c) {
      if (white_ == 1)
        keep_nans(planes_[c], row_of(from_, rows_.start + y, columns_.start, c), to.width);
      narrow_(row_of(to, y, 0, c).data, reinterpret_cast<Byte*>(planes_[c]), to.width);
    }
  }

  // They mark missing data, which must not come back as a dark value.
  void keep_nans(float* __restrict values, const Picture& row, Index count) const {
    float* const given = planes_[3];
    widen_(reinterpret_cast<Byte*>(given), row.data, row.pixel_stride, count);
    for (Index x = 0; x < count; ++x) values[x] = given[x] != given[x] ? given[x] : values[x];
  }

  // For each tile of a row, the new level of each bin.
  void make_tables(Index tile_row, std::vector<Bin>& tables) const {
    const Index area = rows_.side * columns_.side;
    const double limit =
        std::min(limit_ * static_cast<double>(area) / kBins, static_cast<double>(area));
    const auto most = std::max<Bits32>(static_cast<Bits32>(limit), 1);
    const float scale = kTop / static_cast<float>(area);
    tables.resize(columns_.tiles * kBins);
    std::vector<Bits32> counted(kTallies * kBins);
    for (Index tile = 0; tile < columns_.tiles; ++tile) {
      Bits32 *const counts = count_tile(tile_row, tile, counted),
                    excess = static_cast<Bits32>(area);
      for (Index bin = 0; bin < kBins; ++bin) excess -= counts[bin] = std::min(counts[bin], most);
      // What is cut off is shared by all bins, and the rest of that by evenly spaced ones.
      const Bits32 share = excess / kBins, rest = excess % kBins;
      for (Index i = 0; i < rest; ++i) ++counts[i * (kBins / rest)];
      for (Bits32 bin = 0, sum = 0; bin < kBins; ++bin) counts[bin] = sum += counts[bin] + share;
      Bin* __restrict const table = &tables[tile * kBins];
      for (Index bin = 0; bin < kBins; ++bin) {  // beside 2^23, a float's last bit is worth 1
        const float level = static_cast<float>(static_cast<int>(counts[bin])) * scale + 0x1p23f;
        table[bin] = static_cast<Bin>(bit_cast<Bits32>(level));
      }
    }
  }

  // Neighbours often share a bin and would wait for each other, so they go to several tallies.
  static constexpr Index kTallies = kBins == 256 ? 4 : 1;

  Bits32* count_tile(Index tile_row, Index tile, std::vector<Bits32>& memory) const {
    std::fill(memory.begin(), memory.end(), 0);
    Bits32* __restrict const counts = memory.data();
    const Index width = from_.width, first = tile * columns_.side, end = first + columns_.side;
    for (Index y = tile_row * rows_.side; y < (tile_row + 1) * rows_.side; ++y) {
      const Bin* const row = bins_ + source_index(y, from_.height, Mode::reflect) * width;
      Index x = first;
      for (; x + 8 <= std::min(end, width); x += 8) {
        for (Index k = 0; k < 8; ++k) ++counts[k % kTallies * kBins + row[x + k]];
      }
      for (; x < end; ++x) ++counts[row[source_index(x, width, Mode::reflect)]];
    }
    for (Index tally = 1; tally < kTallies; ++tally) {
      for (Index bin = 0; bin < kBins; ++bin) counts[bin] += counts[tally * kBins + bin];
    }
    return counts;
  }

  const Picture from_;
  const Tiling rows_, columns_;
  const float white_;
  const double limit_;
  Buffer floats_;
  float* planes_[4];  // three of a row, and its new lightness
  Bin* const bins_;   // of each pixel
  const BinLoops<Bin>& loops_;
  const Widen widen_ = pick_cast_loops().widener(from_.type, Arithmetic::float32);
  const Narrow narrow_ = pick_cast_loops().narrower(Arithmetic::float32, from_.type);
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
      require(from.channels == to.channels && to.pixel_stride == size_of(to.type),
              "expected planes of as many channels");
      const Tiling rows = tiling(0, from.height, to.height),
                   columns = tiling(1, from.width, to.width);
      require(checked_product(rows.side, columns.side) <= 1 << 30,
              "A tile of CLAHE may have 2**30 pixels at most. Use a finer grid.");
      const Index together = to.channels == 3 ? 3 : 1;
      for (Index c = 0; c < to.channels; c += together) {
        const auto equalize = [&](const auto& loops) {
          Equalizer(channels_of(from, c, together), rows, columns, limit, loops,
                    work.workspace.scratch)
              .write(channels_of(to, c, together));
        };
        from.type == Scalar::uint16 ? equalize(pick_tile_loops().words)
                                    : equalize(pick_tile_loops().bytes);
      }
    });
  }

  // It writes planes.
  bool needs_own_order() const override { return true; }
  Index effort(Index target_bytes) const override { return 48 * target_bytes; }

 private:
  const PictureAxes axes_;
  const std::vector<Index> grid_;     // rows and columns
  const int limit_, sides_, starts_;  // where these parameters are
};

[[maybe_unused]] const bool tile_is_registered = register_pass<TilePass>("tiles");

}  // namespace
}  // namespace augpad
