// Rows of numbers in Python's lists and tuples, and picking rows of those and of arrays.
#pragma once

#include "python/tasks.h"

namespace augpad {

// One row of coordinates, or a list of such, as float64.
class ListedTable {
 public:
  // Its shape, as `Field.shape` has it. Returns the rank.
  static Index read_lengths(nb::handle rows, Index* lengths);

  // False unless all rows have the length of the first, and their first `coordinates` cells are
  // plain ints and floats. Any later cell may be anything, and the table holds its number.
  bool read(nb::handle rows, const Index* shape, int rank, Index coordinates, Arena& arena);

  View view() const { return {reinterpret_cast<Byte*>(values_), rank_, shape_, strides_}; }

  // Lists like the ones that were read. With `keeps_integers`, a row of ints stays one.
  nb::object rebuilt(const double* moved, bool keeps_integers) const;

 private:
  nb::handle cell(Index number) const;
  // COCO's points are triples, whose third number is a visibility that keeps its type.
  bool is_flag(Index column) const { return has_triples_ && column % 3 == 2; }

  nb::object rows_;  // a tuple of tuples, which no other thread can change
  double* values_;
  Index *are_integers_, *strides_, coordinates_, count_, columns_;
  const Index* shape_;
  int rank_;
  bool is_tuple_, has_tuples_, has_triples_;
};

// How many rows `take_rows` could pick from, or -1 if it cannot take this value.
Index count_rows(nb::handle value, nb::handle seen);

nb::object take_rows(nb::handle value, const Index* rows, Index count);

}  // namespace augpad
