// What Python asks of the kernels. These mirror the classes in engine/_plan.py.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <stdexcept>
#include <vector>

#include "loops/loops.h"

namespace augpad {

enum class Mode { constant, edge, reflect, symmetric, wrap };

// One step from an output position towards the source: a shift, or a mirror about `offset / 2`.
// With a slot, the sample's choice there adds to the shift or switches the mirror on.
struct Move {
  bool flip;
  Index offset;
  int slot;
  Index scale;
};

struct AxisMap {
  int source;  // -1 for a new axis
  Index size;
  Index first, extent;  // the part of the source axis that the boundary rule sees
  Mode mode;
  std::vector<Move> moves;  // in the order in which the data goes through them
};

// Each element becomes `(x - shift[c]) * scale[c]`, where c is its index along `axis`.
struct Conversion {
  Scalar from, to;
  int axis;
  std::vector<float> shift, scale;
};

// Dense elements in the output's memory order. An axis of length 1 is broadcast.
struct Fill {
  std::vector<Byte> bytes;
  std::vector<Index> shape;
};

struct HoleSpan {
  int axis;
  Index size;
  Move start;
};

// A box that is overwritten once everything else is done.
struct Hole {
  std::vector<HoleSpan> spans;
  Fill fill;
};

struct Plan {
  std::vector<AxisMap> axes;  // outermost in memory first
  bool batched;               // each index of axis 0 has its own row of choices
  Fill fill;
  std::optional<Conversion> conversion;
  std::optional<Hole> hole;
};

struct Source {
  std::vector<Index> shape, strides;
  Index itemsize;
};

}  // namespace augpad
