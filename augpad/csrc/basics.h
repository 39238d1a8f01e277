// The types and checks that all the native code shares.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>

#include "pixels/elements.h"

namespace augpad {

constexpr int kMaxRank = 64;
constexpr Index kCacheLine = 64;  // bytes
// No position is further than this from zero, so sums of a few of them cannot overflow.
constexpr Index kMaxPosition = Index{1} << 60;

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
