// An sRGB pixel's lightness in CIELAB, and the pixel with another lightness. The powers are fitted
// polynomials, good to 1e-4, which every processor rounds alike. ops/_lightness.py does the same.
#pragma once

#include "pixels/elements.h"

namespace augpad {

struct Triple {
  float x, y, z;
};

// Coefficients come lowest power first.
template <class... Rest>
AUGPAD_PIXEL float polynomial(float x, float first, Rest... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return first;
  } else {
    return polynomial(x, rest...) * x + first;
  }
}

// Clamps to the range from 0 to 1. A NaN gives 0.
AUGPAD_PIXEL float in_unit(float x) {
  x = x > 0 ? x : 0;
  return x < 1 ? x : 1;
}

AUGPAD_PIXEL float to_linear(float value) {
  value = in_unit(value);
  const float curved = polynomial(value, 0.0008766906f, 0.03431102f, 0.5003214f, 0.7615729f,
                                  -0.51905537f, 0.3018157f, -0.079863966f);
  return value > 0.04045f ? curved : value * 0.07739938f;
}

AUGPAD_PIXEL float from_linear(float light) {
  light = in_unit(light);
  const float curved = polynomial(sqrtf(sqrtf(light)), -0.06484304f, 0.1980361f, 1.117357f,
                                  -0.32938048f, 0.07885828f);
  return in_unit(light > 0.0031308f ? curved : light * 12.92f);
}

// CIELAB's cube root, which is a line near 0.
AUGPAD_PIXEL float to_lab_scale(float light) {
  const float curved = polynomial(sqrtf(sqrtf(light)), -0.019318916f, 0.54913443f, 0.69970155f,
                                  -0.3039715f, 0.07447178f);
  return light > 0.008856f ? curved : light * 7.787f + 0.13793103f;
}

AUGPAD_PIXEL float from_lab_scale(float root) {
  return root > 0.20689656f ? root * root * root : (root - 0.13793103f) * 0.12841916f;
}

// X, Y and Z as shares of white's, on that scale.
AUGPAD_PIXEL Triple lab_roots(float red, float green, float blue) {
  const float r = to_linear(red), g = to_linear(green), b = to_linear(blue);
  return {to_lab_scale(r * 0.4339528f + g * 0.3762194f + b * 0.1898278f),
          to_lab_scale(r * 0.212671f + g * 0.71516f + b * 0.072169f),
          to_lab_scale(r * 0.0177579f + g * 0.1094765f + b * 0.8727656f)};
}

// From 0 to 1.
AUGPAD_PIXEL float lightness_of(const Triple& roots) { return roots.y * 1.16f - 0.16f; }

// Red, green and blue. CIELAB's a and b are the differences of the roots, and so they stay.
AUGPAD_PIXEL Triple with_lightness(const Triple& roots, float lightness) {
  const float change = (lightness + 0.16f) * 0.86206895f - roots.y;
  const float x = from_lab_scale(roots.x + change), y = from_lab_scale(roots.y + change),
              z = from_lab_scale(roots.z + change);
  return {from_linear(x * 3.0799349f + y * -1.5371515f + z * -0.5427834f),
          from_linear(x * -0.9212342f + y * 1.87599f + z * 0.0452442f),
          from_linear(x * 0.0528897f + y * -0.2040413f + z * 1.1511517f)};
}

}  // namespace augpad
