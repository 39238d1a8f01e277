// Warps of one picture or volume. pixels/warp.h defines the arithmetic.
#pragma once

#include <cmath>

#include "loops/warp_loops.h"

namespace augpad {

// To a multiple of 2^-32. That also makes the cosine of a right angle 0.
inline double round_to_grid(double value) {
  return std::floor(value * kWarpUnit + 0.5) / kWarpUnit;
}

inline Line<double> on_grid(const Line<double>& coordinate) {
  return {round_to_grid(coordinate.per_column), round_to_grid(coordinate.per_row),
          round_to_grid(coordinate.start)};
}

// Writes rows `first` to `last - 1` of the destination, which has the source's type and channels
// and does not overlap it. Any numbers are safe: a NaN position counts as far before the image.
void warp_rows(const Picture& source, const Picture& destination, Warp warp, Index first,
               Index last);

// The same for one slice of a volume.
void warp_slice(const Volume& source, const Picture& destination, Warp warp, Index first,
                Index last);

}  // namespace augpad
