// The inner loops of the JPEG decoder. jpeg/decoder.cpp says how they fit together.
#pragma once

#include "jpeg/codes.h"
#include "loops/loops.h"

namespace augpad::jpeg {

// All that is needed to go on reading from the start of a unit.
struct Mark {
  std::uint32_t position;  // in bits
  std::uint16_t dc[3];     // of each component's last block, modulo 2**16
};

// Coefficients lie in pairs of blocks, row by row, so that one load takes a row of both. Then comes
// a spare row, to which a step writes what lies past the end of its block.
constexpr Index kPairRow = 16, kPairValues = 9 * kPairRow;
constexpr Index kRunUnits = 8;  // that are decoded and then transformed, while in the L1 cache
constexpr Index kRunValues = kRunUnits * kPairValues;  // of one row of blocks
constexpr Index kBlockRows = 4;                        // two of luma, and one of each chroma

static constexpr Index block_start(Index column) {
  return column / 2 * kPairValues + column % 2 * 8;
}

// The place in a block of 8x8, row by row, of each coefficient in the file's order.
struct Zigzag {
  Byte places[64];

  constexpr Zigzag() : places{} {
    for (int diagonal = 0, next = 0; diagonal < 15; ++diagonal) {
      for (int i = 0; i <= diagonal; ++i) {
        const int row = diagonal % 2 ? i : diagonal - i, column = diagonal - row;
        if (row < 8 && column < 8) places[next++] = static_cast<Byte>(8 * row + column);
      }
    }
  }
};
constexpr Zigzag kZigzag;

// A loop looks at `end` only after each unit. The longest unit is 6 * 64 symbols of 31 bits.
constexpr Index kOverrunBytes = 2048;

struct Scan {
  struct Block {
    const DcTable* dc;
    const AcTable* ac;
    int component;
    std::uint16_t starts[kRunUnits];  // its place in a run, for each unit
  };

  const Byte* code;  // without markers and stuffing, and followed by kOverrunBytes
  Block blocks[6];   // of a unit
  int block_count;
};

struct EntropyLoops {
  // Each moves the mark on by `units`. False if the code is invalid, or runs past the bit `end`.
  bool (*skip)(const Scan& scan, Mark& mark, Index end, Index units, std::uint16_t*, Index);
  // Writes to a run of zeros, from its unit number `first` on.
  bool (*decode)(const Scan& scan, Mark& mark, Index end, Index units, std::uint16_t* run,
                 Index first);
};

AUGPAD_DECLARE_LOOPS(EntropyLoops, entropy_loops)

// The loops below may read this many bytes around a row, and the first two may write them.
constexpr Index kRowSlack = 64;

struct PixelLoops {
  // Makes 8 rows of samples from pairs of blocks, and leaves the coefficients at 0. `quantisers` is
  // laid out like one pair.
  void (*transform)(Byte* samples, Index stride, std::uint16_t* coefficients,
                    const std::uint16_t* quantisers, Index pairs);
  // Makes two values of each of `count`. `far` is the second nearest row, or `near` for 4:2:2.
  void (*upsample)(Byte* wide, const Byte* near, const Byte* far, Index count, bool is_420);
  void (*to_rgb)(Byte* rgb, const Byte* luma, const Byte* blue, const Byte* red, Index count);
};

AUGPAD_DECLARE_LOOPS(PixelLoops, pixel_loops)

}  // namespace augpad::jpeg
