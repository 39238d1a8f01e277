// Warps of one picture or volume. pixels/warp.h defines the arithmetic.
#pragma once

#include "loops/warp_loops.h"

namespace augpad {

// Writes rows `first` to `last - 1` of the destination, which has the source's type and channels
// and does not overlap it. Any numbers are safe: a NaN position counts as far before the image.
void warp_rows(const Picture& source, const Picture& destination, Warp warp, Index first,
               Index last);

// The same for one slice of a volume.
void warp_slice(const Volume& source, const Picture& destination, Warp warp, Index first,
                Index last);

}  // namespace augpad
