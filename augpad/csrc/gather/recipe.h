// What a gather does, whatever the sizes, and the sizes that a kernel is built for.
#pragma once

#include <optional>
#include <string>

#include "code.h"
#include "loops/loops.h"
#include "pixels/boundary.h"

namespace augpad {

constexpr const char* kModeNames[] = {"constant", "edge", "reflect", "symmetric", "wrap"};

// Each element becomes `(x - shift[c]) * scale[c]`, where c is its index along `axis`.
struct Conversion {
  Scalar from, to;
  bool is_swapped;  // the source is in the other byte order
  int axis;
  std::vector<double> shift, scale;  // empty for a plain cast
};

// Dense elements in the output's memory order. An axis of length 1 is broadcast.
struct Fill {
  std::vector<Byte> bytes;
  std::vector<Index> shape;
  std::vector<Index> strides;  // 0 where it is broadcast
};

// One side of the box that is pasted once everything else is done.
struct Side {
  int axis;
  int start;  // which parameter it is; the next one is the size
};

struct Recipe {
  Index source_size, target_size;  // of an element
  Fill fill;
  std::optional<Conversion> conversion;
  std::vector<Side> sides;
  Fill pasted;
};

// An output axis. A kernel has them in memory order, outermost first.
struct Axis {
  Index size;
  Index extent, stride;  // of the part of the source that the boundary rule sees
  // Which parameter is the window's start; the next one is its step. With -1 there is no window:
  // output index i is source index i.
  int start;
  Mode mode;

  bool operator==(const Axis& other) const {
    return size == other.size && extent == other.extent && stride == other.stride &&
           start == other.start;
  }
};

using Axes = SmallVector<Axis, 6>;

}  // namespace augpad
