// The first half of a tuned resampling: source rows are blended into rows of sums.
#pragma once

#include "resample/tiles.h"

namespace augpad::resampling {

class Downwards {
 public:
  // No tile has more than `most_elements` in a row.
  Downwards(const Job& job, Index most_elements, Scratch& scratch);

  // The source of these output columns, which may be wider than they need.
  static SourceTile source_of(const Job& job, Range columns);
  static Index most_elements(const Job& job, const Tiling& tiling);

  // From one row of sums to the next.
  Index stride() const { return stride_; }
  void blend(Byte* sums, const SourceTile& tile, Range rows);

 private:
  void blend_copies(Byte* sums, const SourceTile& tile, Range rows);

  const Job& job_;
  const Index most_elements_, stride_;
  const BlendRows in_place_;  // null if the source must be copied first
  Scratch& scratch_;
  Byte* copies_ = nullptr;
  Index top_ = 0;  // the row whose place is the start of `copies_`
  Range copied_rows_{0, 0}, copied_columns_{0, 0};
};

}  // namespace augpad::resampling
