// The segments of a JPEG file that come before its entropy code. ITU-T T.81 defines the format.
#pragma once

#include <optional>

#include "basics.h"

namespace augpad::jpeg {

struct Bytes {
  const Byte* data = nullptr;
  Index size = 0;

  Bytes from(Index start) const { return {data + start, size - start}; }
};

// Its tables lie in the file, as the file spells them.
struct Component {
  const Byte* quantisers;         // 64, in zigzag order
  const Byte *dc_code, *ac_code;  // how many codes have each length from 1 to 16; then the symbols
};

// A unit (the standard's MCU) is `across` by `down` blocks of luma, and one of each chroma. A block
// is 8x8 values.
struct Header {
  Index width, height;
  int components, across, down;
  Index restart_interval;  // in units, or 0 for none
  Component component[3];
  Bytes scan;       // from the start of the entropy code to the end of the file
  int orientation;  // as in EXIF, or kUnclear

  Index unit_columns() const { return (width - 1) / (8 * across) + 1; }
  Index unit_rows() const { return (height - 1) / (8 * down) + 1; }
};

// Nothing unless it is a well-formed baseline file in grey, or in YCbCr at 4:4:4, 4:2:2 or 4:2:0.
// So Pillow decides on every other file, and on every doubtful one.
std::optional<Header> read_header(Bytes file);

constexpr int kUnclear = 0;  // metadata that Pillow has to read
constexpr int kNoOrientation = -1;

// From 1 to 8, or one of the two above. `tiff` is an EXIF segment without its first six bytes.
int read_orientation(Bytes tiff);

}  // namespace augpad::jpeg
