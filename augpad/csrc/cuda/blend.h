// Sums chains of passes that start from one image, as passes/blend_pass.cpp explains.
#pragma once

#include "cuda/work.h"

namespace augpad {

// The held memory has the sums, and then the image that the chains start from.
template <class Pass, int Rank>
AUGPAD_PIXEL void blend_pass(const Pass& pass, const Work<Rank, Rank>& work) {
  using Real = RealFor<Pass::to>;
  Real* const sums = reinterpret_cast<Real*>(work.held);
  Byte* const original = work.held + count_of(work.target.shape) * sizeof(Real);
  const Real weight = static_cast<Real>(pass.weight[0]);
  for_each_index(work.target.shape, pass.order, work.team, [&](const Indices<Rank>& at) {
    const Byte* const from = work.source[at];
    Byte* const to = work.target[at];
    const Index offset = to - work.target.data;
    Real& sum = sums[offset / Pass::to_size];
    sum = (Pass::is_first ? 0 : sum) + read_real<Real>(from, Pass::to) * weight;
    if (Pass::is_first) copy_element(original + offset, from, Pass::to_size);
    if (Pass::is_last) return write_real(to, Pass::to, sum);
    copy_element(to, original + offset, Pass::to_size);
  });
}

}  // namespace augpad
