// For passes that work on pictures. A frame is one index of all axes but H, W and C.
#pragma once

#include "cuda/work.h"

namespace augpad {

// Calls `body(at, its team)` for this block's frames. `at` is 0 along the picture's own axes.
template <class Pass, int RowAxis = Pass::h_axis, int From, int To, class Body>
AUGPAD_PIXEL void for_each_frame(const Work<From, To>& work, Index most_blocks, Body body) {
  Indices<To> frames = work.target.shape;
#pragma unroll
  for (int axis = 0; axis < To; ++axis) {
    if (axis == RowAxis || axis == Pass::w_axis || axis == Pass::c_axis) frames[axis] = 1;
  }
  for_each_part(count_of(frames), work.team, most_blocks, [&](Index frame, Team team) {
    Indices<To> at;
#pragma unroll
    for (int axis = To - 1; axis >= 0; --axis)
      at[axis] = frame % frames[axis], frame /= frames[axis];
    body(at, team);
  });
}

template <class Pass, int RowAxis = Pass::h_axis, int Rank>
AUGPAD_PIXEL Picture picture_of(const Strided<Rank>& all, const Indices<Rank>& at, Scalar type) {
  return {all[at],
          type,
          all.length(RowAxis),
          all.length(Pass::w_axis),
          all.length(Pass::c_axis),
          all.stride(RowAxis),
          all.stride(Pass::w_axis),
          all.stride(Pass::c_axis)};
}

// Calls `body(source, target, their team)`, for a pass that keeps the frames as they are.
template <class Pass, int RowAxis = Pass::h_axis, int Rank, class Body>
AUGPAD_PIXEL void for_each_picture(const Work<Rank, Rank>& work, Index most_blocks, Body body) {
  for_each_frame<Pass, RowAxis>(work, most_blocks, [&](const Indices<Rank>& at, Team team) {
    body(picture_of<Pass, RowAxis>(work.source, at, Pass::from),
         picture_of<Pass, RowAxis>(work.target, at, Pass::to), team);
  });
}

// Calls `body(row, column)` for this thread's share.
template <class Body>
AUGPAD_PIXEL void for_each_pixel(Index height, Index width, Team team, Body body) {
  for_each_index(Indices<2>{height, width}, List<int, 0, 1>{}, team,
                 [&](const Indices<2>& at) { body(at[0], at[1]); });
}

// Calls `body(top, left, rows, columns)` for this block's tiles, which have at most these sides.
template <class Body>
AUGPAD_PIXEL void for_each_tile(const Picture& picture, Index rows, Index columns, Team team,
                                Body body) {
  const Index across = parts(picture.width, columns), tiles = parts(picture.height, rows) * across;
#pragma unroll 1
  for (Index tile = team.block; tile < tiles; tile += team.blocks) {
    const Index top = tile / across * rows, left = tile % across * columns;
    body(top, left, static_cast<int>(least(rows, picture.height - top)),
         static_cast<int>(least(columns, picture.width - left)));
  }
}

AUGPAD_PIXEL Byte* element_at(const Picture& picture, Index row, Index column, Index channel) {
  return picture.data + row * picture.row_stride + column * picture.pixel_stride +
         channel * picture.channel_stride;
}

}  // namespace augpad
