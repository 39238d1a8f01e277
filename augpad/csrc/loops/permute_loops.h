// Gathers by AVX-512's permutes, which pick from 128 bytes at once. Other levels have none.
#pragma once

#include "loops/loops.h"

namespace augpad {

constexpr Index kWideVector = 64;  // bytes

// How to write an image whose source rows each fit in registers, from which all the vectors of an
// output row are picked. An item is a byte, or in a conversion an element.
struct ShortRows {
  static constexpr Index kItems = 128;  // that the registers hold
  static constexpr int kMost = 8;       // loads, and vectors
  static constexpr Byte kFillItem = 0x80;
  static constexpr std::int32_t kFillRow = INT32_MIN;

  struct Load {
    Index offset;
    std::uint64_t mask;  // the items that are read
  };
  struct Vector {
    alignas(kWideVector) Byte fill[kWideVector];  // as it is stored, so converted already
    float shift[16], scale[16];
    Index picks, at;     // where its picks start, and where it goes from the start of a row
    std::uint64_t mask;  // the items that are written
  };

  // One sample. Both lists start at its window.
  struct Sample {
    Byte* dst;
    const Byte* src;
    const Byte* picks;         // each output item's place in the registers, or kFillItem
    const std::int32_t* rows;  // each source row's offset, or kFillRow
    const Byte* ahead;         // memory to ask the cache for during a conversion
    Index ahead_per_row;
  };

  Load loads[kMost];
  Index row_count, row_bytes;
  Vector vectors[kMost];
};

struct ShortRowLoop {
  void (*write)(const ShortRows&, const ShortRows::Sample&);  // null if there is none
  Index load_items;
};

// How to write a run of any length, `pixels` at a time, from 128 source bytes each time.
struct WideSweep {
  Byte picks[kWideVector];  // counted from the lowest byte that those pixels have
  Index pixels = 0;
  Index pixel_bytes, src_step;
  Index low, span;  // where one source pixel's bytes start, and how far they reach
};

struct PermuteLoops {
  // For so many vectors a row. A source row is split if its channels lie apart, as planes do.
  ShortRowLoop (*move_short_rows)(int vectors, bool is_split);
  ShortRowLoop (*short_rows_to_float32)(Scalar from, int vectors, bool is_split);
  void (*sweep)(const WideSweep& sweep, Byte* dst, const Byte* src, Index pixels,
                const Stride& rows);
};

AUGPAD_DECLARE_AT(avx512, PermuteLoops, permute_loops)
static inline const PermuteLoops* pick_permute_loops() {
  if constexpr (Level::AUGPAD_FOR_AVX512 == Level::avx512) {
    if (level() == Level::avx512) return &avx512::permute_loops;
  }
  return nullptr;
}

}  // namespace augpad
