// Compiled once per instruction set, under the rules at the top of gather_loops.cpp.
#include "loops/channel_loops.h"

#include "loops/lane.h"

namespace augpad {
namespace {

void reorder(Byte* to, const Byte* from, Index count, Index step, const Byte* picks,
             const Byte* fill) {
  const Lane order = load(picks), rest = load(fill);
  const auto make = [&](Index i) {
    store(to + i * step, either(look_up(load(from + i * step), order), rest));
  };
  Index i = 0;
  for (; i + 4 <= count; i += 4) make(i), make(i + 1), make(i + 2), make(i + 3);
  for (; i < count; ++i) make(i);
}

}  // namespace

const ChannelLoops AUGPAD_LEVEL::channel_loops{reorder};

}  // namespace augpad
