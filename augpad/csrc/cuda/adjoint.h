// The gradient of a gather. It mirrors ops/_adjoint.py. Each element sums the gradients of the
// outputs that read it, so nothing is added atomically, and every run gives the same bits.
#pragma once

#include "cuda/work.h"
#include "pixels/boundary.h"

namespace augpad {

// The positions `first`, `first + step` and so on, up to `last`.
struct Series {
  Index first, last, step;
};

// Of the positions from `low` to `high`, those at which the boundary rule gives `index`.
AUGPAD_PIXEL Few<Series, 2> positions_of(Index index, Index extent, Mode mode, Index low,
                                         Index high) {
  const Series none{0, -1, 1};
  const Index period = period_of(mode, extent);
  if (period == 0) {
    const bool holds = mode != Mode::constant;
    return {Series{holds && index == 0 ? low : most(index, low),
                   holds && index == extent - 1 ? high : least(index, high), 1},
            none};
  }
  const auto every = [=](Index phase) {
    return Series{low + ((phase - low) % period + period) % period, high, period};
  };
  const Index mirrored = period - (mode == Mode::symmetric) - index;
  return {every(index),
          mirrored >= extent && mirrored < period && mode != Mode::wrap ? every(mirrored) : none};
}

// Over the target's axes from `Axis` on. `from` is the gradient, with the earlier ones taken.
template <int Axis, class Pass, int From, int To>
AUGPAD_PIXEL double sum_of_readers(const Pass& pass, const Strided<From>& gradient,
                                   const Byte* from, const Indices<To>& at,
                                   const Indices<To>& shape) {
  if constexpr (Axis == To) {
    return read_real<double>(from, Pass::from);
  } else {
    constexpr int kPlace = decltype(pass.places){}[Axis];
    const auto sum_at = [&](Index output) {
      return sum_of_readers<Axis + 1>(pass, gradient, from + output * gradient.strides[kPlace], at,
                                      shape);
    };
    if constexpr (!decltype(pass.moves){}[Axis]) {
      return sum_at(at[Axis]);
    } else {
      const Index start = pass.starts[Axis], step = pass.paces[Axis];
      const Index end = start + step * (gradient.shape[kPlace] - 1);
      const Few<Series, 2> both = positions_of(at[Axis], shape[Axis], pass.modes[Axis],
                                               least(start, end), most(start, end));
      double sum = 0;
#pragma unroll 1
      for (int half = 0; half < 2; ++half) {
        const Series series = half ? both[1] : both[0];
#pragma unroll 1
        for (Index position = series.first; position <= series.last; position += series.step)
          sum += sum_at((position - start) * step);
      }
      return sum;
    }
  }
}

template <class Pass, int From, int To>
AUGPAD_PIXEL void adjoint_pass(const Pass& pass, const Work<From, To>& work) {
  for_each_index(work.target.shape, pass.order, work.team, [&](const Indices<To>& at) {
    write_real(work.target[at], Pass::to,
               sum_of_readers<0>(pass, work.source, work.source.data, at, work.target.shape));
  });
}

}  // namespace augpad
