// A pool of sleeping threads that survives a fork.
#pragma once

#include <functional>

#include "loops/loops.h"

namespace augpad {

constexpr Index kMaxThreads = 1024;
constexpr Index kBytesPerThread = 512 << 10;  // below this, the work is done before a thread wakes
constexpr Index kBlocksPerThread = 4;  // so that a thread that is held up leaves little undone

// Calls `task` once for each of 0 to `count - 1`, on the calling thread and up to `threads - 1`
// others. While another call has the pool, the calling thread does all the work.
void run_in_parallel(Index count, int threads, const std::function<void(Index)>& task);

}  // namespace augpad
