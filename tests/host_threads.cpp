// Runs a kernel's blocks on the host. Each thread is a fiber, which runs until its next barrier.
// So a barrier that is missing gives a wrong result, and one that only some threads reach a fault.
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

struct Place {
  unsigned x;
};
Place threadIdx, blockIdx;
thread_local double (*shared_memory)[];

namespace {

constexpr unsigned kMostThreads = 1024, kStackBytes = 256 << 10;

struct Fiber {
  void* jump[5];
  void* barrier;  // where it waits, or null once it has ended
  bool exists;
};
Fiber fibers[kMostThreads];
void* scheduler[5];
void (*body)(void*);
void* argument;

// Unlike `swapcontext`, these jumps make no system call.
__attribute__((noinline)) void jump_to(void** place) { __builtin_longjmp(place, 1); }

__attribute__((noinline)) void wait_at(void* barrier) {
  fibers[threadIdx.x].barrier = barrier;
  if (!__builtin_setjmp(fibers[threadIdx.x].jump)) jump_to(scheduler);
}

void serve() {
  for (;; wait_at(nullptr)) body(argument);
}

__attribute__((noinline)) void resume(Fiber& fiber) {
  if (__builtin_setjmp(scheduler)) return;
  if (fiber.exists) jump_to(fiber.jump);
  static ucontext_t context;
  fiber.exists = true;
  getcontext(&context);
  context.uc_stack = {malloc(kStackBytes), 0, kStackBytes};
  makecontext(&context, serve, 0);
  setcontext(&context);
}

}  // namespace

void __syncthreads() { wait_at(__builtin_return_address(0)); }

// False if the threads of a block wait at different barriers.
extern "C" bool run_grid(void (*thread)(void*), void* given, unsigned blocks, unsigned threads,
                         unsigned shared_bytes) {
  body = thread, argument = given;
  // Blocks and threads must work in any order, so they do not get the natural one.
  for (blockIdx.x = blocks; blockIdx.x--;) {
    void* const memory = memset(malloc(shared_bytes), 0xa5, shared_bytes);
    shared_memory = static_cast<double (*)[]>(memory);
    do {
      for (unsigned turn = 0; turn < threads; ++turn)
        resume(fibers[threadIdx.x = blockIdx.x % 2 ? turn : threads - 1 - turn]);
      for (unsigned other = 1; other < threads; ++other) {
        if (fibers[other].barrier == fibers[0].barrier) continue;
        for (Fiber& fiber : fibers) fiber.exists = false;
        return false;
      }
    } while (fibers[0].barrier);
    free(memory);
  }
  return true;
}
