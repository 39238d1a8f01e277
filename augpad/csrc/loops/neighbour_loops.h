// Makes each value of a row from its neighbours: the values in its place in several other rows.
#pragma once

#include "loops/loops.h"

namespace augpad {

// The loops may read and write up to this many elements past the end of a row.
constexpr Index kNeighbourSlack = 64;

struct NeighbourLoops {
  using Combine = void (*)(Byte* to, const Byte* const* rows, Index count, Index length,
                           Scalar type);
  // For uint8, uint16 and floats, and an odd count. Integers are rounded.
  Combine mean;
  // For any real type, and an odd count below 256. It takes rows that `order` has changed, which
  // also changes its result back.
  Combine median;
  // Makes values into unsigned integers that have the same order, with NaN last; or back.
  void (*order)(Byte* row, Index length, Scalar type, bool back);
};
AUGPAD_DECLARE_AVX512_LOOPS(NeighbourLoops, neighbour_loops)

}  // namespace augpad
