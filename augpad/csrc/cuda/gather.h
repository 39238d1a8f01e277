// Pads, crops, flips and reorders axes, then converts, then pastes. It mirrors ops/_gather.py.
// What its form gives by axis has the axes in the target's order in memory.
#pragma once

#include "cuda/work.h"
#include "pixels/boundary.h"

namespace augpad {

// In an array that broadcasts against the target.
template <class Pass, class Shape, int Rank>
AUGPAD_PIXEL Index broadcast_index(const Pass& pass, Shape shape, const Indices<Rank>& at) {
  Index index = 0;
#pragma unroll
  for (int i = 0; i < Rank; ++i) index = index * shape[i] + (shape[i] > 1 ? at[pass.order[i]] : 0);
  return index;
}

template <class Pass, int Rank>
AUGPAD_PIXEL bool is_pasted(const Pass& pass, const Indices<Rank>& at) {
  bool is_inside = pass.box_axes.size > 0;
#pragma unroll
  for (int side = 0; side < pass.box_axes.size; ++side) {
    const Index into = at[pass.order[pass.box_axes[side]]] - pass.box_starts_and_sizes[2 * side];
    is_inside &= into >= 0 && into < pass.box_starts_and_sizes[2 * side + 1];
  }
  return is_inside;
}

// Between integers, whose low bits it keeps.
template <Scalar From, Scalar To>
AUGPAD_PIXEL void cast_element(Byte* to, const Byte* from) {
  const Index value = size_of(From) == 8 ? read_element<Index>(from)
                                         : static_cast<Index>(read_real<RealFor<From>>(from, From));
  write_low_bits(to, value, size_of(To));
}

// `from` is the source's element for it, or null for the fill.
template <class Pass, int Rank>
AUGPAD_PIXEL void write_gathered(const Pass& pass, Byte* to, const Indices<Rank>& at,
                                 const Byte* from) {
  if (is_pasted(pass, at)) {
    const Index index = broadcast_index(pass, pass.pasted_shape, at);
    return copy_element(to, pass.pasted.data + index * Pass::to_size, Pass::to_size);
  }
  if (!from) from = pass.fill.data + broadcast_index(pass, pass.fill_shape, at) * Pass::from_size;
  if constexpr (decltype(pass.shift)::size > 0) {
    using Real = TypeIf<Pass::to == Scalar::float64, double, float>;
    const Index c = Pass::channel_axis < 0 ? 0 : at[pass.order[Pass::channel_axis]];
    const Real shifted = read_real<Real>(from, Pass::from) - pass.shift.template at<Real>(c);
    write_real(to, Pass::to, shifted * pass.scale.template at<Real>(c));
  } else if constexpr (Pass::from != Pass::to) {
    cast_element<Pass::from, Pass::to>(to, from);
  } else {
    copy_element(to, from, Pass::to_size);
  }
}

// The place in memory order of an axis that does not move, best the channels; or -1.
template <class Pass>
AUGPAD_PIXEL constexpr int still_place() {
  constexpr decltype(Pass::order) kOrder;
  constexpr decltype(Pass::moves) kMoves;
  int found = -1;
  for (int i = 0; i < kOrder.size; ++i) {
    if (!kMoves[i] && (found < 0 || kOrder[i] == Pass::c_axis)) found = i;
  }
  return found;
}

// Finding an element costs more than moving it, so a thread takes a few along a still axis.
template <class Pass, int From, int To>
AUGPAD_PIXEL void gather_pass(const Pass& pass, const Work<From, To>& work) {
  constexpr int kStill = still_place<Pass>(), kGroup = kStill < 0 ? 1 : 4;
  const int place = kStill < 0 ? 0 : kStill, axis = pass.order[place];
  Indices<To> groups = work.target.shape;
  groups[axis] = parts(groups[axis], kGroup);
  for_each_index(groups, pass.order, work.team, [&](Indices<To> at) {
    at[axis] *= kGroup;
    Index offset = 0;
    bool is_outside = false;
#pragma unroll
    for (int i = 0; i < To; ++i) {
      const Index position =
          pass.starts_and_steps[2 * i] + pass.starts_and_steps[2 * i + 1] * at[pass.order[i]];
      const Index index =
          pass.moves[i] ? source_index(position, pass.extents[i], pass.modes[i]) : position;
      is_outside |= pass.modes[i] == Mode::constant && index < 0;
      offset += (pass.firsts[i] + index) * work.source.stride(pass.sources[i]);
    }
    Byte* to = work.target[at];
#pragma unroll
    for (int i = 0; i < kGroup && at[axis] < work.target.shape[axis]; ++i, ++at[axis]) {
      write_gathered(pass, to, at, is_outside ? nullptr : work.source.data + offset);
      to += work.target.strides[axis], offset += work.source.stride(pass.sources[place]);
    }
  });
}

// For a gather that only crops: its result, where that lies in the source.
template <class Pass, int Rank>
AUGPAD_PIXEL Strided<Rank> viewed(const Pass& pass, const Strided<Rank>& source,
                                  const Indices<Rank>& shape) {
  Indices<Rank> corner;
#pragma unroll
  for (int i = 0; i < Rank; ++i)
    corner[pass.order[i]] = pass.firsts[i] + pass.starts_and_steps[2 * i];
  return {source[corner], shape, source.strides};
}

}  // namespace augpad
