// Puts each value through a formula, with the steps of pixels/curve.h. It mirrors ops/_curve.py.
#pragma once

#include "cuda/work.h"
#include "pixels/curve.h"
#include "pixels/noise.h"

namespace augpad {

// Fills the registers of the statistics that the formula reads. They are of the finite values.
template <class Pass, class Real, int Rank>
AUGPAD_PIXEL void take_statistics(const Pass& pass, const Strided<Rank>& source, Real* registers) {
  using Operands = decltype(pass.operands);
  constexpr bool kNeedsMoments = Operands::has(kMean) || Operands::has(kDeviation);
  const auto survey = [&](auto body) {
    for_each_index(source.shape, pass.order, alone(), [&](const Indices<Rank>& at) {
      const Real value = read_real<Real>(source[at], Pass::from);
      if (value - value == 0) body(value);
    });
  };
  if constexpr (kNeedsMoments || Operands::has(kLeast) || Operands::has(kGreatest)) {
    Real low = static_cast<Real>(bit_cast<float>(0x7f800000)), high = -low;  // infinite
    survey([&](Real x) { low = x < low ? x : low, high = x > high ? x : high; });
    registers[kLeast] = over_block(low, [](Real a, Real b) { return a < b ? a : b; });
    registers[kGreatest] = over_block(high, [](Real a, Real b) { return a > b ? a : b; });
  }
  if constexpr (kNeedsMoments) {
    // From a value of its own, so that a flat image has no deviation at all.
    const double origin = registers[kLeast] <= registers[kGreatest] ? registers[kLeast] : 0;
    double count = 0, sum = 0, squares = 0;
    survey([&](Real x) { count += 1, sum += x - origin; });
    count = sum_over_block(count), count = count > 0 ? count : 1;
    const double mean = sum_over_block(sum) / count;
    survey([&](Real x) { squares += (x - origin - mean) * (x - origin - mean); });
    registers[kMean] = static_cast<Real>(origin + mean);
    registers[kDeviation] = static_cast<Real>(sqrt(sum_over_block(squares) / count));
  }
}

// Takes the steps from this one on, and gives the last one's result.
template <int Step, class Pass, class Real>
AUGPAD_PIXEL Real evaluate(const Pass& pass, Real* registers) {
  constexpr decltype(pass.steps) kSteps;
  const auto operand = [&](int n) { return registers[pass.operands[3 * Step + n]]; };
  const Real result = curve_step<kSteps[Step]>(operand(0), operand(1), operand(2));
  if constexpr (Step + 1 == kSteps.size) {
    return result;
  } else {
    registers[kFirstNumber + Pass::numbers_each + Step] = result;
    return evaluate<Step + 1>(pass, registers);
  }
}

template <class Pass, int Rank>
AUGPAD_PIXEL void curve_pass(const Pass& pass, const Work<Rank, Rank>& work) {
  using Real = RealFor<Pass::from, Pass::to>;
  using Operands = decltype(pass.operands);
  constexpr int kChannelAxis = Pass::per_channel ? Pass::c_axis : -1;
  constexpr bool kSurveys = Operands::has(kLeast) || Operands::has(kGreatest) ||
                            Operands::has(kMean) || Operands::has(kDeviation);

  // For the whole sample, or for one channel of it.
  const auto make = [&](Index channel, Team team) {
    Strided<Rank> source = work.source, target = work.target;
    source.data += channel * source.stride(kChannelAxis);
    target.data += channel * target.stride(kChannelAxis);
    if constexpr (kChannelAxis >= 0) source.shape[kChannelAxis] = target.shape[kChannelAxis] = 1;
    Real registers[kFirstNumber + Pass::numbers_each + decltype(pass.steps)::size] = {};
    take_statistics(pass, source, registers);
    const Index first_number = Pass::curves > 1 ? channel * Pass::numbers_each : 0;
#pragma unroll
    for (int i = 0; i < Pass::numbers_each; ++i)
      registers[kFirstNumber + i] = static_cast<Real>(pass.numbers[first_number + i]);
    source.data = source[pass.starts];

    for_each_index(target.shape, pass.order, team, [&](const Indices<Rank>& at) {
      registers[kValue] = read_real<Real>(source[at], Pass::from);
      if constexpr (Operands::has(kNoise)) {
        Index place = pass.places[0];
#pragma unroll
        for (int axis = 0; axis < Rank; ++axis)
          place += (axis == kChannelAxis ? channel : at[axis]) * pass.places[1 + axis];
        const NoiseKey key{static_cast<Bits32>(pass.key[0]), static_cast<Bits32>(pass.key[1])};
        registers[kNoise] = read_element<float>(pass.quantiles.data + 4 * quantile_at(key, place));
      }
      write_real(target[at], Pass::to, evaluate<0>(pass, registers));
    });
  };
  for_each_part(work.target.length(kChannelAxis), work.team, kSurveys ? kFewBlocks : kAnyBlocks,
                make);
}

}  // namespace augpad
