// The decoder's state at some units of a file, from which a later reading can start.
//
// Packs store indices, so data/_pack_format.py specifies these bytes, which must not change.
#pragma once

#include <vector>

#include "jpeg/header.h"
#include "loops/jpeg_loops.h"

namespace augpad::jpeg {

// XXH64, as its specification defines it.
std::uint64_t checksum(Bytes bytes, std::uint64_t seed);

// Each row of units has a mark at its start, and after every `spacing` units.
class MarkIndex {
 public:
  // With no marks yet, and room for about one for each so many bytes of code.
  MarkIndex(const Header& header, Index bytes_per_mark);
  // Nothing unless the bytes were made for exactly this file.
  static std::optional<MarkIndex> opened(const Header& header, Bytes file, Bytes stored);

  Index spacing() const { return spacing_; }
  // The last mark at or before this unit. A forged index may give any numbers.
  Mark at(Index row, Index column) const;

  void add(const Mark& mark);
  std::vector<Byte> finish(Bytes file) &&;

 private:
  MarkIndex() = default;
  void set_spacing(const Header& header, Index spacing);
  void append(std::uint64_t number, int bytes);

  Index spacing_, marks_per_row_;
  const Byte* stored_ = nullptr;
  std::vector<Byte> made_;
};

}  // namespace augpad::jpeg
