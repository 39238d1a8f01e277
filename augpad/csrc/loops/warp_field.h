// Where a run of a row lies under a field of shifts.
#pragma once

#include "loops/warp_runs.h"

namespace augpad {
namespace {  // each instruction set needs its own copy

// Along one axis of the source. Without its shift, pixel k would lie at `unshifted + k * Step`.
template <int Step>
inline void locate_shifted(int32_t* __restrict indices, uint32_t* __restrict parts,
                           const FieldMap& map, int axis, int unshifted, int taps, Index row,
                           Index column) {
  const SplineTap<float> blend = map.rows[row];
  const float *const lines = map.lines[axis] + column, first = static_cast<float>(first_tap(taps));
  const Index length = map.line_length;
  for (int k = 0; k < kRun; ++k) {
    const ProjectedTap tap = tap_at(shift_of(lines, length, blend, k) + first);
    indices[k] = unshifted + k * Step + tap.index, parts[k] = tap.part;
  }
}

template <int Taps>
AUGPAD_STAGE void locate_in_field(LocatedRun<Taps>& __restrict run, const FieldMap& map,
                                  const Axis<Taps>& xs, const Axis<Taps>& ys, Mode mode, int reach,
                                  Index row, Index column) {
  locate_shifted<1>(run.columns, run.x_parts, map, 0, map.left + static_cast<int>(column), Taps,
                    row, column);
  locate_shifted<0>(run.rows, run.y_parts, map, 1, map.top + static_cast<int>(row), Taps, row,
                    column);
  int32_t are_inside = 1;
  for (int k = 0; k < kRun; ++k)
    are_inside &= xs.has(run.columns[k], reach) & ys.has(run.rows[k], Taps);
  if (!are_inside) return locate_scattered(run, xs, ys, mode, reach);
  run.place = Reach::inside, run.origin = 0;
  for (int k = 0; k < kRun; ++k)
    run.offsets[0][0][k] = xs.offset(run.columns[k]) + ys.offset(run.rows[k]);
}

}  // namespace
}  // namespace augpad
