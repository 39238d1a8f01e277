// A smooth field of shifts: a cubic B-spline with a node in the middle of each cell of a grid.
// Past the image's edges the nodes are mirrored. ops/_field.py takes the same steps.
#pragma once

#include "pixels/warp.h"

namespace augpad {

// Along one axis, the four nodes around a position.
template <class Real>
struct SplineTap {
  Index nodes[4];
  Real weights[4];
};

template <class Real, class ValueOf>
AUGPAD_PIXEL Real blend_nodes(const SplineTap<Real>& tap, ValueOf value) {
  return value(tap.nodes[0]) * tap.weights[0] + value(tap.nodes[1]) * tap.weights[1] +
         value(tap.nodes[2]) * tap.weights[2] + value(tap.nodes[3]) * tap.weights[3];
}

template <class Real>
AUGPAD_PIXEL SplineTap<Real> spline_tap(double pixel, double length, Index cells) {
  constexpr double kFar = 0x1p30;
  double place = (pixel + 0.5) * (static_cast<double>(cells) / length) - 0.5;
  place = place > -kFar ? (place < kFar ? place : kFar) : -kFar;
  Index whole = static_cast<Index>(place);
  whole -= static_cast<double>(whole) > place;
  const double t = place - static_cast<double>(whole), s = 1 - t;
  const double weights[] = {s * s * s * (1.0 / 6), t * t * (t * 0.5 - 1) + 2.0 / 3,
                            s * s * (s * 0.5 - 1) + 2.0 / 3, t * t * t * (1.0 / 6)};
  SplineTap<Real> tap;
  for (int i = 0; i < 4; ++i) {
    tap.nodes[i] = source_index(whole - 1 + i, cells, Mode::symmetric);
    tap.weights[i] = static_cast<Real>(weights[i]);
  }
  return tap;
}

// For one slice of the output. The nodes have been blended along x and z already.
struct FieldMap {
  const float* lines[3];         // for each component, a line for each row of nodes
  Index line_length;             // the output's width, or more
  const SplineTap<float>* rows;  // for each row of the output
  int left, top, slice;          // where the output's first pixel lies in the source, unshifted
};

AUGPAD_PIXEL float shift_of(const float* lines, Index line_length, const SplineTap<float>& row,
                            Index column) {
  return blend_nodes(row, [=](Index node) { return lines[node * line_length + column]; });
}

AUGPAD_PIXEL Place place_of(const FieldMap& map, int taps, Index row, Index column) {
  const auto along = [&](const float* lines, Index unshifted) -> Tap {
    if (!lines) return {};
    const float shift = shift_of(lines, map.line_length, map.rows[row], column);
    const ProjectedTap tap = tap_at(shift + static_cast<float>(first_tap(taps)));
    return {unshifted + tap.index, tap.part};
  };
  return {along(map.lines[0], map.left + column), along(map.lines[1], map.top + row),
          along(map.lines[2], map.slice)};
}

}  // namespace augpad
