#include "files.h"

#include <algorithm>
#include <cerrno>

#if !defined(_WIN32)
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#endif

namespace augpad {

#if defined(_WIN32)

File::File(const std::string&) {}
File::~File() = default;
std::optional<Stamp> File::stamp() const { return {}; }
bool File::read(Index, Index, Byte*) const { return false; }

#else

// Without O_NONBLOCK, opening a pipe would wait for its writer.
File::File(const std::string& path)
    : descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::optional<Stamp> File::stamp() const {
  struct stat facts;
  if (::fstat(descriptor_, &facts) != 0 || !S_ISREG(facts.st_mode)) return {};
#if defined(__APPLE__)
  const timespec modified = facts.st_mtimespec;
#else
  const timespec modified = facts.st_mtim;
#endif
  // Unsigned, as a date may be anything.
  const std::uint64_t time = modified.tv_sec * std::uint64_t{1'000'000'000} + modified.tv_nsec;
  return Stamp{facts.st_size, static_cast<Index>(time)};
}

bool File::read(Index offset, Index size, Byte* target) const {
  constexpr Index kMostAtOnce = 1 << 30;  // macOS refuses 2 GiB
  for (Index done = 0; done < size;) {
    const Index count =
        ::pread(descriptor_, target + done, std::min(size - done, kMostAtOnce), offset + done);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    done += std::max<Index>(count, 0);
  }
  return true;
}

#endif

// One read of whole rows is faster than a read for each, unless much of a row is not wanted.
Index RawReader::row_stride(const Region& window) const {
  constexpr Index kBytesPerRead = 8 << 10;  // that could be copied in the time of a system call
  return ((width_ - window.width()) * pixel_ < kBytesPerRead ? width_ : window.width()) * pixel_;
}

void RawReader::read(const Region& window, Byte* target) const {
  if (window.height() == 0 || window.width() == 0) return;
  const File file(path_);
  const Index stride = row_stride(window), row_bytes = width_ * pixel_;
  const Index rows_at_once = stride == row_bytes ? window.height() : 1;
  bool is_whole = true;
  for (Index row = 0; row < window.height(); row += rows_at_once) {
    is_whole &=
        file.read(offset_ + (window.top + row) * row_bytes + window.left * pixel_,
                  (rows_at_once - 1) * stride + window.width() * pixel_, target + row * stride);
  }
  if (!(is_whole && file.stamp() == stamp_))
    throw Unreadable(path_ + " has changed or gone since it was opened. Open it again.");
}

Index RawReader::effort(const Region& window) const {
  constexpr Index kOpening = 64 << 10;  // also so that no read, which may block, holds the GIL
  return kOpening + window.height() * row_stride(window);
}

}  // namespace augpad
