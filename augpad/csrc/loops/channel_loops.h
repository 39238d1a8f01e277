// Reorders the channels of packed pixels.
#pragma once

#include "loops/loops.h"

namespace augpad {

struct ChannelLoops {
  // Makes `count` lanes, which start `step` bytes apart. Each byte is that of the source's lane
  // which `picks` names, or that of `fill` where the pick is `Chunk::kNothing`.
  void (*reorder)(Byte* to, const Byte* from, Index count, Index step, const Byte* picks,
                  const Byte* fill);
};
AUGPAD_DECLARE_LOOPS(ChannelLoops, channel_loops)

}  // namespace augpad
