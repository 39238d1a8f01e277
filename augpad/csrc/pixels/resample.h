// Resizing: which source pixels an output blends, and with what weights. ops/_taps.py does the
// same.
#pragma once

#include "pixels/elements.h"

namespace augpad::resampling {

enum class Filter { box, bilinear, bicubic, lanczos };  // but for the box, a number is a radius

// `Arithmetic::fixed` is for uint8. Weights are integers that sum to 2**14. A vertical sum drops 8
// bits, with halves rounded up, and so is an int16 with 6 bits of fraction that is not clamped. A
// horizontal sum is made a float32, divided by 2**20, rounded to the nearest or to even, and
// clamped.
//
// With floats a blend is `a + sum(w * (x - a))`, summed in the order of the taps, where `a` is the
// nearest pixel, or 0 if that is not finite. So a flat image keeps its value to the bit.
constexpr int kWeightBits = 14, kFractionBits = 6;

// For uint8, the axes may take turns as in Pillow, with a rounded and clamped picture between them.
// From version 13 on, Pillow takes the height first if that loses far more pixels than the width.
enum class Turns { none, width_first, cheaper_first };

// One axis of a resampling.
struct AxisScaling {
  Index first, length;  // the window of the source
  Index resized;        // the length that the window is resized to
  Index start, step;    // output index i is index `start + step * i` of that; `step` is 1 or -1
};

// The source index whose pixel is nearest to the centre of output `i`.
AUGPAD_PIXEL Index nearest_index(const AxisScaling& axis, Index i) {
  return axis.first + (2 * (axis.start + axis.step * i) + 1) * axis.length / (2 * axis.resized);
}

// Which pixel counts as the nearest. All but the first follow another library, rounding errors
// included, as those decide the ties. ops/_taps.py has their formulas.
enum class NearestRule { centre, pillow, torch, torch_exact };

// With n pixels resized to m, positions count steps of 1 / (2 * m) source pixels. Then the centre
// of source pixel j is at (2 * j + 1) * m, and that of output i at (2 * i + 1) * n.
struct Reach {
  Index unit;           // the distance that is 1 to the filter
  Index before, after;  // the greatest distances that have a weight
};

AUGPAD_PIXEL Reach reach_of(const AxisScaling& axis, Filter filter, bool antialias) {
  const Index unit = 2 * (antialias && axis.length > axis.resized ? axis.length : axis.resized);
  // An axis that keeps its length takes one pixel each, whatever the filter.
  if (filter == Filter::box || axis.length == axis.resized) return {unit, unit / 2 - 1, unit / 2};
  const Index radius = unit * static_cast<Index>(filter);
  return {unit, radius - 1, radius - 1};
}

// The most source pixels that one output blends.
AUGPAD_PIXEL Index count_taps(const AxisScaling& axis, Filter filter, bool antialias) {
  const Reach reach = reach_of(axis, filter, antialias);
  const Index most = (reach.before + reach.after) / (2 * axis.resized) + 1;
  return most < axis.length ? most : axis.length;
}

AUGPAD_PIXEL constexpr double sinc_term(int k) {
  return k == 0 ? 1 : -sinc_term(k - 1) / (2 * k * (2 * k + 1));
}

// sin(angle) / angle up to pi, from the angle's square, by the Taylor series.
template <int K = 0>
AUGPAD_PIXEL double sinc(double square) {
  constexpr double kTerm = sinc_term(K);
  if constexpr (K == 12) {
    return kTerm;
  } else {
    return kTerm + square * sinc<K + 1>(square);
  }
}

// A multiple of the filter's value. Nothing branches, so that compilers vectorise the callers.
template <Filter Kind>
AUGPAD_PIXEL double filter_at(double distance, double unit, double inverse_unit) {
  if constexpr (Kind == Filter::box) return 1;
  if constexpr (Kind == Filter::bilinear) return unit - distance;
  const double x = distance * inverse_unit;
  if constexpr (Kind == Filter::bicubic) {  // Keys's, with a = -1/2
    const double u = 2 - x, v = (1 - x + fabs(1 - x)) * 0.5;
    return 0.5 * u * u * (u - 1) + v * v * (1 - 2 * v);
  }
  // sinc(3 t) * sinc(t), where sin(3 t) is 3 sin(t) - 4 sin(t)**3.
  const double angle = x * (3.141592653589793 / 3), square = angle * angle, s = sinc(square);
  return s * s * (1 - square * (s * s) * (4.0 / 3));
}

}  // namespace augpad::resampling
