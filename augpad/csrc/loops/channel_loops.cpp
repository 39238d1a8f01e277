// Compiled once per instruction set, under the rules at the top of gather_loops.cpp.
#include "loops/channel_loops.h"

#include "loops/lane.h"

namespace augpad {
namespace {

void reorder(Byte* to, const Byte* from, Index count, Index step, const Byte* picks,
             const Byte* fill) {
  const Lane order = load(picks), rest = load(fill);
  for (Index at = 0; at < count * step; at += step)
    store(to + at, either(look_up(load(from + at), order), rest));
}

}  // namespace

const ChannelLoops AUGPAD_LEVEL::channel_loops{reorder};

}  // namespace augpad
