// Containers that leave the heap alone for small calls, where a malloc would be a tenth of the
// time.
#pragma once

#include <algorithm>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include "basics.h"

namespace augpad {

// `new T[count]`, but under AddressSanitizer too a failure throws, and does not end the process.
template <class T>
T* allocate(Index count) {
  T* const memory = new (std::nothrow) T[count];
  if (!memory) throw std::bad_alloc();
  return memory;
}

template <class T, std::size_t Inline>
class SmallVector {
 public:
  SmallVector() {}
  SmallVector(const SmallVector&) = delete;
  ~SmallVector() {
    clear();
    if (capacity_ > Inline) ::operator delete(items_);
  }

  template <class... Arguments>
  T& add(Arguments&&... arguments) {
    if (size_ == capacity_) grow();
    T* const item = new (items_ + size_) T{std::forward<Arguments>(arguments)...};
    ++size_;
    return *item;
  }
  void clear() { std::destroy_n(items_, std::exchange(size_, 0)); }

  std::size_t size() const { return size_; }
  T* begin() const { return items_; }
  T* end() const { return items_ + size_; }
  T& operator[](std::size_t i) const { return items_[i]; }

 private:
  void grow() {
    T* const larger = static_cast<T*>(::operator new(4 * capacity_ * sizeof(T)));
    std::uninitialized_move_n(items_, size_, larger);
    std::destroy_n(items_, size_);
    if (capacity_ > Inline) ::operator delete(items_);
    items_ = larger;
    capacity_ *= 4;
  }

  alignas(T) Byte inline_[Inline * sizeof(T)];
  T* items_ = reinterpret_cast<T*>(inline_);
  std::size_t size_ = 0, capacity_ = Inline;
};

// Hands out uninitialised 8-byte values that stay in place until it ends.
class Arena {
 public:
  Arena() {}
  Arena(const Arena&) = delete;

  template <class T>
  T* take(Index count) {
    static_assert(sizeof(T) == sizeof(Index));
    if (count > left_) {
      left_ = std::max(count, kBlock);
      next_ = blocks_.emplace_back(allocate<Index>(left_)).get();
    }
    left_ -= count;
    return reinterpret_cast<T*>(std::exchange(next_, next_ + count));
  }

 private:
  static constexpr Index kInline = 512, kBlock = 4096;

  Index inline_[kInline];
  Index *next_ = inline_, left_ = kInline;
  std::vector<std::unique_ptr<Index[]>> blocks_;
};

// Memory that is reused from sample to sample. It starts on a cache line, and has one to spare.
class Buffer {
 public:
  // What it held before is lost.
  Byte* reserve(Index bytes) {
    if (bytes > size_) {
      size_ = -1;
      memory_.reset();
      memory_.reset(allocate<Byte>(bytes + 2 * kCacheLine));
      size_ = bytes;
    }
    return memory_.get() + -reinterpret_cast<std::uintptr_t>(memory_.get()) % kCacheLine;
  }

 private:
  std::unique_ptr<Byte[]> memory_;
  Index size_ = -1;
};

}  // namespace augpad
