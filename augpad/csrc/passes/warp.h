// Warps of one picture or volume. pixels/warp.h defines the arithmetic.
#pragma once

#include <cmath>

#include "loops/warp_loops.h"

namespace augpad {

// To a multiple of 2^-32. That also makes the cosine of a right angle 0.
inline double round_to_grid(double value) {
  return std::floor(value * kWarpUnit + 0.5) / kWarpUnit;
}

// Writes rows `first` to `last - 1` of the destination, which has the source's type and channels
// and does not overlap it. Any numbers are safe: a NaN position counts as far before the image.
void warp_rows(const Picture& source, const Picture& destination, Warp warp, Index first,
               Index last);

// How a blending warp meets a constant border. augpad's own way is to blend with the fill. Pillow
// cuts the picture off along its outline. torchvision fades it to 0, and then again to the fill.
enum class Outline { blended, cut, faded };

// For the last two, in rows that have been warped with the mode "edge", or with a fill of 0. The
// map is no field, so only the ends of a row can lie outside.
void draw_outline(const Picture& source, const Picture& destination, Warp warp, Outline outline,
                  Index first, Index last);

// The same for one slice of a volume.
void warp_slice(const Volume& source, const Picture& destination, Warp warp, Index first,
                Index last);

}  // namespace augpad
