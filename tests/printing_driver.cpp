// Stands in for libcuda under NVIDIA's Python bindings, and prints what each call has brought.
#include <stdio.h>
#include <string.h>

namespace {

void* handle(long number) { return reinterpret_cast<void*>(number); }

int device_get(int* device, int ordinal) { return *device = 100 + ordinal, 0; }
int retain(void** context, int device) {
  return printf("retain %d\n", device), *context = handle(0xc0), 0;
}
int push(void* context) { return printf("push %p\n", context), 0; }
int pop(void**) { return puts("pop"), 0; }
int load(void** module, const char* code) {
  return printf("load %.3s\n", code + 1), *module = handle(0xa0), 0;
}
int get(void** function, void* module, const char* name) {
  return printf("get %p %s\n", module, name), *function = handle(0xf0), 0;
}
int launch(void* function, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned,
           unsigned, unsigned shared, void* stream, long** arguments, void** extra) {
  const long* const words = arguments[0];
  printf("launch %p blocks %u threads %u shared %u stream %p words %ld %ld %ld %ld\n", function,
         blocks, threads, shared, stream, words[0], words[1], words[2], words[3]);
  return extra != nullptr;
}

}  // namespace

// The bindings ask for every function by its name.
extern "C" int cuGetProcAddress_v2(const char* name, void** function, int, long, void*) {
  const auto offer = [&](const char* own, auto* found) {
    if (strcmp(name, own) == 0) *function = reinterpret_cast<void*>(found);
  };
  *function = nullptr;
  offer("cuDeviceGet", device_get);
  offer("cuDevicePrimaryCtxRetain", retain);
  offer("cuCtxPushCurrent", push);
  offer("cuCtxPopCurrent", pop);
  offer("cuModuleLoadData", load);
  offer("cuModuleGetFunction", get);
  offer("cuLaunchKernel", launch);
  return 0;
}
