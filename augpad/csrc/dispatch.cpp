// Picks the loops for this processor.
#include <cstdlib>
#include <cstring>

#include "loops/loops.h"

#if defined(AUGPAD_X86) && defined(_MSC_VER)
#include <intrin.h>
#endif

namespace augpad {
namespace {

struct Features {
  bool baseline, avx2;
};

Features detect() {
#if !defined(AUGPAD_X86)
  return {true, false};
#elif defined(_MSC_VER)
  int basic[4], extended[4];
  __cpuid(basic, 1);
  __cpuidex(extended, 7, 0);
  const bool saves_ymm = (basic[2] >> 27 & 1) && (_xgetbv(0) & 6) == 6;
  return {(basic[2] >> 9 & 1) != 0, saves_ymm && (extended[1] >> 5 & 1)};
#else
  __builtin_cpu_init();
  return {__builtin_cpu_supports("ssse3") != 0, __builtin_cpu_supports("avx2") != 0};
#endif
}

}  // namespace

bool uses_avx2() {
  static const bool uses = [] {
    const char* wish = std::getenv("AUGPAD_SIMD");
    return detect().avx2 && !(wish && std::strcmp(wish, "baseline") == 0);
  }();
  return uses;
}

bool processor_runs_baseline() { return detect().baseline; }

const Loops& loops = pick_gather_loops();

}  // namespace augpad
