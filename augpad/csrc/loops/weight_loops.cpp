// The filters' weights, for many outputs at once. They use + - * / alone, so every machine gets the
// same bits. Compiled once per instruction set; see gather_loops.cpp.
#include <math.h>
#include <string.h>

#include <type_traits>

#include "loops/resample_loops.h"

namespace augpad::resampling {
namespace {

using std::int32_t;

constexpr double kWhole = 0x1.8p52;  // beside this a double has no fraction, so adding it rounds

// The outputs of a call, with positions counted from the start of source pixel `base`. That keeps
// them small enough to be exact in a double.
struct Centres {
  double first, step, pixel, base, length;
  int count;

  // For each centre, the source pixel that holds the position `offset` from it, up to `length`.
  void find(int32_t* __restrict pixels, Index offset) const {
    const double start = first + static_cast<double>(offset) + 0.5, inverse = 1 / pixel;
    for (int i = 0; i < count; ++i) {
      // No position is whole, so this rounds down.
      const double whole = (start + step * i) * inverse - 0.5 + kWhole - kWhole + base;
      const double above = (whole + fabs(whole)) * 0.5;
      pixels[i] = static_cast<int32_t>((above + length - fabs(above - length)) * 0.5);
    }
  }
};

template <Filter Kind, class Weight>
void weigh(const Taps& all, const AxisScaling& axis, const Reach& reach, Index from, int count,
           double* __restrict values) {
  constexpr bool kFixed = std::is_integral_v<Weight>;
  const Index n = axis.length, m = axis.resized, width = all.width;
  const Index centre = (2 * (axis.start + axis.step * from) + 1) * n, base = centre / (2 * m);
  const Centres centres{static_cast<double>(centre - base * 2 * m),
                        static_cast<double>(2 * n * axis.step),
                        static_cast<double>(2 * m),
                        static_cast<double>(base),
                        static_cast<double>(n),
                        count};
  int32_t* __restrict firsts = all.first + from, * __restrict counts = all.count + from;
  centres.find(firsts, m - 1 - reach.before);
  centres.find(counts, m + reach.after);
  if (!kFixed) centres.find(all.nearest + from, 0);

  const double unit = static_cast<double>(reach.unit), inverse_unit = 1 / unit;
  double offsets[kBlock], totals[kBlock], scales[kBlock];
  for (int i = 0; i < count; ++i) {
    counts[i] -= firsts[i];
    offsets[i] =
        (firsts[i] - centres.base + 0.5) * centres.pixel - (centres.first + centres.step * i);
    totals[i] = 0;
  }
  for (int32_t tap = 0; tap < width; ++tap) {
    for (int i = 0; i < count; ++i) {
      const double distance = fabs(offsets[i] + tap * centres.pixel);
      const auto is_inside =
          static_cast<int32_t>(static_cast<std::uint32_t>(tap - counts[i]) >> 31);
      const double value = filter_at<Kind>(distance, unit, inverse_unit) * is_inside;
      totals[i] += value;
      values[Index{tap} * count + i] = kFixed ? totals[i] : value;
    }
  }
  for (int i = 0; i < count; ++i) scales[i] = (kFixed ? 1 << kWeightBits : 1) / totals[i];

  Weight* __restrict weights = static_cast<Weight*>(all.weights) + from * width;
  if constexpr (kFixed) {
    // The steps of the rounded running sum, so that they add up exactly.
    int32_t before[kBlock] = {};
    Weight pairs[kBlock][2];
    for (Index tap = 0; tap < width; tap += 2, values += 2 * count) {
      for (int i = 0; i < count; ++i) {
        const auto even = static_cast<int32_t>(values[i] * scales[i] + kWhole - kWhole);
        const auto odd = static_cast<int32_t>(values[count + i] * scales[i] + kWhole - kWhole);
        pairs[i][0] = static_cast<Weight>(even - before[i]);
        pairs[i][1] = static_cast<Weight>(odd - even);
        before[i] = odd;
      }
      for (int i = 0; i < count; ++i) memcpy(weights + i * width + tap, pairs[i], sizeof pairs[i]);
    }
  } else {
    for (int i = 0; i < count; ++i) {
      for (Index tap = 0; tap < width; ++tap) {
        weights[i * width + tap] = static_cast<Weight>(values[tap * count + i] * scales[i]);
      }
    }
  }
}

#define AUGPAD_BY_ARITHMETIC(kind) \
  {weigh<kind, std::int16_t>, weigh<kind, float>, weigh<kind, double>}

}  // namespace

const WeightLoops AUGPAD_LEVEL::weight_loops{
    {AUGPAD_BY_ARITHMETIC(Filter::box), AUGPAD_BY_ARITHMETIC(Filter::bilinear),
     AUGPAD_BY_ARITHMETIC(Filter::bicubic), AUGPAD_BY_ARITHMETIC(Filter::lanczos)}};

}  // namespace augpad::resampling
