// How a blending warp meets a constant border, where it imitates another library.
#pragma once

#include "memory.h"
#include "passes/warp.h"

namespace augpad {

// For `cut`: a copy whose edge pixels are repeated, so that no pixel inside the outline blends with
// the fill. The warp is moved so that it reads the copy as it did the source.
Picture with_margin(const Picture& source, Warp& warp, Buffer& buffer);

// Finishes a destination that has been warped from that copy, or for `faded` with a fill of 0. The
// map is no field, so only the ends of a row can lie outside.
void draw_outline(const Picture& source, const Picture& destination, Warp warp, Outline outline);

}  // namespace augpad
