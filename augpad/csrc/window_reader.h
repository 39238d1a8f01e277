// Pictures that are not in memory, of which a route reads only the window that it needs.
#pragma once

#include "basics.h"

namespace augpad {

struct Region {
  Index top, bottom, left, right;

  Index height() const { return bottom - top; }
  Index width() const { return right - left; }
};

// Reaches Python as an OSError.
struct Unreadable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class WindowReader {
 public:
  virtual ~WindowReader() = default;

  // Bytes from one row to the next, in the memory that `read` fills.
  virtual Index row_stride(const Region& window) const = 0;
  // Fills `window.height()` rows from `target` on. Runs without the GIL, on several threads at
  // once.
  virtual void read(const Region& window, Byte* target) const = 0;
  // As `Pass::effort`.
  virtual Index effort(const Region& window) const = 0;
};

}  // namespace augpad
