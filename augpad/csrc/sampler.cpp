#include "sampler.h"

#include <algorithm>

namespace augpad {
namespace {

using std::uint32_t;
using std::uint64_t;

constexpr int kGroup = 64;  // samples drawn side by side, so that the generator vectorises

struct Blocks {
  uint32_t low[kGroup], high[kGroup];

  void set(int i, uint64_t value) {
    low[i] = static_cast<uint32_t>(value);
    high[i] = static_cast<uint32_t>(value >> 32);
  }
};

// Replaces each state by the encryption, under it, of the sample's value.
template <class Value>
void fold(Blocks& states, int count, Value value) {
  Blocks next;
  for (int i = 0; i < count; ++i) next.set(i, value(i));
  loops.encrypt(states.low, states.high, next.low, next.high, count);
  std::copy_n(next.low, count, states.low);
  std::copy_n(next.high, count, states.high);
}

// Scales a 62-bit fraction to [0, count), in steps that fit a signed 64-bit tensor too.
Index below(uint32_t low, uint32_t high, uint64_t count) {
  return static_cast<Index>(((high >> 1) * count + ((low >> 1) * count >> 31)) >> 31);
}

}  // namespace

Sampler::Sampler(std::vector<Draw> draws) : draws_(std::move(draws)) {
  for (const Draw& draw : draws_) {
    require(draw.source >= 0 && draw.count > 0 && draw.count <= Index{1} << 32, "a bad draw");
    sources_ = std::max(sources_, static_cast<std::size_t>(draw.source) + 1);
  }
}

void Sampler::draw(const uint64_t* words, const std::vector<KeyPart>& key, bool numbered,
                   Index samples, Index* choices) const {
  const Index width = slots();
  for (Index first = 0; first < samples; first += kGroup) {
    const int count = static_cast<int>(std::min<Index>(kGroup, samples - first));
    Blocks states, bits;
    for (Index slot = 0; slot < width; ++slot) {
      const Draw& draw = draws_[slot];
      require(!draw.alternate || !key.empty(), "an alternating draw needs a key");
      if (slot == 0 || draw.source != draws_[slot - 1].source ||
          draw.alternate != draws_[slot - 1].alternate) {
        for (int i = 0; i < count; ++i) states.set(i, words[draw.source]);
        for (const KeyPart& part : key) {
          const bool zeroed = draw.alternate && &part == &key[0];
          fold(states, count, [&](int i) { return zeroed ? 0 : part.of(first + i); });
        }
        if (numbered) fold(states, count, [first](int i) { return first + i; });
      }
      std::fill_n(bits.low, count, draw.salt);
      std::fill_n(bits.high, count, draw.position);
      loops.encrypt(states.low, states.high, bits.low, bits.high, count);
      for (int i = 0; i < count; ++i) {
        Index choice = below(bits.low[i], bits.high[i], draw.count);
        if (draw.threshold >= 0) choice = choice < draw.threshold;
        if (draw.alternate) choice ^= static_cast<Index>(key[0].of(first + i) & 1);
        choices[(first + i) * width + slot] = choice;
      }
    }
  }
}

}  // namespace augpad
