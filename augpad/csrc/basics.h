// The types and checks that all the native code shares.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>

namespace augpad {

using Index = std::int64_t;
using Byte = unsigned char;

constexpr int kMaxRank = 64;
// No position is further than this from zero, so sums of a few of them cannot overflow.
constexpr Index kMaxPosition = Index{1} << 60;

// Element types in native byte order. `other` can only be moved.
enum class Scalar {
  boolean,
  uint8,
  int8,
  uint16,
  int16,
  uint32,
  int32,
  uint64,
  int64,
  float16,
  bfloat16,
  float32,
  float64,
  other
};

// Static, like the loops, so that no copy compiled for a wider instruction set is ever shared.
static inline Index size_of(Scalar scalar) {
  constexpr Index kSizes[] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8, 0};
  return kSizes[static_cast<int>(scalar)];
}

// Reaches Python as a ValueError.
static inline void require(bool holds, const char* fault) {
  if (!holds) throw std::invalid_argument(fault);
}

static inline Index checked_product(Index a, Index b) {
  const bool is_small = (static_cast<std::uint64_t>(a | b) >> 30) == 0;  // spares the division
  require(is_small || (a >= 0 && b >= 0 && (b == 0 || a <= kMaxPosition / b)),
          "the output is too big: the limit is 2**60 bytes");
  return a * b;
}

}  // namespace augpad
