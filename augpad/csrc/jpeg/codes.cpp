#include "jpeg/codes.h"

#include <algorithm>

namespace augpad::jpeg {
namespace {

constexpr Byte kSixteenZeros = 0xF0;

Step step_of(std::uint32_t code, int length, Byte symbol, bool is_ac, bool is_positive) {
  const int size = symbol & 15;
  const bool ends_block = is_ac && size == 0 && symbol != kSixteenZeros;
  const Byte bits = static_cast<Byte>(length + size);
  const Byte advance = static_cast<Byte>(ends_block ? kEndOfBlock : (symbol >> 4) + 1);
  // A negative value is stored as itself plus the greatest value of its size.
  const std::uint32_t excess = (code << size) + (is_positive ? 0 : (1u << size) - 1);
  return {bits, advance, bits, advance, 0, static_cast<std::uint16_t>(0 - excess)};
}

// Calls `visit(prefix, length, step)` for each code with its sign, if those fit in `most` bits.
template <class Visit>
void for_each_prefix(const Byte* counts, bool is_ac, int most, Visit visit) {
  const Byte* symbol = counts + 16;
  std::uint32_t code = 0;
  for (int length = 1; length <= most; ++length, code *= 2) {
    for (int left = counts[length - 1]; left > 0; --left, ++code, ++symbol) {
      if ((*symbol & 15) == 0) {
        visit(code, length, step_of(code, length, *symbol, is_ac, true));
      } else if (length < most && most - 1 + (*symbol & 15) <= kMaxStepBits) {
        visit(2 * code, length + 1, step_of(code, length, *symbol, is_ac, false));
        visit(2 * code + 1, length + 1, step_of(code, length, *symbol, is_ac, true));
      }
    }
  }
}

struct Prefix {
  std::uint32_t bits;
  int length;
  Step step;
};

// Gives a step to each entry, of a table for `width` bits, that starts with the prefix.
void fill(Step* steps, int width, const Prefix& prefix, Step step) {
  const int spare = width - prefix.length;
  std::fill_n(steps + (prefix.bits << spare), 1 << spare, step);
}

}  // namespace

Step LongCodes::find(std::uint64_t window) const {
  const auto start = static_cast<std::uint32_t>(window >> 48);
  int length = 1;
  for (int i = 1; i <= 16; ++i) length += start >= ends[i];
  if (length > 16) return {};
  const auto code = static_cast<std::int32_t>(start >> (16 - length));
  return step_of(code, length, symbols[code + places[length]], is_ac, window << length >> 63);
}

template <int Bits>
void CodeTable<Bits>::build(const Byte* code, bool is_ac) {
  long_codes.symbols = code + 16;
  long_codes.is_ac = is_ac;
  for (std::int32_t length = 1, next = 0, place = 0; length <= 16; ++length, next *= 2) {
    long_codes.places[length] = place - next;
    place += code[length - 1];
    next += code[length - 1];
    long_codes.ends[length] = next << (16 - length);
  }

  Prefix prefixes[2 * 256];
  Prefix* end = prefixes;
  for_each_prefix(code, is_ac, Bits, [&](std::uint32_t start, int length, Step step) {
    *end++ = {start, length, step};
  });
  std::fill_n(steps, 1 << Bits, Step{0, kLongCode, 0, kLongCode, 0, 0});
  for (const Prefix* first = prefixes; first < end; ++first) {
    fill(steps, Bits, *first, first->step);
    const Step one = first->step;
    const int room = Bits - one.bits, open = one.bits - first->length;
    if (!is_ac || one.advance == kEndOfBlock || room <= 0) continue;
    // Each of its values, followed by each prefix that still fits.
    for (std::uint32_t head = first->bits << open; head < (first->bits + 1) << open; ++head) {
      for (const Prefix* last = prefixes; last < end && last->length <= room + 1; ++last) {
        if (last->length > room) continue;
        const Step two = last->step;
        fill(steps + (head << room), room, *last,
             {static_cast<Byte>(one.bits + two.bits), static_cast<Byte>(one.advance + two.advance),
              one.bits, one.advance, static_cast<std::uint16_t>(head + one.offset),
              static_cast<std::uint16_t>(two.offset - (head << two.bits))});
      }
    }
  }
  for (int i = 0; i < 1 << Bits; ++i) bits[i] = steps[i].bits;
}

template struct CodeTable<DcTable::kBits>;
template struct CodeTable<AcTable::kBits>;

}  // namespace augpad::jpeg
