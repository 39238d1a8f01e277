// Covers boxes with one value. It mirrors ops/_cover.py.
#pragma once

#include "cuda/work.h"

namespace augpad {

template <class Pass, int Rank>
AUGPAD_PIXEL void cover_pass(const Pass& pass, const Work<Rank, Rank>& work) {
  constexpr int kSides = decltype(pass.axes)::size;
  for_each_index(work.target.shape, pass.order, work.team, [&](const Indices<Rank>& at) {
    bool is_covered = false;
    for (int box = 0; box < Pass::boxes; ++box) {
      bool is_inside = true;
#pragma unroll
      for (int side = 0; side < kSides; ++side) {
        const Index place = at[pass.axes[side]], first = 2 * (box * kSides + side);
        is_inside &= place >= pass.spans[first] && place < pass.spans[first + 1];
      }
      is_covered |= is_inside;
    }
    const Byte* const fill = pass.fill.element(index_along<Pass::c_axis>(at), Pass::to_size);
    copy_element(work.target[at], is_covered ? fill : work.source[at], Pass::to_size);
  });
}

}  // namespace augpad
