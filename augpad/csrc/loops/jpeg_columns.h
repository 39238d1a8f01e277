// What the DCT and its inverse share: each works on the columns of one block in each lane.
#pragma once

#include "loops/words.h"

namespace augpad::jpeg {
namespace {  // each instruction set needs its own copy

inline Vector pair_of(std::int16_t first, std::int16_t second) {
  const std::int16_t pair[] = {first, second};
  return repeat_pair(pair);
}
inline Vector words_of(std::int16_t word) { return pair_of(word, word); }

template <bool IsHigh>
inline Vector zip_words(Vector a, Vector b) {
  return IsHigh ? zip_high<2>(a, b) : zip_low<2>(a, b);
}

// Three perfect shuffles of 8x8 items are a transposition.
inline void transpose(Vector (&rows)[8]) {
  for (int round = 0; round < 3; ++round) {
    Vector mixed[8];
    for (int i = 0; i < 4; ++i) {
      mixed[2 * i] = zip_low<2>(rows[i], rows[i + 4]);
      mixed[2 * i + 1] = zip_high<2>(rows[i], rows[i + 4]);
    }
    for (int i = 0; i < 8; ++i) rows[i] = mixed[i];
  }
}

}  // namespace
}  // namespace augpad::jpeg
