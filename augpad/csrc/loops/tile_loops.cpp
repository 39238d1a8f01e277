// Compiled once per instruction set, under the rules at the top of gather_loops.cpp.
#include "loops/tile_loops.h"

#include "pixels/lightness.h"

namespace augpad {
namespace {

AUGPAD_STAGE void to_lightness(float* const* planes, float white, Index count) {
  float* __restrict const red = planes[0];
  const float* __restrict green = planes[1], * __restrict blue = planes[2], unit = 1 / white;
  for (Index x = 0; x < count; ++x)
    red[x] = lightness_of(lab_roots(red[x] * unit, green[x] * unit, blue[x] * unit)) * white;
}

// Two loops, as one would be too long for the processor to overlap its rounds.
AUGPAD_STAGE void relight(float* const* planes, float white, const float* __restrict lightness,
                          float top, Index count) {
  float* __restrict red = planes[0], * __restrict green = planes[1], * __restrict blue = planes[2];
  const float unit = 1 / white, share = 1 / top;
  for (Index x = 0; x < count; ++x) {
    const Triple roots = lab_roots(red[x] * unit, green[x] * unit, blue[x] * unit);
    red[x] = roots.x, green[x] = roots.y, blue[x] = roots.z;
  }
  for (Index x = 0; x < count; ++x) {
    const Triple lit = with_lightness({red[x], green[x], blue[x]}, lightness[x] * share);
    red[x] = lit.x * white, green[x] = lit.y * white, blue[x] = lit.z * white;
  }
}

void to_bins(Bits16* __restrict bins, const float* values, float scale, float top, Index count) {
  for (Index x = 0; x < count; ++x) {
    float level = values[x] * scale;
    level = level > 0 ? level : 0;
    bins[x] = static_cast<Bits16>(static_cast<int>((level < top ? level : top) + 0.5f));
  }
}

void blend(float* __restrict levels, const Bits16* bins, const Bits16* above, const Bits16* below,
           Index pitch, const Bits16* lefts, const float* across, float down, Index count) {
  constexpr Index kRun = 128;
  for (Index done = 0; done < count; done += kRun) {
    const Index some = count - done < kRun ? count - done : kRun;
    Bits32 places[kRun], upper[kRun], lower[kRun];
    for (Index x = 0; x < some; ++x)
      places[x] = bins[done + x] * static_cast<Bits32>(pitch) + lefts[done + x];
    for (Index x = 0; x < some; ++x) {  // one load takes two tiles, the left in its low half
      const Index place = const_cast<const volatile Bits32*>(places)[x];
      memcpy(upper + x, above + place, sizeof(Bits32));
      memcpy(lower + x, below + place, sizeof(Bits32));
    }
    for (Index x = 0; x < some; ++x) {
      const auto row = [share = across[done + x]](Bits32 pair) {
        return static_cast<float>(static_cast<int>(pair & 0xffff)) * (1 - share) +
               static_cast<float>(static_cast<int>(pair >> 16)) * share;
      };
      levels[done + x] = row(upper[x]) * (1 - down) + row(lower[x]) * down;
    }
  }
}

}  // namespace

const TileLoops AUGPAD_LEVEL::tile_loops{to_lightness, relight, to_bins, blend};

}  // namespace augpad
