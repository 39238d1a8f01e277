#include "resample/taps.h"

namespace augpad::resampling {
namespace {

const WeightLoops& weights = pick_weight_loops();

}  // namespace

Range find_sources(const AxisScaling& axis, Index outputs, Filter filter, bool antialias) {
  const Reach reach = reach_of(axis, filter, antialias);
  const Index n = axis.length, m = axis.resized;
  const Index low = axis.step > 0 ? axis.start : axis.start - (outputs - 1);
  return {std::max<Index>((2 * low + 1) * n - reach.before + m - 1, 0) / (2 * m),
          std::min(((2 * (low + outputs) - 1) * n + reach.after + m) / (2 * m), n)};
}

Taps make_taps(const AxisScaling& axis, Index outputs, Filter filter, bool antialias,
               Arithmetic arithmetic, Scratch& scratch) {
  const Index width = (count_taps(axis, filter, antialias) + 1) / 2 * 2;
  std::int32_t* const indices = scratch.take<std::int32_t>(3 * outputs);
  const Taps taps{width, indices, indices + outputs, indices + 2 * outputs,
                  scratch.take(checked_product(outputs, width * size_of_sum(arithmetic)))};
  const Reach reach = reach_of(axis, filter, antialias);
  const Weigh weigh = weights.weigh[static_cast<int>(filter)][static_cast<int>(arithmetic)];
  double* const values = scratch.take<double>(std::min(outputs, kBlock) * width);
  for (Index from = 0; from < outputs; from += kBlock) {
    weigh(taps, axis, reach, from, static_cast<int>(std::min(outputs - from, kBlock)), values);
  }
  return taps;
}

}  // namespace augpad::resampling
