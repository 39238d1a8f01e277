// Working memory that a thread keeps from call to call, as a small image takes less time to resize
// than its buffers would to allocate.
#pragma once

#include <memory>
#include <vector>

#include "basics.h"

namespace augpad::resampling {

// Hands out memory that is valid until it is destroyed. Scratches of one thread must nest.
class Scratch {
 public:
  Scratch() : kept_(kept()), start_(kept_.used) {}
  ~Scratch() { kept_.used = start_; }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  template <class Item = Byte>
  Item* take(Index count) {
    const Index lines = checked_product(count, sizeof(Item)) / Index{sizeof(Line)} + 1;
    if (kept_.used + lines > kKeptLines) {
      return reinterpret_cast<Item*>(large_.emplace_back(lines).data());
    }
    kept_.used += lines;
    return reinterpret_cast<Item*>(&kept_.lines[kept_.used - lines]);
  }

 private:
  struct alignas(64) Line {
    Byte bytes[64];
  };
#if defined(__SANITIZE_ADDRESS__)
  static constexpr Index kKeptLines = 0;  // so that each buffer's ends are guarded
#else
  static constexpr Index kKeptLines = (512 << 10) / sizeof(Line);
#endif
  struct Kept {
    std::vector<Line> lines = std::vector<Line>(kKeptLines);
    Index used = 0;
  };
  static Kept& kept() {
    thread_local Kept memory;
    return memory;
  }

  Kept& kept_;
  const Index start_;
  std::vector<std::vector<Line>> large_;
};

}  // namespace augpad::resampling
