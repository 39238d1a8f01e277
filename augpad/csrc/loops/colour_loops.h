// The loops that change colours, and those that filter. They take uint8, uint16 and floats. Their
// two pictures lie apart and have one type and size, but each may have any strides.
#pragma once

#include "basics.h"
#include "loops/loops.h"
#include "pixels/colour.h"

namespace augpad {

constexpr const char* kAdjustmentNames[] = {"none",      "brightness",   "contrast", "saturation",
                                            "hue",       "grey",         "invert",   "solarize",
                                            "posterize", "autocontrast", "equalize"};

struct ColourLoops {
  // The pictures have 1 or 3 channels each, and only `grey` changes that number. `amount` is a
  // factor, a share of a turn for `hue`, a threshold for `solarize`, or bits for `posterize`.
  void (*adjust)(const Picture& dst, const Picture& src, Adjustment adjustment, double amount);
};

// The weights of a blur. A pixel `d` away has the weight `decay ^ (d * d)`, or none if it is beyond
// the radius or that is below `least_weight`. The weights are then scaled to sum to 1.
struct Bell {
  Index row_radius, column_radius;
  double decay, least_weight;
};

struct FilterLoops {
  // This one takes integers of every size too.
  void (*copy)(const Picture& dst, const Picture& src);
  // Moves each inner pixel away from a smoothed copy by `factor`.
  void (*sharpen)(const Picture& dst, const Picture& src, double factor);
  // Borders are reflected.
  void (*blur)(const Picture& dst, const Picture& src, const Bell& bell);
};

AUGPAD_DECLARE_AVX512_LOOPS(ColourLoops, colour_loops)
AUGPAD_DECLARE_AVX512_LOOPS(FilterLoops, filter_loops)

}  // namespace augpad
