// The boundary rules: which source index lies at a position on the endless line.
#pragma once

#include "pixels/elements.h"

namespace augpad {

enum class Mode { constant, edge, reflect, symmetric, wrap };

// After how many positions the rule repeats; 0 if it only holds the edge or a constant.
AUGPAD_PIXEL Index period_of(Mode mode, Index extent) {
  return mode == Mode::reflect     ? 2 * extent - 2
         : mode == Mode::symmetric ? 2 * extent
         : mode == Mode::wrap      ? extent
                                   : 0;
}

// Gives -1 for the fill.
AUGPAD_PIXEL Index source_index(Index position, Index extent, Mode mode) {
  if (position >= 0 && position < extent) return position;
  if (mode == Mode::constant) return -1;
  const Index period = period_of(mode, extent);
  if (period == 0) return position < 0 ? 0 : extent - 1;
  const Index phase = (position % period + period) % period;
  return phase < extent ? phase : period - (mode == Mode::symmetric) - phase;
}

}  // namespace augpad
