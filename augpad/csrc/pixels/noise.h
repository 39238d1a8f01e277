// Noise that depends on a key and on a place alone, so any part of it can be made without the rest.
// expr/_draws.py and ops/_noise.py define the same.
#pragma once

#include "pixels/elements.h"

namespace augpad {

constexpr Index kQuantiles = 4096;  // a value of noise is one of so many, which a table holds

struct NoiseKey {
  Bits32 low, high;
};

template <int... Bits>
AUGPAD_PIXEL void mix_words(Bits32& a, Bits32& b, Bits32 key_a, Bits32 key_b) {
  ((a += b, b = (b << Bits | b >> (32 - Bits)) ^ a), ...);
  a += key_a;
  b += key_b;
}

// Threefry-2x32-20, in place.
AUGPAD_PIXEL void threefry(NoiseKey key, Bits32& a, Bits32& b) {
  const Bits32 k0 = key.low, k1 = key.high, k2 = k0 ^ k1 ^ 0x1bd11bda;
  a += k0, b += k1;
  mix_words<13, 15, 26, 6>(a, b, k1, k2 + 1);
  mix_words<17, 29, 16, 24>(a, b, k2, k0 + 2);
  mix_words<13, 15, 26, 6>(a, b, k0, k1 + 3);
  mix_words<17, 29, 16, 24>(a, b, k1, k2 + 4);
  mix_words<13, 15, 26, 6>(a, b, k2, k0 + 5);
}

AUGPAD_PIXEL unsigned long long noise_block(NoiseKey key, Index first, Index second) {
  Bits32 low = static_cast<Bits32>(first), high = static_cast<Bits32>(second);
  threefry(key, low, high);
  return low | static_cast<unsigned long long>(high) << 32;
}

// Which quantile a place takes. One block serves four places, with 16 bits each.
AUGPAD_PIXEL Index quantile_at(NoiseKey key, Index place) {
  return (noise_block(key, place >> 2, place >> 34) >> (place & 3) * 16) % kQuantiles;
}

}  // namespace augpad
