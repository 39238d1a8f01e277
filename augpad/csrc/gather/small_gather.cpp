#include "gather/small_gather.h"

#include <cstring>

namespace augpad {
namespace {

constexpr Index kMaxLength = 256;             // of an axis; which keeps the lists quick to make
constexpr Index kMaxStride = Index{1} << 22;  // so a row's offset fits 32 bits

std::uint64_t first_bits(Index count) { return ~std::uint64_t{0} >> (64 - count); }

// Where the items of a source row lie in the registers, and the loads that put them there.
class RowLayout {
 public:
  RowLayout(const Axis& x, const Axis& channel, Index element_bytes, Index item_bytes)
      : x_(x), channel_(channel), item_bytes_(item_bytes) {
    const Index along = (x.extent - 1) * x.stride, across = (channel.size - 1) * channel.stride;
    const Index one_channel = (std::abs(along) + element_bytes) / item_bytes;
    const Index all_channels = one_channel + std::abs(across) / item_bytes;
    is_split_ = all_channels > ShortRows::kItems;
    items_ = is_split_ ? one_channel : all_channels;
    low_ = std::min<Index>(along, 0) + (is_split_ ? 0 : std::min<Index>(across, 0));
  }

  bool is_split() const { return is_split_; }

  // False if the registers cannot hold a row.
  bool list_loads(Index load_items, ShortRows::Load* loads) {
    const Index stretches = is_split_ ? channel_.size : 1;
    stretch_items_ = (items_ + load_items - 1) / load_items * load_items;
    if (x_.stride % item_bytes_ != 0 || channel_.stride % item_bytes_ != 0 ||
        stretches * stretch_items_ > ShortRows::kItems)
      return false;
    for (Index stretch = 0; stretch < stretches; ++stretch) {
      for (Index at = 0; at < items_; at += load_items) {
        *loads++ = {stretch * channel_.stride + low_ + at * item_bytes_,
                    first_bits(std::min(load_items, items_ - at))};
      }
    }
    return true;
  }

  Index place_of(Index x, Index channel) const {
    const Index first = channel * (is_split_ ? stretch_items_ : channel_.stride / item_bytes_);
    return first + (x * x_.stride - low_) / item_bytes_;
  }

 private:
  Axis x_, channel_;
  Index item_bytes_;
  bool is_split_;  // then each channel is a stretch of its own
  Index items_, low_, stretch_items_ = 0;
};

// Sets one lane's coefficients, and its fill as the general loop converts it.
void set_conversion(const Conversion& conversion, Index channel, const Byte* fill,
                    ShortRows::Vector& vector, Index lane) {
  const std::size_t own = conversion.shift.size() > 1 ? channel : 0;
  vector.shift[lane] = static_cast<float>(conversion.shift[own]);
  vector.scale[lane] = static_cast<float>(conversion.scale[own]);
  loops.converter(conversion.from, conversion.to)(vector.fill + lane * sizeof(float), fill, 1,
                                                  &vector.shift[lane], &vector.scale[lane], false);
}

}  // namespace

Positions::Positions(const Axis& axis)
    : axis_(axis),
      period_(period_of(axis.mode, axis.extent)),
      count_(std::max(axis.extent, period_) + 2 * axis.size) {}

std::vector<Index> Positions::list() const {
  std::vector<Index> indices(2 * count_);
  for (Index place = 0; place < count_; ++place) {
    const Run run = run_from(place - axis_.size, axis_.extent, axis_.mode, period_);
    indices[place] = run.fill ? -1 : run.index;
    indices[count_ + place] = run.fill ? -1 : axis_.extent - 1 - run.index;
  }
  return indices;
}

inline Index Positions::place_of(const Parameters& parameters) const {
  const Window window = place(parameters, axis_.start, axis_.size);
  const Index leftward = window.step < 0;
  Index start = window.start * window.step + leftward * (axis_.extent - 1);
  if (start < -axis_.size || start > axis_.extent) {
    start = period_ != 0 ? (start % period_ + period_) % period_
                         : std::clamp(start, -axis_.size, axis_.extent);
  }
  return leftward * count_ + axis_.size + start;
}

std::unique_ptr<const SmallGather> SmallGather::make(const Recipe& recipe, const Axes& axes) {
  const auto is_small = [](const Axis& axis) {
    return axis.size <= kMaxLength && axis.extent > 0 && axis.extent <= kMaxLength &&
           std::abs(axis.stride) <= kMaxStride;
  };
  if (!pick_permute_loops() || !std::all_of(axes.begin(), axes.end(), is_small)) return nullptr;
  for (const Roles roles : {Roles{0, 1, -1, false}, Roles{0, 1, 2, false}, Roles{1, 2, 0, true}}) {
    if (axes.size() != (roles.channel < 0 ? 2 : 3)) continue;
    std::unique_ptr<SmallGather> gather(new SmallGather(axes, roles));
    if (gather->fit(recipe, axes, roles)) return gather;
  }
  return nullptr;
}

bool SmallGather::fit(const Recipe& recipe, const Axes& axes, Roles roles) {
  const Axis &y = axes[roles.y], &x = axes[roles.x];
  const Axis channel = roles.channel < 0 ? Axis{1, 1, 0, -1, Mode::edge} : axes[roles.channel];
  const std::vector<Index>& fill_strides = recipe.fill.strides;
  const auto& conversion = recipe.conversion;
  if (channel.start >= 0 || fill_strides[roles.y] != 0 || fill_strides[roles.x] != 0 ||
      recipe.source_size == 0)
    return false;
  if (conversion &&
      (conversion->to != Scalar::float32 || conversion->is_swapped || conversion->shift.empty() ||
       (conversion->shift.size() > 1 && conversion->axis != roles.channel))) {
    return false;
  }

  const Index element_items = conversion ? 1 : recipe.source_size;
  const Index lanes = kWideVector * element_items / recipe.target_size;
  const Index planes = roles.is_planar ? channel.size : 1, in_pixel = channel.size / planes;
  pixel_items_ = in_pixel * element_items;
  const Index row_items = x.size * pixel_items_;
  const Index vectors = planes * ((row_items + lanes - 1) / lanes);
  if (vectors > ShortRows::kMost) return false;
  RowLayout layout(x, channel, recipe.source_size, recipe.source_size / element_items);
  const PermuteLoops& permutes = *pick_permute_loops();
  loop_ = conversion ? permutes.short_rows_to_float32(conversion->from, vectors, layout.is_split())
                     : permutes.move_short_rows(vectors, layout.is_split());
  if (!loop_.write || !layout.list_loads(loop_.load_items, shape_.loads)) return false;

  shape_.row_count = y.size;
  shape_.row_bytes = x.size * in_pixel * recipe.target_size;
  for (Index index : y_.list()) {
    rows_.push_back(index < 0 ? ShortRows::kFillRow : static_cast<std::int32_t>(index * y.stride));
  }
  ShortRows::Vector* next = shape_.vectors;
  const std::vector<Index> columns = x_.list();
  for (Index plane = 0; plane < planes; ++plane) {
    for (Index first = 0; first < row_items; first += lanes) {
      ShortRows::Vector& vector = *next++;
      const Index count = std::min(lanes, row_items - first);
      vector.picks = static_cast<Index>(picks_.size()) + first;
      vector.at = plane * y.size * shape_.row_bytes + first / lanes * kWideVector;
      vector.mask = first_bits(count);
      for (Index lane = 0; lane < count; ++lane) {
        const Index item = (first + lane) % pixel_items_, own = plane + item / element_items;
        const Byte* const fill =
            recipe.fill.bytes.data() + (roles.channel < 0 ? 0 : own * fill_strides[roles.channel]);
        if (conversion) {
          set_conversion(*conversion, own, fill, vector, lane);
        } else {
          vector.fill[lane] = fill[item % element_items];
        }
      }
    }
    for (Index column : columns) {
      for (Index own = plane; own < plane + in_pixel; ++own) {
        for (Index byte = 0; byte < element_items; ++byte) {
          picks_.push_back(column < 0 ? ShortRows::kFillItem
                                      : static_cast<Byte>(layout.place_of(column, own) + byte));
        }
      }
    }
  }
  return true;
}

void SmallGather::write(Byte* dst, const Byte* sample, const Parameters& parameters,
                        const Footprint& ahead) const {
  const Byte* const picks = picks_.data() + x_.place_of(parameters) * pixel_items_;
  const Index ahead_per_row = ahead.bytes > 0 ? ahead.bytes / shape_.row_count : 0;
  loop_.write(shape_, {dst, sample, picks, rows_.data() + y_.place_of(parameters), ahead.start,
                       ahead_per_row});
}

}  // namespace augpad
