// An sRGB pixel's lightness in CIELAB, and the pixel with another lightness. The powers are fitted
// polynomials, good to 3e-4, which every processor rounds alike. ops/_lightness.py does the same.
#pragma once

#include "pixels/elements.h"

namespace augpad {

// `Real` is a float, or a vector of them that has its own form of these four.
AUGPAD_PIXEL float at_least(float x, float bound) { return x > bound ? x : bound; }  // also a NaN
AUGPAD_PIXEL float at_most(float x, float bound) { return x < bound ? x : bound; }
AUGPAD_PIXEL float if_above(float x, float bound, float then, float otherwise) {
  return x > bound ? then : otherwise;
}
AUGPAD_PIXEL float square_root(float x) { return sqrtf(x); }

template <class Real>
struct Triple {
  Real x, y, z;
};

// Of degree 6, in halves that a processor can work on side by side. Lowest power first.
template <class Real>
AUGPAD_PIXEL Real polynomial(Real x, const float (&c)[7]) {
  const Real square = x * x;
  const Real low = (x * c[1] + c[0]) + (x * c[3] + c[2]) * square;
  return low + ((x * c[5] + c[4]) + square * c[6]) * (square * square);
}

// Clamps to the range from 0 to 1. A NaN gives 0.
template <class Real>
AUGPAD_PIXEL Real in_unit(Real x) {
  return at_most(at_least(x, 0.f), 1.f);
}

template <class Real>
AUGPAD_PIXEL Real to_linear(Real value) {
  value = in_unit(value);
  const Real curved = polynomial(value, {0.0008766906f, 0.03431102f, 0.5003214f, 0.7615729f,
                                         -0.51905537f, 0.3018157f, -0.079863966f});
  return if_above(value, 0.04045f, curved, value * 0.07739938f);
}

template <class Real>
AUGPAD_PIXEL Real from_linear(Real light) {
  light = in_unit(light);
  const Real curved = polynomial(
      square_root(light),
      {-0.041576363f, 1.5587938f, -1.767386f, 3.4338474f, -4.2060847f, 2.76342f, -0.7410927f});
  return in_unit(if_above(light, 0.0031308f, curved, light * 12.92f));
}

// CIELAB's cube root, which is a line near 0.
template <class Real>
AUGPAD_PIXEL Real to_lab_scale(Real light) {
  const Real curved = polynomial(
      square_root(light),
      {0.051705416f, 1.9074297f, -3.2234218f, 5.936913f, -6.856349f, 4.2894683f, -1.1058301f});
  return if_above(light, 0.008856f, curved, light * 7.787f + 0.13793103f);
}

template <class Real>
AUGPAD_PIXEL Real from_lab_scale(Real root) {
  return if_above(root, 0.20689656f, root * root * root, (root - 0.13793103f) * 0.12841916f);
}

// From linear red, green and blue, as shares of white's.
template <class Real>
AUGPAD_PIXEL Triple<Real> to_xyz(const Triple<Real>& rgb) {
  const Real r = rgb.x, g = rgb.y, b = rgb.z;
  return {r * 0.4339528f + g * 0.3762194f + b * 0.1898278f,
          r * 0.212671f + g * 0.71516f + b * 0.072169f,
          r * 0.0177579f + g * 0.1094765f + b * 0.8727656f};
}

// From 0 to 1, for Y on CIELAB's scale.
template <class Real>
AUGPAD_PIXEL Real lightness_of(Real root) {
  return root * 1.16f - 0.16f;
}

// Gives linear red, green and blue. CIELAB's a and b are the differences of the roots, and so stay.
template <class Real>
AUGPAD_PIXEL Triple<Real> with_lightness(const Triple<Real>& roots, Real lightness) {
  const Real change = (lightness + 0.16f) * 0.86206895f - roots.y;
  const Real x = from_lab_scale(roots.x + change), y = from_lab_scale(roots.y + change),
             z = from_lab_scale(roots.z + change);
  return {x * 3.0799349f + y * -1.5371515f + z * -0.5427834f,
          x * -0.9212342f + y * 1.87599f + z * 0.0452442f,
          x * 0.0528897f + y * -0.2040413f + z * 1.1511517f};
}

}  // namespace augpad
