// Goes through the units of a JPEG's entropy code, from the start or from a mark.
#pragma once

#include "jpeg/index.h"
#include "memory.h"

namespace augpad::jpeg {

// `what` gives the cause, in words that follow the file's name.
struct Damaged : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// What a thread keeps from file to file.
struct CodeSpace {
  DcTable dc[3];
  AcTable ac[3];
  Buffer code;
  std::vector<Index> interval_ends;  // in bits; each but the last is at a restart marker
};

class UnitReader {
 public:
  // With `making`, it adds the marks that it passes to that index, and so must not jump.
  UnitReader(const Header& header, CodeSpace& space, MarkIndex* making);

  void jump_near(const MarkIndex& index, Index row, Index column);
  void skip_to(Index row, Index column) { read(row * columns_ + column - unit_, nullptr); }
  // Into a run of zeros, as loops/jpeg_loops.h lays it out.
  void decode(Index units, std::uint16_t* run) { read(units, run); }

 private:
  void strip(Bytes scan);
  void build_tables(const Header& header);
  void read(Index units, std::uint16_t* run);

  CodeSpace& space_;
  MarkIndex* const making_;
  const Index columns_, interval_;
  Scan scan_{};
  Mark mark_{};
  Index unit_ = 0;  // the next one
};

}  // namespace augpad::jpeg
