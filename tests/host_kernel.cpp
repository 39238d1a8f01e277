// Builds a GPU's kernel for the host, from the same text. It has only what NVRTC itself provides.
#define __CUDACC_RTC__
#define __device__
#define __global__
#define __launch_bounds__(threads)
#define __shared__ thread_local  // which is static in a function, and may be extern outside one
#define augpad_spare (*shared_memory)
#define memcpy __builtin_memcpy
#define FOR_REALS(name)                                               \
  static inline double name(double x) { return __builtin_##name(x); } \
  static inline float name(float x) { return __builtin_##name##f(x); }

FOR_REALS(fabs)
FOR_REALS(floor)
FOR_REALS(rint)
FOR_REALS(sqrt)

extern struct Place {
  unsigned x;
} threadIdx, blockIdx;

void __syncthreads();

// No other thread runs meanwhile.
static inline void atomicAdd(unsigned* count, unsigned more) { *count += more; }

#include "route.cu"

template <class Given>
static void call(void (*kernel)(Given), void* argument) {
  kernel(*static_cast<Given*>(argument));
}

extern "C" void run_thread(void* argument) { call(route, argument); }
