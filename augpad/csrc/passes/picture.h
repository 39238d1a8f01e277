// What the passes that compute values work on.
#pragma once

#include "basics.h"

namespace augpad {

// One frame of one sample. Strides are in bytes, and `data` need not be aligned.
struct Picture {
  Byte* data;
  Scalar type;
  Index height, width, channels;
  Index row_stride, pixel_stride, channel_stride;
};

}  // namespace augpad
