// Gathers and converts a small image in one loop, where the processor has AVX-512's permutes.
#pragma once

#include "gather/gather.h"
#include "loops/permute_loops.h"

namespace augpad {

// An axis's boundary rule, spelled out far enough that any window is one stretch of the list.
class Positions {
 public:
  explicit Positions(const Axis& axis);

  // The source index at each place, or -1 for the fill: first rightwards, then leftwards.
  std::vector<Index> list() const;
  Index place_of(const Parameters& parameters) const;

 private:
  Axis axis_;
  Index period_, count_;
};

class SmallGather {
 public:
  // Null unless the output is an image whose source rows fit in registers.
  static std::unique_ptr<const SmallGather> make(const Recipe& recipe, const Axes& axes);

  void write(Byte* dst, const Byte* sample, const Parameters& parameters,
             const Footprint& ahead) const;

 private:
  // The output is planes of rows of pixels, with the channels in the planes or in the pixels.
  struct Roles {
    int y, x, channel;  // axes; the channel's is -1 if there is none
    bool is_planar;
  };

  SmallGather(const Axes& axes, Roles roles) : y_(axes[roles.y]), x_(axes[roles.x]) {}
  bool fit(const Recipe& recipe, const Axes& axes, Roles roles);

  ShortRows shape_{};
  ShortRowLoop loop_;
  Positions y_, x_;
  Index pixel_items_;
  std::vector<std::int32_t> rows_;
  std::vector<Byte> picks_;
};

}  // namespace augpad
