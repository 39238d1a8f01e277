// Aligned memory for large outputs, from NumPy's own allocator. The arrays own it as any others do.
#include "python/outputs.h"

#include <algorithm>
#include <cstring>

#include "python/interpreter.h"

namespace augpad {
namespace {

// NumPy aligns to 16 bytes, so three times in four every store of 64 bytes would touch two lines.
constexpr Index kWorthAligning = 1 << 20;  // bytes; it costs half a microsecond
// malloc maps a block of this size anew each time, and its ends fault in by small pages unless
// they lie on huge ones.
constexpr std::size_t kMappedBytes = 32 << 20, kHugePage = 2 << 20;
constexpr const char* kCapsuleName = "mem_handler";

struct Header {  // just before the memory that is handed out
  void* block;
  std::size_t block_bytes, bytes;
};

Header& header_of(void* memory) { return static_cast<Header*>(memory)[-1]; }

const PyDataMemAllocator& numpys() {
  return static_cast<PyDataMem_Handler*>(
             PyCapsule_GetPointer(PyDataMem_DefaultHandler, kCapsuleName))
      ->allocator;
}

void* take(void*, std::size_t bytes) {
  const std::size_t unit = bytes >= kMappedBytes ? kHugePage : kCacheLine;
  const std::size_t block_bytes = bytes + 2 * unit + sizeof(Header);
  void* const block = block_bytes > bytes ? numpys().malloc(numpys().ctx, block_bytes) : nullptr;
  if (!block) return nullptr;
  Byte* memory = static_cast<Byte*>(block) + sizeof(Header);
  memory += -reinterpret_cast<std::uintptr_t>(memory) % unit;
  header_of(memory) = {block, block_bytes, bytes};
  return memory;
}

void give_back(void*, void* memory, std::size_t) {
  if (memory) numpys().free(numpys().ctx, header_of(memory).block, header_of(memory).block_bytes);
}

void* take_zeros(void*, std::size_t count, std::size_t size) {
  void* const memory = take(nullptr, count * size);
  return memory ? std::memset(memory, 0, count * size) : nullptr;
}

void* resize(void*, void* memory, std::size_t bytes) {
  void* const moved = take(nullptr, bytes);
  if (!moved || !memory) return moved;
  std::memcpy(moved, memory, std::min(bytes, header_of(memory).bytes));
  give_back(nullptr, memory, 0);
  return moved;
}

PyDataMem_Handler aligning{"augpad_aligned", 1, {nullptr, take, take_zeros, resize, give_back}};

}  // namespace

nb::object new_output(nb::handle dtype, int rank, const npy_intp* shape, const npy_intp* strides,
                      Index bytes) {
  // An allocator that the program has chosen, such as one of pinned memory, stays in charge.
  if (bytes < kWorthAligning ||
      !checked(PyDataMem_GetHandler()).is(nb::handle(PyDataMem_DefaultHandler)))
    return new_array(dtype, rank, shape, strides);
  static std::atomic<PyObject*> capsule{nullptr};
  checked(PyDataMem_SetHandler(
      remembered(capsule, [] { return PyCapsule_New(&aligning, kCapsuleName, nullptr); })));
  struct Restorer {
    ~Restorer() { Py_XDECREF(PyDataMem_SetHandler(nullptr)); }
  } restorer;
  return new_array(dtype, rank, shape, strides);
}

}  // namespace augpad
