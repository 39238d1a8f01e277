// Walks several arrays of one shape together, in the longest evenly spaced stretches.
#pragma once

#include <array>
#include <cstdlib>

#include "passes/pass.h"

namespace augpad {

// Calls `body(offsets, steps, count)`, with an offset and a step for each of the `strides`. The
// stretches follow the memory of the first.
template <std::size_t N, class Body>
void for_each_stretch(int rank, const Index* shape, const std::array<const Index*, N>& strides,
                      Body body) {
  using Each = std::array<Index, N>;
  struct Axis {
    Index length;
    Each steps;
  } axes[kMaxRank + 1];
  int count = 0;  // the innermost comes first
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] == 0) return;
    if (shape[axis] == 1) continue;
    int place = count++;
    for (; place > 0 && std::abs(axes[place - 1].steps[0]) > std::abs(strides[0][axis]); --place)
      axes[place] = axes[place - 1];
    axes[place].length = shape[axis];
    for (std::size_t i = 0; i < N; ++i) axes[place].steps[i] = strides[i][axis];
  }
  Axis inner = count > 0 ? axes[0] : Axis{1, {}};
  const auto continues = [&](const Axis& next) {
    for (std::size_t i = 0; i < N; ++i) {
      if (next.steps[i] != inner.length * inner.steps[i]) return false;
    }
    return true;
  };
  int first = 1;
  for (; first < count && continues(axes[first]); ++first) inner.length *= axes[first].length;

  Each offsets{};
  Index places[kMaxRank];
  std::fill_n(places, count, 0);
  for (int axis = 0; axis == 0 || axis < count;) {
    body(offsets, inner.steps, inner.length);
    for (axis = first; axis < count; ++axis) {
      const bool goes_on = ++places[axis] < axes[axis].length;
      const Index move = goes_on ? 1 : 1 - std::exchange(places[axis], 0);
      for (std::size_t i = 0; i < N; ++i) offsets[i] += move * axes[axis].steps[i];
      if (goes_on) break;
    }
  }
}

}  // namespace augpad
