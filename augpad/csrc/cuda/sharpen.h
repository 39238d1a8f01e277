// Moves each inner pixel away from a smoothed copy. It mirrors ops/_filter.py.
#pragma once

#include "cuda/frames.h"
#include "pixels/colour.h"

namespace augpad {

template <class Pass, int Rank>
AUGPAD_PIXEL void sharpen_pass(const Pass& pass, const Work<Rank, Rank>& work) {
  using L = Levels<Pass::from>;
  using Real = typename L::Real;
  const Real share = static_cast<Real>(1 - pass.factor[0]);
  for_each_picture<Pass>(work, kAnyBlocks, [&](const Picture& from, const Picture& to, Team team) {
    for_each_pixel(to.height, to.width, team, [&](Index y, Index x) {
      const bool is_inner = y > 0 && y < to.height - 1 && x > 0 && x < to.width - 1;
#pragma unroll 1
      for (Index c = 0; c < to.channels; ++c) {
        const auto at = [&](int v, int u) { return L::read(element_at(from, y + v, x + u, c)); };
        const auto column = [&](int u) { return at(-1, u) + at(0, u) + at(1, u); };
        Real value = at(0, 0);
        if (is_inner) {
          const Real smooth = (column(-1) + column(0) + column(1) + value * 4) * Real(1.0 / 13);
          value = ((L::kIsInteger ? floor(smooth + Real(0.5)) : smooth) - value) * share + value;
        }
        L::write(element_at(to, y, x, c), L::clamped(value));
      }
    });
  });
}

}  // namespace augpad
