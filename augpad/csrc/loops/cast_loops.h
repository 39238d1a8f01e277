// Between the element types and the floats that blends are summed in.
#pragma once

#include "loops/loops.h"

namespace augpad {

// What weights and sums are held in.
enum class Arithmetic { fixed, float32, float64 };

// Reads `count` elements, `stride` bytes apart, as dense floats or doubles.
using Widen = void (*)(Byte* dst, const Byte* src, Index stride, Index count);
// Rounds dense floats or doubles to the nearest value of a type, or to even. Integers are clamped.
using Narrow = void (*)(Byte* dst, const Byte* src, Index count);

struct CastLoops {
  Widen (*widener)(Scalar from, Arithmetic to);
  Narrow (*narrower)(Arithmetic from, Scalar to);
};

AUGPAD_DECLARE_LOOPS(CastLoops, cast_loops)

}  // namespace augpad
