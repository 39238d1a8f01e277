// Adjusts colours, with the formulas of pixels/colour.h. It mirrors ops/_colour.py.
#pragma once

#include "cuda/frames.h"
#include "pixels/colour.h"

namespace augpad {

// For one picture, which has 1 or 3 channels.
template <Scalar Type>
struct Colours : Levels<Type> {
  using L = Levels<Type>;
  using Real = typename L::Real;
  using Pixel = Few<Real, 3>;  // a grey picture has its value three times

  const Picture &from, &to;
  Team team;

  Pixel pixel_at(Index row, Index column) const {
    const auto value = [&](int c) { return L::read(element_at(from, row, column, is_rgb() * c)); };
    return {value(0), value(1), value(2)};
  }
  bool is_rgb() const { return from.channels == 3; }
  Real grey_of(const Pixel& p) const { return is_rgb() ? L::grey_of(p[0], p[1], p[2]) : p[0]; }

  // Every block goes through all of the source, for a statistic.
  template <class Body>
  void survey(Body body) const {
    for_each_pixel(from.height, from.width, alone(),
                   [&](Index y, Index x) { body(pixel_at(y, x)); });
  }

  template <class Change>
  void change_pixels(Change change) const {
    for_each_pixel(to.height, to.width, team, [&](Index row, Index column) {
      Pixel pixel = pixel_at(row, column);
      change(pixel);
#pragma unroll
      for (int c = 0; c < 3; ++c) {
        if (c < to.channels) L::write(element_at(to, row, column, c), pixel[c]);
      }
    });
  }

  // `formula(value, channel)` gives the new value.
  template <class Formula>
  void change_values(Formula formula) const {
    change_pixels([&](Pixel& p) { p = {formula(p[0], 0), formula(p[1], 1), formula(p[2], 2)}; });
  }

  void contrast(Real factor) const {
    double sum = 0;
    survey([&](const Pixel& pixel) { sum += grey_of(pixel); });
    const double count = static_cast<double>(from.height * from.width);
    const Real mean = static_cast<Real>(sum_over_block(sum) / count);
    change_values([=](Real value, int) { return L::away_from(mean, value, factor); });
  }

  void autocontrast() const {
    Pixel lows = pixel_at(0, 0), highs = lows;
    survey([&](const Pixel& pixel) {
#pragma unroll
      for (int c = 0; c < 3; ++c)
        lows[c] = lesser(lows[c], pixel[c]), highs[c] = greater(highs[c], pixel[c]);
    });
#pragma unroll
    for (int c = 0; c < 3; ++c) {
      lows[c] = over_block(lows[c], [](Real a, Real b) { return lesser(a, b); });
      highs[c] = over_block(highs[c], [](Real a, Real b) { return greater(a, b); });
    }
    change_values([&](Real value, int c) { return L::stretched(value, lows[c], highs[c]); });
  }

  // Pillow's rule. Each thread looks after one bin of each channel.
  void equalize() const {
    static_assert(kThreads == 256);
    struct Histogram {
      Bits32 counts[256];
      Byte new_bins[256];
      bool changes;
    };
    Histogram* const all = Workspace::claim<Histogram>();
    const int own = threadIdx.x;
    for (int c = 0; c < 3; ++c) all[c].counts[own] = 0;
    __syncthreads();
    survey([&](const Pixel& pixel) {
#pragma unroll
      for (int c = 0; c < 3; ++c) atomicAdd(&all[c].counts[L::bin_of(pixel[c])], 1u);
    });
    __syncthreads();
#pragma unroll 1
    for (int c = 0; c < 3; ++c) {
      Index below = 0, in_highest = 0;
      for (int bin = 0; bin < 256; ++bin) {
        const Bits32 count = all[c].counts[bin];
        below += bin < own ? count : 0, in_highest = count ? count : in_highest;
      }
      const Index step = (from.height * from.width - in_highest) / 255;
      if (own == 0) all[c].changes = step > 0;
      all[c].new_bins[own] = static_cast<Byte>(least((below + step / 2) / most(step, 1), 255));
    }
    __syncthreads();
    change_values([=](Real value, int c) {
      return all[c].changes ? L::level_of(all[c].new_bins[L::bin_of(value)]) : value;
    });
  }
};

template <class Pass, int Rank>
AUGPAD_PIXEL void colour_pass(const Pass& pass, const Work<Rank, Rank>& work) {
  using L = Levels<Pass::from>;
  using Real = typename L::Real;
  using Pixel = Few<Real, 3>;
  // The code of an adjustment that cannot be drawn is left out.
  const Adjustment chosen = pass.adjustments[pass.chosen[0]];
  const auto is = [=](Adjustment kind) {
    return decltype(pass.possible)::has(kind) && chosen == kind;
  };
  const bool surveys =
      is(Adjustment::contrast) || is(Adjustment::autocontrast) || is(Adjustment::equalize);
  const Real amount = static_cast<Real>(pass.amount[0]);
  const Real sixths = static_cast<Real>(6 * pass.amount[0]);

  const auto adjust = [&](const Picture& from, const Picture& to, Team team) {
    const Colours<Pass::from> colours{{}, from, to, team};
    if (is(Adjustment::contrast)) return colours.contrast(amount);
    if (is(Adjustment::autocontrast)) return colours.autocontrast();
    if (is(Adjustment::equalize)) return colours.equalize();
    colours.change_pixels([&](Pixel& pixel) {
      const Real grey = colours.grey_of(pixel);
      if (is(Adjustment::hue) && colours.is_rgb())
        L::turn_hue(pixel[0], pixel[1], pixel[2], sixths);
#pragma unroll
      for (int c = 0; c < 3; ++c) {
        Real& value = pixel[c];
        if (is(Adjustment::brightness)) value = L::clamped(value * amount);
        if (is(Adjustment::saturation) && colours.is_rgb())
          value = L::away_from(grey, value, amount);
        if (is(Adjustment::grey)) value = grey;
        if (is(Adjustment::invert) || (is(Adjustment::solarize) && value >= amount))
          value = L::kWhite - value;
        if (is(Adjustment::posterize))
          value = L::posterized(value, static_cast<int>(pass.amount[0]));
      }
    });
  };
  for_each_picture<Pass>(work, surveys ? kFewBlocks : kAnyBlocks, adjust);
}

}  // namespace augpad
