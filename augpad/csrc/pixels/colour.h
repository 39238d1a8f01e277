// The adjustments of one pixel's colours. ops/_colour_formulas.py takes the same steps.
#pragma once

#include "pixels/elements.h"

namespace augpad {

enum class Adjustment {
  none,
  brightness,
  contrast,
  saturation,
  hue,
  grey,
  invert,
  solarize,
  posterize,
  autocontrast,
  equalize,
};

// As in NumPy, a NaN wins.
template <class Real>
AUGPAD_PIXEL Real lesser(Real a, Real b) {
  return a < b || a != a ? a : b;
}

template <class Real>
AUGPAD_PIXEL Real greater(Real a, Real b) {
  return a > b || a != a ? a : b;
}

// Values as floats that keep the scale of their type, which has a white.
template <Scalar Type>
struct Levels {
  using Real = RealFor<Type>;
  static constexpr bool kIsInteger = Type == Scalar::uint8 || Type == Scalar::uint16;
  static constexpr Real kWhite = Type == Scalar::uint8 ? 255 : kIsInteger ? 65535 : 1;
  static constexpr Real kBinWidth = (kWhite + 1) / 256;  // for integers

  // A NaN stays.
  AUGPAD_PIXEL Real clamped(Real value, Real high = kWhite) {
    return value < 0 ? 0 : value > high ? high : value;
  }

  AUGPAD_PIXEL Real read(const Byte* from) { return read_real<Real>(from, Type); }

  // Integers are clamped and truncated.
  AUGPAD_PIXEL void write(Byte* to, Real value) {
    write_real<Real>(to, Type, kIsInteger ? floor(value) : value);
  }

  AUGPAD_PIXEL Real grey_of(Real r, Real g, Real b) {
    const Real grey = r * Real(0.2989) + g * Real(0.587) + b * Real(0.114);
    return kIsInteger ? floor(grey) : grey;
  }

  AUGPAD_PIXEL Real away_from(Real base, Real value, Real factor) {
    return clamped((value - base) * factor + base);
  }

  // Hues are measured in units of the chroma, of which six make a turn.
  AUGPAD_PIXEL void turn_hue(Real& r, Real& g, Real& b, Real sixths) {
    constexpr Real kStretch = (kWhite + Real(Type == Scalar::uint8 ? 0.999 : 0.99)) / kWhite;
    const Real high = greater(greater(r, g), b), low = lesser(lesser(r, g), b), chroma = high - low;
    const Real two = chroma + chroma, three = two + chroma;
    const Real hue = (high == r   ? g - b
                      : high == g ? (b - r) + two
                                  : (r - g) - two) +
                     chroma * sixths;
    const auto channel = [=](Real from_own) {
      const Real size = fabs(from_own), from_opposite = fabs(size - three);
      const Real level = (low - chroma) + lesser(from_opposite, (three + three) - from_opposite);
      const Real turned = greater(low, lesser(high, level));
      return kIsInteger ? turned * kStretch : clamped(turned);
    };
    r = channel(hue), g = channel(hue - two), b = channel(hue + two);
  }

  AUGPAD_PIXEL Real posterized(Real value, int bits) {
    const Real count = static_cast<Real>(1 << bits), step = (kWhite + kIsInteger) / count;
    return clamped(floor(value / step), count - 1) * step;
  }

  // From the range of the value's channel to all of black to white.
  AUGPAD_PIXEL Real stretched(Real value, Real lowest, Real highest) {
    const Real low = lowest == highest ? 0 : lowest;
    const Real span = lowest == highest ? kWhite : highest - lowest;
    // The small addition keeps a whole result from being truncated to the one below.
    return kIsInteger ? (value - low) * (kWhite / span) + kWhite * Real(0x1p-21)
                      : clamped((value - low) / span);
  }

  // Of a histogram's 256.
  AUGPAD_PIXEL int bin_of(Real value) {
    const Real scaled = kIsInteger ? value / kBinWidth : value * Real(255.999);
    return scaled > 0 ? static_cast<int>(clamped(scaled, 255)) : 0;
  }

  AUGPAD_PIXEL Real level_of(int bin) {
    return static_cast<Real>(bin) * (kIsInteger ? kBinWidth : Real(1.0 / 255));
  }
};

}  // namespace augpad
