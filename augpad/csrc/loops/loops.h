// The innermost loops. Their files are compiled once per instruction set, and one is picked at
// import.
#pragma once

#include "basics.h"

#if defined(_MSC_VER) && defined(AUGPAD_X86)
#include <xmmintrin.h>
#endif

// Each file in this folder defines its table of loops in the namespace AUGPAD_LEVEL.
#if !defined(AUGPAD_LEVEL)
#define AUGPAD_LEVEL baseline
#endif

#define AUGPAD_DECLARE_AT(level, Table, name) \
  namespace level {                           \
  extern const Table name;                    \
  }

// A build need not have every level. These name the one that serves a processor of each, and on
// x86 the build defines them.
#if !defined(AUGPAD_X86)
#define AUGPAD_FOR_BASELINE baseline
#define AUGPAD_FOR_AVX2 baseline
#define AUGPAD_FOR_AVX512 baseline
#endif

// These declare a table of loops at each level, and `pick_<name>()`, which gives the one to run.
// The second is for the files that CMakeLists.txt also compiles for AVX-512.
#define AUGPAD_DECLARE_UP_TO(widest, Table, name)                \
  AUGPAD_DECLARE_AT(AUGPAD_FOR_BASELINE, Table, name)            \
  AUGPAD_DECLARE_AT(AUGPAD_FOR_AVX2, Table, name)                \
  AUGPAD_DECLARE_AT(widest, Table, name)                         \
  static inline const Table& pick_##name() {                     \
    return level() == Level::avx512 ? widest::name               \
           : level() == Level::avx2 ? AUGPAD_FOR_AVX2::name      \
                                    : AUGPAD_FOR_BASELINE::name; \
  }
#define AUGPAD_DECLARE_LOOPS(Table, name) AUGPAD_DECLARE_UP_TO(AUGPAD_FOR_AVX2, Table, name)
#define AUGPAD_DECLARE_AVX512_LOOPS(Table, name) \
  AUGPAD_DECLARE_UP_TO(AUGPAD_FOR_AVX512, Table, name)

// Stages stay apart, or compilers hoist a whole run's offsets out of the loops and spill them.
// Within a stage all is inlined, or its loop is not vectorised.
#if defined(_MSC_VER)
#define AUGPAD_APART __declspec(noinline)
#define AUGPAD_STAGE __declspec(noinline)
#else
#define AUGPAD_APART __attribute__((noinline))
#define AUGPAD_STAGE __attribute__((noinline, flatten))
#endif

namespace augpad {

// `avx2` includes BMI2. `avx512` is F, BW, DQ, VL, VBMI and VNNI: Ice Lake, Zen 4 and later.
enum class Level { baseline, avx2, avx512 };
constexpr const char* kLevelNames[] = {"baseline", "avx2", "avx512"};

// The widest that this build and the processor have, and that AUGPAD_SIMD allows.
Level level();
// Null if the processor runs some level of this build.
const char* what_the_processor_lacks();

constexpr Index kLane = 16;  // bytes in the widest table look-up that x86 and Arm share

// Asks the cache for the byte at `offset` from `base`, which need not exist.
static inline void prefetch_at(const Byte* base, Index offset) {
  [[maybe_unused]] const char* address =
      reinterpret_cast<const char*>(reinterpret_cast<std::uintptr_t>(base) + offset);
#if !defined(_MSC_VER)
  __builtin_prefetch(address);
  asm volatile("");  // or GCC drops the calls of a function that does nothing else
#elif defined(AUGPAD_X86)
  _mm_prefetch(address, _MM_HINT_T0);
#endif
}

// One level of a loop: how often it runs, and how far each pass moves the two pointers.
struct Stride {
  Index count, dst, src;
};
constexpr Stride kOnce{1, 0, 0};

// A recipe for one lane of output: bytes picked from a few lanes of the source, and from the fill.
struct Chunk {
  static constexpr int kMaxWindows = 4;
  static constexpr Byte kNothing = 0x80;

  alignas(kLane) Byte picks[kMaxWindows][kLane];  // per window: a byte's place in it, or kNothing
  Byte fill_mask[kLane];
  Index offsets[kMaxWindows];  // where each window starts in the source
  Index at;                    // where the lane starts in the output
  int windows;                 // at least 1, and equal in chunks that are written together
};

// Writes `(src - shift) * scale`. The coefficients are one each, or one per element.
using Convert = void (*)(Byte* dst, const Byte* src, Index count, const float* shift,
                         const float* scale, bool per_element);

using ConvertWide = void (*)(Byte* dst, const Byte* src, Index count, const double* shift,
                             const double* scale, bool per_element);  // the same in float64

struct Loops {
  // Copies `bytes` at each point of a two-level loop.
  void (*copy)(Byte* dst, const Byte* src, Index bytes, const Stride& outer, const Stride& inner);
  // Writes each chunk at each point of a two-level loop. `fill` lines up with `dst`, or is null.
  // If the first two chunks are neighbours in the output, all must come in such pairs.
  void (*shuffle)(const Chunk* chunks, std::size_t count, Byte* dst, const Byte* src,
                  const Byte* fill, const Stride& outer, const Stride& inner);
  // Null for a pair of types that has no loop.
  Convert (*converter)(Scalar from, Scalar to);
  ConvertWide (*wide_converter)(Scalar from);
  // Threefry-2x32-20 on `count` blocks, in place.
  void (*encrypt)(const std::uint32_t* key0, const std::uint32_t* key1, std::uint32_t* word0,
                  std::uint32_t* word1, int count);
};

AUGPAD_DECLARE_LOOPS(Loops, gather_loops)
extern const Loops& loops;  // the gather loops that were picked

}  // namespace augpad
