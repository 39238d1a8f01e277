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
  bool baseline, avx2, avx512;
};

Features detect() {
#if !defined(AUGPAD_X86)
  return {true, false, false};
#elif defined(_MSC_VER)
  int basic[4], extended[4];
  __cpuid(basic, 1);
  __cpuidex(extended, 7, 0);
  const auto has = [](unsigned word, unsigned bits) { return (word & bits) == bits; };
  const auto saved = static_cast<unsigned>(has(basic[2], 1u << 27) ? _xgetbv(0) : 0);
  return {has(basic[2], 1u << 9), has(saved, 0x06) && has(extended[1], 1u << 5 | 1u << 8),
          has(saved, 0xe6) && has(extended[1], 3u << 16 | 3u << 30) &&
              has(extended[2], 1u << 1 | 1u << 11)};
#else
  __builtin_cpu_init();
  return {__builtin_cpu_supports("ssse3") != 0,
          __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"),
          __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
              __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
              __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vnni")};
#endif
}

}  // namespace

Level level() {
  static const Level picked = [] {
    const char* wish = std::getenv("AUGPAD_SIMD");
    const auto is_wished = [wish](const char* name) {
      return wish && std::strcmp(wish, name) == 0;
    };
    const Features features = detect();
    if (!features.avx2 || is_wished("baseline")) return Level::AUGPAD_FOR_BASELINE;
    if (!features.avx512 || is_wished("avx2")) return Level::AUGPAD_FOR_AVX2;
    return Level::AUGPAD_FOR_AVX512;
  }();
  return picked;
}

const char* what_the_processor_lacks() {
  if (!detect().baseline) return "this processor lacks SSSE3";
  if (Level::AUGPAD_FOR_BASELINE != Level::baseline && !detect().avx2) {
    return "they were built for AVX2, which this processor lacks; AUGPAD_ALL_LEVELS=1 builds "
           "them for any";
  }
  return nullptr;
}

const Loops& loops = pick_gather_loops();

}  // namespace augpad
