// Compiled once per instruction set; see gather_loops.cpp.
#include "loops/mix_loops.h"

namespace augpad {
namespace {

template <class Real>
void blend(Byte* __restrict own, const Byte* __restrict partner, Index count, double share) {
  const Real given = static_cast<Real>(share), kept = 1 - given;
  const auto run = [&](Index begin, Index length) {
    for (Index i = 0; i < length; ++i) {
      Real& value = reinterpret_cast<Real*>(own)[begin + i];
      value = value * kept + reinterpret_cast<const Real*>(partner)[begin + i] * given;
    }
  };
  // Backwards like the samples, so that they are one stream, which can be fetched ahead.
  constexpr Index kBlock = 128 / sizeof(Real), kAhead = 4096;
  for (; count >= kBlock; count -= kBlock) {
    const Index ahead = count * Index{sizeof(Real)} - kAhead;
    prefetch_at(partner, ahead), prefetch_at(partner, ahead - 64);
    run(count - kBlock, kBlock);
  }
  run(0, count);
}

void add_bytes(float* __restrict sums, const Byte* __restrict bytes, Index count, float weight,
               bool is_first) {
  for (Index i = 0; is_first && i < count; ++i) sums[i] = bytes[i] * weight;
  for (Index i = 0; !is_first && i < count; ++i) sums[i] += bytes[i] * weight;
}

}  // namespace

const MixLoops AUGPAD_LEVEL::mix_loops{blend<float>, blend<double>, add_bytes};

}  // namespace augpad
