// A Gaussian blur, with reflected borders. It mirrors ops/_filter.py.
#pragma once

#include "cuda/frames.h"
#include "pixels/boundary.h"
#include "pixels/colour.h"

namespace augpad {

// From the centre outwards.
template <class Real>
AUGPAD_PIXEL void weigh_bell(Real* weights, int radius, double decay, double least_weight) {
  const auto for_each_weight = [=](auto body) {
    double weight = decay, ratio = decay;
#pragma unroll 1
    for (int d = 1; d <= radius; ++d, ratio *= decay * decay, weight *= ratio)
      body(d, weight >= least_weight ? weight : 0);
  };
  double total = 1;
  for_each_weight([&](int, double weight) { total += 2 * weight; });
  weights[0] = static_cast<Real>(1 / total);
  for_each_weight([&](int d, double weight) { weights[d] = static_cast<Real>(weight / total); });
}

// `near(d)` gives the value at that offset.
template <int Radius, class Real, class Near>
AUGPAD_PIXEL Real blend_bell(const Real* weights, Near near) {
  Real sum = near(0) * weights[0];
#pragma unroll 4
  for (int d = 1; d <= Radius; ++d) sum += (near(-d) + near(d)) * weights[d];
  return sum;
}

// A block blurs a tile down its columns into the workspace, and from there along its rows.
template <class Pass, int Rank>
AUGPAD_PIXEL void blur_pass(const Pass& pass, const Work<Rank, Rank>& work) {
  using L = Levels<Pass::from>;
  using Real = typename L::Real;
  constexpr int kDown = Pass::row_radius, kAcross = Pass::column_radius;
  constexpr int kColumns = 64, kPitch = kColumns + 2 * kAcross, kWeights = kDown + kAcross + 2;
  constexpr int kRows = (static_cast<int>(Workspace::kBytes / sizeof(Real)) - kWeights) / kPitch;
  static_assert(kRows > 0);
  Real* const downwards = Workspace::claim<Real>();
  Real *const sideways = downwards + kDown + 1, *const tile = downwards + kWeights;
  if (threadIdx.x < 2) {
    weigh_bell(threadIdx.x ? sideways : downwards, threadIdx.x ? kAcross : kDown, pass.decay[0],
               pass.least_weight.template at<double>(0));
  }

  const auto blur = [&](const Picture& from, const Picture& to, Team team) {
    for_each_tile(to, kRows, kColumns, team, [&](Index top, Index left, int rows, int columns) {
#pragma unroll 1
      for (Index c = 0; c < to.channels; ++c) {
        __syncthreads();
        for_each_pixel(rows, columns + 2 * kAcross, alone(), [&](Index row, Index column) {
          const Index x = source_index(left + column - kAcross, from.width, Mode::reflect);
          tile[row * kPitch + column] = blend_bell<kDown>(downwards, [&](int d) {
            const Index y = source_index(top + row + d, from.height, Mode::reflect);
            return L::read(element_at(from, y, x, c));
          });
        });
        __syncthreads();
        for_each_pixel(rows, columns, alone(), [&](Index row, Index column) {
          const Real* const centre = tile + row * kPitch + column + kAcross;
          const Real sum = blend_bell<kAcross>(sideways, [=](int d) { return centre[d]; });
          L::write(element_at(to, top + row, left + column, c),
                   L::kIsInteger ? sum + Real(0.5) : sum);
        });
      }
    });
  };
  for_each_picture<Pass, Pass::is_along_depth ? Pass::d_axis : Pass::h_axis>(work, kAnyBlocks,
                                                                             blur);
}

}  // namespace augpad
