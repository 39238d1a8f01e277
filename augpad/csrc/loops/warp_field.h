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

// Locates `count` runs, from (row, column) down.
template <int Taps>
AUGPAD_STAGE void locate_in_field(LocatedRun<Taps>* __restrict runs, int count,
                                  const FieldMap& given, const Axis<Taps>& xs, const Axis<Taps>& ys,
                                  Mode mode, int reach, Index row, Index column) {
  const FieldMap map = given;
  for (int r = 0; r < count; ++r) {
    LocatedRun<Taps>& run = runs[r];
    locate_shifted<1>(run.columns, run.x_parts, map, 0, map.left + static_cast<int>(column), Taps,
                      row + r, column);
    locate_shifted<0>(run.rows, run.y_parts, map, 1, map.top + static_cast<int>(row + r), Taps,
                      row + r, column);
  }
  for (int r = 0; r < count; ++r) {
    LocatedRun<Taps>& run = runs[r];
    int32_t signs = 0;
    for (int k = 0; k < kRun; ++k)
      signs |= xs.room(run.columns[k], reach) | ys.room(run.rows[k], Taps);
    if (signs < 0) {
      locate_scattered(run, xs, ys, mode, reach);
      continue;
    }
    run.place = Reach::inside, run.origin = 0;
    for (int k = 0; k < kRun; ++k)
      run.offsets[0][0][k] = xs.offset(run.columns[k]) + ys.offset(run.rows[k]);
  }
}

}  // namespace
}  // namespace augpad
