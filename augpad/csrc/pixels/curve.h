// The operations of a curve: a formula that makes each value of an image from the old one.
// ops/_curve.py takes the same steps, in the same precision.
#pragma once

#include "pixels/elements.h"

namespace augpad {

enum class CurveStep {
  add,
  subtract,
  multiply,
  divide,
  minimum,
  maximum,
  less,
  equal,
  where,
  real,
  sqrt,
  power
};

// The first registers. The numbers follow them, and then the result of each step.
enum { kValue, kLeast, kGreatest, kMean, kDeviation, kNoise, kFirstNumber };

// |x| to the power of y, with the sign of x, for a y above 0. C libraries and devices would each
// round in their own way, so this is made of sums and products.
template <class Real>
AUGPAD_PIXEL Real signed_power(Real x, Real y) {
  constexpr bool kIsSingle = sizeof(Real) == 4;
  using Bits = TypeIf<kIsSingle, int, Index>;
  constexpr int kFraction = kIsSingle ? 23 : 52, kBias = kIsSingle ? 127 : 1023;
  constexpr int kLogTerms = kIsSingle ? 5 : 11, kExpTerms = kIsSingle ? 8 : 14;
  constexpr double kLn2 = 0.6931471805599453;
  const Real size = x < 0 ? -x : x;
  const Bits bits = bit_cast<Bits>(size), field = bits >> kFraction & (2 * kBias + 1);
  Real fraction = bit_cast<Real>((bits & ((Bits{1} << kFraction) - 1)) | Bits{kBias} << kFraction);
  const bool is_high = fraction >= Real(1.4142135623730951);
  fraction = is_high ? fraction * Real(0.5) : fraction;
  const Real z = (fraction - 1) / (fraction + 1), square = z * z;
  Real series = 0;
  for (int n = kLogTerms; n--;) series = series * square + Real(2 / kLn2 / (2 * n + 1));
  Real exponent = y * (static_cast<Real>(static_cast<int>(field) - kBias + is_high) + z * series);
  const bool vanishes = !(exponent >= 1 - kBias) | (field == 0);
  exponent = vanishes ? 0 : exponent < kBias + 2 ? exponent : kBias + 2;
  int whole = static_cast<int>(exponent + Real(kBias + 0.5)) - kBias;  // the nearest
  whole = whole < kBias ? whole : kBias;
  const Real rest = (exponent - static_cast<Real>(whole)) * Real(kLn2);
  Real result = 1;
  for (int n = kExpTerms; --n;) result = result * (rest * Real(1.0 / n)) + 1;
  result = vanishes ? 0 : result * bit_cast<Real>(static_cast<Bits>(whole + kBias) << kFraction);
  return (y == 1) | (field == 2 * kBias + 1) ? x : x < 0 ? -result : result;
}

// As in an expression, nothing fails: a division by 0 and the root of a negative number give 0.
template <CurveStep Step, class Real>
AUGPAD_PIXEL Real curve_step(Real a, Real b, Real c) {
  switch (Step) {
    case CurveStep::add:
      return a + b;
    case CurveStep::subtract:
      return a - b;
    case CurveStep::multiply:
      return a * b;
    case CurveStep::divide:
      return b == 0 ? 0 : a / b;
    case CurveStep::minimum:
      return b < a ? b : a;
    case CurveStep::maximum:
      return a < b ? b : a;
    case CurveStep::less:
      return a < b ? Real(1) : Real(0);
    case CurveStep::equal:
      return a == b ? Real(1) : Real(0);
    case CurveStep::where:
      return a != 0 ? b : c;
    case CurveStep::real:
      return a;
    case CurveStep::sqrt:
      return static_cast<Real>(sqrt(a > 0 ? a : 0));
    default:
      return signed_power(a, b);
  }
}

}  // namespace augpad
