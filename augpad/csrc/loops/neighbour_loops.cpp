// Compiled once per instruction set, under the rules at the top of gather_loops.cpp.
#include "loops/neighbour_loops.h"

#include <utility>

#include "loops/blocks.h"

namespace augpad {
namespace {

// One register of values. Left to itself, the compiler makes scalar code of a loop over the rows.
template <class T>
struct Lanes {
#if defined(__GNUC__)
  typedef T Vector __attribute__((vector_size(sizeof(Floats) > 16 ? sizeof(Floats) : 16)));
#else
  typedef T Vector;
#endif
  static constexpr Index kCount = sizeof(Vector) / sizeof(T);
};

// In 16-bit integers. For an odd count from 3 to 127, the product with its reciprocal is the
// quotient.
void mean_of_bytes(Byte* __restrict to, const Byte* const* rows, Index count, Index length) {
  int shift = 0;
  while (count >> (shift + 1)) ++shift;
  const auto reciprocal = static_cast<std::uint16_t>((Index{1} << (16 + shift)) / count + 1);
  const auto scale = static_cast<std::uint16_t>(1 << (16 - shift));
  const auto high_half = [](std::uint16_t a, std::uint16_t b) {
    return static_cast<std::uint16_t>(std::uint32_t{a} * b >> 16);
  };
  using Pairs = Lanes<std::uint16_t>::Vector;
  for (Index at = 0; at < length; at += sizeof(Pairs)) {
    Pairs both{}, high{};
    for (Index i = 0; i < count; ++i) {
      const auto pairs = read<Pairs>(rows[i] + at);
      both += pairs, high += pairs >> 8;
    }
    const auto half = static_cast<std::uint16_t>(count / 2);
    std::uint16_t lows[Lanes<std::uint16_t>::kCount], highs[Lanes<std::uint16_t>::kCount];
    write(reinterpret_cast<Byte*>(lows), Pairs(both - (high << 8) + half));
    write(reinterpret_cast<Byte*>(highs), Pairs(high + half));
    const auto share = [&](std::uint16_t sum) {
      return high_half(high_half(sum, reciprocal), scale);
    };
    for (Index x = 0; x < Lanes<std::uint16_t>::kCount; ++x)
      lows[x] = static_cast<std::uint16_t>(share(lows[x]) | share(highs[x]) << 8);
    std::memcpy(to + at, lows, sizeof lows);
  }
}

void mean(Byte* to, const Byte* const* rows, Index count, Index length, Scalar type) {
  if (type == Scalar::uint8 && count > 1 && count < 128)
    return mean_of_bytes(to, rows, count, length);
  with_format(type, [&](auto format) {
    using F = decltype(format);
    using Vector = typename F::Vector;
    const Vector share = static_cast<typename F::Real>(1.0 / static_cast<double>(count));
    const Vector half = static_cast<typename F::Real>(F::kIsInteger ? 0.5 : 0);
    for (Index at = 0; at < length * F::kSize; at += kBlock * F::kSize) {
      auto sum = F::load(rows[0] + at);
      for (Index i = 1; i < count; ++i)
        sum = each([](Vector a, Vector b) { return a + b; }, sum, F::load(rows[i] + at));
      F::store(to + at, each([&](Vector total) { return total * share + half; }, sum));
    }
  });
}

// The exchanges of Batcher's sort for `Count` values. Compilers drop those that the middle value
// does not need.
template <int Count>
struct Network {
  int size = 0, pairs[Count * Count / 2][2]{};

  constexpr Network() {
    for (int merged = 1; merged < Count; merged *= 2) {
      for (int gap = merged; gap >= 1; gap /= 2) {
        for (int first = gap % merged; first + gap < Count; first += 2 * gap) {
          for (int i = first; i < first + gap && i + gap < Count; ++i) {
            if (i / (2 * merged) != (i + gap) / (2 * merged)) continue;
            pairs[size][0] = i, pairs[size++][1] = i + gap;
          }
        }
      }
    }
  }
};

template <class Key>
inline void exchange(Key& low, Key& high) {
  const Key smaller = low < high ? low : high;
  high = low < high ? high : low;
  low = smaller;
}

template <class Key, int... Rows, int... Steps>
AUGPAD_STAGE void median_by_network(Key* __restrict to, const Byte* const* given, Index length,
                                    std::integer_sequence<int, Rows...>,
                                    std::integer_sequence<int, Steps...>) {
  constexpr int kCount = sizeof...(Rows);
  static constexpr Network<kCount> kNetwork;
  const Key* const rows[] = {reinterpret_cast<const Key*>(given[Rows])...};
  for (Index x = 0; x < (length + kNeighbourSlack - 1) / kNeighbourSlack * kNeighbourSlack; ++x) {
    Key values[] = {rows[Rows][x]...};
    (exchange(values[kNetwork.pairs[Steps][0]], values[kNetwork.pairs[Steps][1]]), ...);
    to[x] = values[kCount / 2];
  }
}

template <class Key, int Count>
void median_of(Key* to, const Byte* const* rows, Index length) {
  median_by_network(to, rows, length, std::make_integer_sequence<int, Count>{},
                    std::make_integer_sequence<int, Network<Count>().size>{});
}

// From the highest bit down: a bit is set if at most half of the values lie below the result then.
template <class Key>
void median_by_bits(Key* __restrict to, const Byte* const* rows, Index count, Index length) {
  using Keys = typename Lanes<Key>::Vector;
  const Key half = static_cast<Key>(count / 2);
  const Keys ones = Keys{} + 1, halves = Keys{} + half;
  for (Index at = 0; at < length * Index{sizeof(Key)}; at += sizeof(Keys)) {
    Keys found{};
    for (int bit = 8 * sizeof(Key); bit--;) {
      const Keys tried = found | ones << bit;
      Keys below{};
      for (Index i = 0; i < count; ++i)
        below = read<Keys>(rows[i] + at) < tried ? Keys(below + ones) : below;
      found = below <= halves ? tried : found;
    }
    write(reinterpret_cast<Byte*>(to) + at, found);
  }
}

template <class Function>
void with_key(Scalar type, Function function) {
  const Index size = size_of(type);
  size == 1   ? function(std::uint8_t{})
  : size == 2 ? function(std::uint16_t{})
  : size == 4 ? function(std::uint32_t{})
              : function(std::uint64_t{});
}

void median(Byte* to, const Byte* const* rows, Index count, Index length, Scalar type) {
  with_key(type, [&](auto key) {
    using Key = decltype(key);
    Key* const keys = reinterpret_cast<Key*>(to);
    if constexpr (sizeof(Key) < 8) {
      if (count == 9) return median_of<Key, 9>(keys, rows, length);
      if (count == 25) return median_of<Key, 25>(keys, rows, length);
    }
    median_by_bits(keys, rows, count, length);
  });
}

void order(Byte* row, Index length, Scalar type, bool back) {
  const bool is_signed = type == Scalar::int8 || type == Scalar::int16 || type == Scalar::int32 ||
                         type == Scalar::int64;
  const std::uint64_t infinity = type == Scalar::float16    ? 0x7c00
                                 : type == Scalar::bfloat16 ? 0x7f80
                                 : type == Scalar::float32  ? 0x7f800000
                                 : type == Scalar::float64  ? 0x7ffull << 52
                                                            : 0;
  with_key(type, [&](auto key) {
    using Key = decltype(key);
    constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1), kRest = kSign - 1;
    Key* const keys = reinterpret_cast<Key*>(row);
    const Key largest = static_cast<Key>(infinity), negative = back ? 0 : kSign;
    const Index count = length;
    for (Index x = 0; is_signed && x < count; ++x) keys[x] ^= kSign;
    for (Index x = 0; largest != 0 && x < count; ++x) {
      const bool is_nan = !back & ((keys[x] & kRest) > largest);
      const Key bits = is_nan ? kRest : keys[x];
      keys[x] = bits ^ ((bits & kSign) == negative ? static_cast<Key>(~Key{0}) : kSign);
    }
  });
}

}  // namespace

const NeighbourLoops AUGPAD_LEVEL::neighbour_loops{mean, median, order};

}  // namespace augpad
