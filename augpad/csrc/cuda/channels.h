// Shuffles the channels, or replaces some of them. It mirrors ops/_channels.py.
#pragma once

#include "cuda/work.h"
#include "pixels/noise.h"

namespace augpad {

// The workspace has a word for each channel: the source's that it takes, or -1 for the fill.
template <class Pass, int Rank>
AUGPAD_PIXEL void channels_pass(const Pass& pass, const Work<Rank, Rank>& work) {
  const int channels = static_cast<int>(work.target.shape[Pass::c_axis]);
  const NoiseKey key{static_cast<Bits32>(pass.key[0]), static_cast<Bits32>(pass.key[1])};
  const auto lot = [=](int c) { return static_cast<Bits32>(noise_block(key, c, 0)) >> 1; };
  int* const sources = Workspace::claim<int>();
  for (int c = threadIdx.x; c < channels; c += kThreads) {
    const Bits32 own = lot(c);
    int rank = 0;
#pragma unroll 1
    for (int other = 0; other < channels; ++other) rank += lot(other) < own + (other < c);
    sources[Pass::shuffles ? rank : c] = rank < pass.dropped[0] ? -1 : c;
  }
  __syncthreads();
  for_each_index(work.target.shape, pass.order, work.team, [&](Indices<Rank> at) {
    Byte* const to = work.target[at];
    const Byte* const fill = pass.fill.element(at[Pass::c_axis], Pass::to_size);
    at[Pass::c_axis] = sources[at[Pass::c_axis]];
    copy_element(to, at[Pass::c_axis] < 0 ? fill : work.source[at], Pass::to_size);
  });
}

}  // namespace augpad
