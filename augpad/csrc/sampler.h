// Turns seeds and keys into choices. transforms/_draws.py defines the same function in Python.
#pragma once

#include "gather/plan.h"

namespace augpad {

struct Draw {
  int source;                    // which of the call's words it starts from
  std::uint32_t salt, position;  // the counter that tells it from the call's other draws
  Index count;                   // the choice is uniform below this ...
  Index threshold;               // ... or, if this is not negative, whether that is below it
  bool alternate;                // drawn for epoch 0, and inverted in odd epochs
};

// One part of a key: a value for every sample, or one each.
struct KeyPart {
  std::uint64_t value;
  const Index* values;

  std::uint64_t of(Index sample) const { return values ? values[sample] : value; }
};

class Sampler {
 public:
  explicit Sampler(std::vector<Draw> draws);

  Index slots() const { return static_cast<Index>(draws_.size()); }
  std::size_t sources() const { return sources_; }

  // Writes a row of choices per sample. If `numbered`, a sample's number ends its key.
  void draw(const std::uint64_t* words, const std::vector<KeyPart>& key, bool numbered,
            Index samples, Index* choices) const;

 private:
  std::vector<Draw> draws_;
  std::size_t sources_ = 0;
};

}  // namespace augpad
