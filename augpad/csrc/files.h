// Reads parts of files without the GIL. Only POSIX systems have this; elsewhere Python reads.
#pragma once

#include <optional>
#include <string>

#include "window_reader.h"

namespace augpad {

#if defined(_WIN32)
constexpr bool kReadsFiles = false;
#else
constexpr bool kReadsFiles = true;
#endif

// Tells whether a file has been written to since it was looked at.
struct Stamp {
  Index size;
  Index modified;  // in nanoseconds

  bool operator==(const Stamp& other) const {
    return size == other.size && modified == other.modified;
  }
};

class File {
 public:
  explicit File(const std::string& path);
  File(const File&) = delete;
  ~File();

  // Nothing unless it is a regular file, and open.
  std::optional<Stamp> stamp() const;
  // False unless all the bytes came.
  bool read(Index offset, Index size, Byte* target) const;

 private:
  int descriptor_ = -1;
};

// A picture whose rows lie in a file as they are.
class RawReader : public WindowReader {
 public:
  RawReader(std::string path, Stamp stamp, Index offset, Index width, Index pixel_bytes)
      : path_(std::move(path)),
        stamp_(stamp),
        offset_(offset),
        width_(width),
        pixel_(pixel_bytes) {}

  Index row_stride(const Region& window) const override;
  void read(const Region& window, Byte* target) const override;
  Index effort(const Region& window) const override;

 private:
  std::string path_;
  Stamp stamp_;
  Index offset_, width_, pixel_;
};

}  // namespace augpad
