// Image files as Python holds them.
#pragma once

#include "python/interpreter.h"
#include "window_reader.h"

namespace augpad {

// A `WindowReader` with the shape and the dtype of its picture.
struct NativeReader {
  std::unique_ptr<WindowReader> reader;
  Index height, width, channels;  // 0 channels for a picture without that axis
  nb::object dtype;
  nb::object owners;  // of the memory that the reader points into

  int rank() const { return channels > 0 ? 3 : 2; }
  // Checks the window, and sets the shape and the strides that it will have.
  void describe(const Region& window, Index* shape, Index* strides) const;
};

void raise_os_error(const Unreadable& error);
void add_image_files(nb::module_& module);

}  // namespace augpad
