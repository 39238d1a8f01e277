// Decodes a window of a baseline JPEG, to the bytes that Pillow gives for that part of the whole.
#pragma once

#include "jpeg/units.h"
#include "window_reader.h"

namespace augpad::jpeg {

struct Output {
  Region window;    // of the picture once it is turned; it lies inside that, and may be empty
  int orientation;  // from 1 to 8, as in EXIF
  int channels;     // 3 for RGB, or for a grey file 1
  Byte* pixels;     // dense
};

// Both throw `Damaged`. The first reads all of the code, so that it finds damage anywhere, and
// returns the index's bytes.
std::vector<Byte> decode_and_index(const Header& header, Bytes file, const Output& output,
                                   Index bytes_per_mark);
void decode(const Header& header, const MarkIndex& index, const Output& output);

}  // namespace augpad::jpeg
