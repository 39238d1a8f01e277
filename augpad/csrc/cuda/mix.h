// Mixes each sample with its partner, by a share or in a box. It mirrors ops/_mix.py.
#pragma once

#include "cuda/work.h"

namespace augpad {

// It reads the partner beside its own sample, so it is the only pass of its route.
template <class Pass, int Rank>
AUGPAD_PIXEL void mix_pass(const Pass& pass, const Work<Rank, Rank>& work) {
  using Real = RealFor<Pass::to>;
  const Index shift = pass.shift[0], samples = work.samples;
  const Index partner =
      shift < 0 ? samples - 1 - work.sample : (work.sample + samples - shift % samples) % samples;
  const Index to_partner = (partner - work.sample) * work.sample_stride;
  const Real given = static_cast<Real>(pass.share[0]) * Real(0x1p-24);
  for_each_index(work.target.shape, pass.order, work.team, [&](const Indices<Rank>& at) {
    const Byte *const own = work.source[at], *const other = own + to_partner;
    if (Pass::blends && pass.share[0] != 0) {
      const Real kept = read_real<Real>(own, Pass::to) * (1 - given);
      return write_real(work.target[at], Pass::to, kept + read_real<Real>(other, Pass::to) * given);
    }
    const Index y = index_along<Pass::h_axis>(at), x = index_along<Pass::w_axis>(at);
    const bool is_inside =
        y >= pass.box[0] && y < pass.box[1] && x >= pass.box[2] && x < pass.box[3];
    copy_element(work.target[at], is_inside ? other : own, Pass::to_size);
  });
}

}  // namespace augpad
