// Compiled once per instruction set, under the rules at the top of gather_loops.cpp. The formulas
// are split into short loops, whose rounds the processor can overlap.
#include "loops/tile_loops.h"

#include "loops/blocks.h"
#include "loops/byte_tables.h"
#include "pixels/lightness.h"

namespace augpad {
namespace {

#if defined(AUGPAD_X86) || defined(AUGPAD_NEON)  // elsewhere `Floats` is a float
inline Floats at_least(Floats x, Floats bound) { return most(x, bound); }
inline Floats at_most(Floats x, Floats bound) { return least(x, bound); }
#endif

using Block = BlockOf<float, Floats>;

template <class Function>
inline void change_values(float* const* planes, int count, Index length, Function function) {
  for (float* const* plane = planes; plane < planes + count; ++plane) {
    for (float *values = *plane, *end = values + length; values < end; values += kBlock)
      each(function, Block::at(values)).put(values);
  }
}

template <class Function>
inline void change_pixels(float* const* planes, Index length, Function function) {
  float *const a = planes[0], *const b = planes[1], *const c = planes[2];
  for (Index x = 0; x < length; x += Block::kWidth) {
    Triple<Floats> pixels;
    load_vector(pixels.x, a + x), load_vector(pixels.y, b + x), load_vector(pixels.z, c + x);
    pixels = function(pixels, x);
    store_vector(a + x, pixels.x), store_vector(b + x, pixels.y), store_vector(c + x, pixels.z);
  }
}

inline void planes_to_xyz(float* const* planes, float white, Index count) {
  change_values(planes, 3, count, [unit = 1 / white](Floats x) { return to_linear(x * unit); });
  change_pixels(planes, count, [](const Triple<Floats>& rgb, Index) { return to_xyz(rgb); });
}

AUGPAD_STAGE void to_lightness(float* const* planes, float white, Index count) {
  planes_to_xyz(planes, white, count);
  change_values(planes + 1, 1, count,
                [=](Floats y) { return lightness_of(to_lab_scale(y)) * white; });
}

AUGPAD_STAGE void relight(float* const* planes, float white, const float* lightness, float top,
                          Index count) {
  planes_to_xyz(planes, white, count);
  change_values(planes, 3, count, [](Floats x) { return to_lab_scale(x); });
  change_pixels(planes, count, [=, share = 1 / top](const Triple<Floats>& roots, Index x) {
    Floats wanted;
    load_vector(wanted, lightness + x);
    return with_lightness(roots, wanted * share);
  });
  change_values(planes, 3, count, [=](Floats x) { return from_linear(x) * white; });
}

template <class Bin>
void to_bins(Bin* __restrict bins, const float* values, float scale, Index count) {
  constexpr float kTop = static_cast<Bin>(-1);
  for (Index x = 0; x < count; ++x) {
    float level = values[x] * scale;
    level = level > 0 ? level : 0;
    bins[x] = static_cast<Bin>(static_cast<int>((level < kTop ? level : kTop) + 0.5f));
  }
}

void look_up_words(Bits16* __restrict levels, const Bits16* bins, Index count,
                   const Bits16* table) {
  for (Index x = 0; x < count; ++x) levels[x] = table[bins[x]];
}

template <class Bin>
void blend(float* __restrict to, Bin* const* levels, const float* across, float down, Index count) {
  const Bin *const a = levels[0], *const b = levels[1], *const c = levels[2], *const d = levels[3];
  for (Index x = 0; x < count; ++x) {
    const auto row = [share = across[x]](float left, float right) {
      return left * (1 - share) + right * share;
    };
    to[x] = row(a[x], b[x]) * (1 - down) + row(c[x], d[x]) * down;
  }
}

}  // namespace

const TileLoops AUGPAD_LEVEL::tile_loops{to_lightness,
                                         relight,
                                         {to_bins<Byte>, look_up_bytes, blend<Byte>},
                                         {to_bins<Bits16>, look_up_words, blend<Bits16>}};

}  // namespace augpad
