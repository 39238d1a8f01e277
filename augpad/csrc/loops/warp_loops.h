// The tuned warps. They give the bytes that pixels/warp.h defines.
#pragma once

#include <limits>

#include "loops/loops.h"
#include "pixels/field.h"
#include "pixels/volume.h"

namespace augpad {

struct Warp : Sampler {
  MapKind kind;  // which of the maps is in use
  AffineMap affine;
  ProjectiveMap projective;
  FieldMap field;
};

struct WarpLoops {
  static constexpr Index kRun = 32;  // output pixels that are made together
  // The tuned loops need sizes, and positions up to a run past each row's end, to be below this.
  static constexpr Index kMaxCoordinate = Index{1} << 20;

  // Writes rows `first` to `last - 1`, or returns false if it has no loop for this type. Offsets
  // within one channel of the source must fit in 32 bits.
  bool (*warp)(const Picture& source, const Picture& destination, const Warp& warp, Index first,
               Index last);
};

struct VolumeLoops {
  // Writes those rows of one slice, under the same conditions.
  bool (*warp)(const Volume& source, const Picture& destination, const Warp& warp, Index first,
               Index last);
};

AUGPAD_DECLARE_AVX512_LOOPS(WarpLoops, warp_loops)
AUGPAD_DECLARE_AVX512_LOOPS(VolumeLoops, volume_loops)

}  // namespace augpad
