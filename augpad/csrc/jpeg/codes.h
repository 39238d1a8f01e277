// Tables that read a Huffman code one or two symbols at a time.
//
// A block is a DC symbol and then AC symbols. Each is a code, which gives a run of zeros and a
// size, followed by that many bits of a value. The first of those bits is the value's sign.
#pragma once

#include "basics.h"

namespace augpad::jpeg {

// What the next few bits mean. With two symbols, the first lies wholly in them. Of the last symbol
// they hold the code and the sign, so its value is the step's bits, read as a number, plus
// `offset`. A step of one symbol has that as its first and as its last.
struct Step {
  Byte bits, advance;  // of the whole step; the advance is in the block's zigzag order
  Byte first_bits, first_advance;
  std::uint16_t first_value, offset;  // modulo 2**16
};

// Advances that lead out of the block, so that the usual step needs only one test.
constexpr int kEndOfBlock = 128, kLongCode = 192;

constexpr int kMaxStepBits = 22;  // in a table; one that takes more counts as a long code

// For the codes that are too long for a table.
struct LongCodes {
  const Byte* symbols;
  std::uint32_t ends[17];   // by length: the first code past those, in the high bits of 16
  std::int32_t places[17];  // by length: what turns a code into its place among the symbols
  bool is_ac;

  // The step for a code at the high end of these bits. It has no bits if they are no code.
  Step find(std::uint64_t window) const;
};

template <int Bits>
struct CodeTable {
  static constexpr int kBits = Bits;

  // `code` is as in `Component`, and has been checked.
  void build(const Byte* code, bool is_ac);

  // Each look-up waits for the bits of the step before. Here they are a cycle nearer, and stay
  // cached.
  Byte bits[1 << Bits];
  Step steps[1 << Bits];
  LongCodes long_codes;
};

// Larger tables would take more symbols at once, but longer to build and more of the L1 cache.
using DcTable = CodeTable<8>;
using AcTable = CodeTable<11>;

}  // namespace augpad::jpeg
