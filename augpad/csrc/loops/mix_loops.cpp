// Compiled once per instruction set; see gather_loops.cpp.
#include "loops/mix_loops.h"

namespace augpad {
namespace {

template <class Real>
void blend(Byte* __restrict own, const Byte* __restrict partner, Index count, double share) {
  const Real given = static_cast<Real>(share), kept = 1 - given;
  for (Index i = 0; i < count; ++i) {
    Real& value = reinterpret_cast<Real*>(own)[i];
    value = value * kept + reinterpret_cast<const Real*>(partner)[i] * given;
  }
}

}  // namespace

const MixLoops AUGPAD_LEVEL::mix_loops{blend<float>, blend<double>};

}  // namespace augpad
