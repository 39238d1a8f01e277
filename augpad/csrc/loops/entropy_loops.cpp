// Reads a JPEG's entropy code. Compiled once per instruction set, for the shifts of BMI2.
#include <cstring>

#include "loops/jpeg_loops.h"

namespace augpad::jpeg {
namespace {

// Where the coefficient at each place of the zigzag order goes, from the start of its block.
struct Places {
  Byte of[256];

  constexpr Places() : of{} {
    for (int i = 0; i < 256; ++i) {
      const int place = i < 64 ? kZigzag.places[i] : 64;
      of[i] = static_cast<Byte>(place / 8 * kPairRow + place % 8);
    }
  }
};
constexpr Places kPlaces;

// After `refill` the window has 56 bits or more. That is enough for two steps from a table and for
// the look-up of a third, which so does not have to wait for the next refill.
class BitReader {
 public:
  BitReader(const Byte* code, Index position) : next_(code + position / 8) {
    refill();
    drop(position % 8);
  }

  void refill() {
    const Byte* const b = next_;
    using Word = std::uint64_t;
    const Word word = Word{b[0]} << 56 | Word{b[1]} << 48 | Word{b[2]} << 40 | Word{b[3]} << 32 |
                      Word{b[4]} << 24 | Word{b[5]} << 16 | Word{b[6]} << 8 | Word{b[7]};
    window_ |= word >> count_;
    next_ += (count_ ^ 63) / 8;
    count_ |= 56;
  }
  std::uint64_t peek(std::size_t bits) const { return window_ >> (-bits & 63); }
  void drop(std::size_t bits) { window_ <<= bits, count_ -= bits; }
  Index position(const Byte* code) const { return 8 * (next_ - code) - static_cast<Index>(count_); }

  // Takes one symbol, and leaves the window full. The step has no bits if there is none.
  Step take_long(const LongCodes& codes, std::uint16_t& value) {
    refill();
    const Step step = codes.find(window_);
    value = static_cast<std::uint16_t>(peek(step.bits) + step.offset);
    drop(step.bits);
    refill();
    return step;
  }

 private:
  const Byte* next_;
  std::uint64_t window_ = 0, count_ = 0;
};
static_assert(2 * kMaxStepBits + AcTable::kBits <= 56);

// Reads the rest of a block whose DC has just been taken. Returns the place of its last symbol:
// 63, or kEndOfBlock or more. Any other place means that the code is invalid.
template <bool Stores>
inline std::size_t read_ac(BitReader& reader, const AcTable& table, std::uint16_t* block) {
  std::size_t place = 0, entry, last;
  const auto takes_step = [&](bool refills) {
    entry = reader.peek(AcTable::kBits);
    if (refills) reader.refill();
    const Step& step = table.steps[entry];
    const std::size_t bits = table.bits[entry];
    last = place + step.advance;
    if constexpr (Stores) {
      block[kPlaces.of[place + step.first_advance]] = step.first_value;
      block[kPlaces.of[last]] = static_cast<std::uint16_t>(reader.peek(bits) + step.offset);
    }
    if (last >= 63) return false;
    reader.drop(bits);
    place = last;
    return true;
  };
  for (;;) {
    while (takes_step(false) && takes_step(true)) {
    }
    const Step& step = table.steps[entry];
    if (step.bits != 0) {
      // A full block has no symbol for its end, so what looked like a second symbol is none. This
      // is arithmetic, as a branch would often be mispredicted.
      const std::size_t first = place + step.first_advance, is_full = 0 - std::size_t{first >= 63};
      reader.drop(step.bits ^ ((step.bits ^ step.first_bits) & is_full));
      return last ^ ((last ^ first) & is_full);
    }
    std::uint16_t value;
    const Step one = reader.take_long(table.long_codes, value);
    if (one.bits == 0) return 64;
    place += one.advance;
    if constexpr (Stores) block[kPlaces.of[place]] = value;
    if (place >= 63) return place;
  }
}

template <bool Stores>
bool read_units(const Scan& scan, Mark& mark, Index end, Index units, std::uint16_t* run,
                Index first) {
  BitReader reader(scan.code, mark.position);
  const Scan::Block* const blocks_end = scan.blocks + scan.block_count;
  for (Index unit = first; unit < first + units; ++unit) {
    for (const Scan::Block* own = scan.blocks; own < blocks_end; ++own) {
      const Step step = own->dc->steps[reader.peek(DcTable::kBits)];
      reader.refill();
      auto change = static_cast<std::uint16_t>(reader.peek(step.bits) + step.offset);
      reader.drop(step.bits);
      if (step.bits == 0 && reader.take_long(own->dc->long_codes, change).bits == 0) return false;
      const std::uint16_t dc = mark.dc[own->component] += change;
      std::uint16_t* const block = Stores ? run + own->starts[unit] : nullptr;
      if constexpr (Stores) block[0] = dc;
      if (read_ac<Stores>(reader, *own->ac, block) - 64 < kEndOfBlock - 64) return false;
    }
    const Index position = reader.position(scan.code);
    mark.position = static_cast<std::uint32_t>(position);
    if (position > end) return false;
  }
  return true;
}

}  // namespace

const EntropyLoops AUGPAD_LEVEL::entropy_loops{read_units<false>, read_units<true>};

}  // namespace augpad::jpeg
