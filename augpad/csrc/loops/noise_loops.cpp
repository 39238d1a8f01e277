// Compiled once per instruction set, under the rules at the top of gather_loops.cpp.
#include "loops/noise_loops.h"

namespace augpad {
namespace {

constexpr Index kBlocks = 64;  // that are encrypted together

void pick(float* __restrict to, NoiseKey key, Index first, Index count, const float* table) {
  for (const Index end = first + count; first < end;) {
    const Index block = first / 4, skipped = first % 4;
    const Index taken = end - first < 4 * kBlocks - skipped ? end - first : 4 * kBlocks - skipped;
    const auto low = static_cast<Bits32>(block), high = static_cast<Bits32>(block >> 32);
    const auto blocks = static_cast<Bits32>((skipped + taken + 63) / 64 * 16);  // whole vectors
    Bits32 words[2 * kBlocks];
    for (Index i = 0; i < blocks; ++i) {
      Bits32 a = low + static_cast<Bits32>(i), b = high + (a < low);
      threefry(key, a, b);
      words[2 * i] = a & (kQuantiles - 1) * 0x10001,
                words[2 * i + 1] = b & (kQuantiles - 1) * 0x10001;
    }
    Bits16 picks[4 * kBlocks];
    memcpy(picks, words, sizeof picks);  // lowest bits first
    // Volatile, or compilers make vector gathers, which are slower than plain loads.
    const volatile Bits16* const own = picks + skipped;
    Index i = 0;
    for (; i + 8 <= taken; i += 8) {
      for (Index k = i; k < i + 8; ++k) to[k] = table[own[k]];
    }
    for (; i < taken; ++i) to[i] = table[own[i]];
    first += taken, to += taken;
  }
}

}  // namespace

const NoiseLoops AUGPAD_LEVEL::noise_loops{pick};

}  // namespace augpad
