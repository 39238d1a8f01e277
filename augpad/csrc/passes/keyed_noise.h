// What the passes that use keyed noise share.
#pragma once

#include <cstring>

#include "loops/noise_loops.h"
#include "passes/pass.h"

namespace augpad {

// From two parameters in a row.
inline NoiseKey key_at(const Parameters& parameters, int first) {
  return {static_cast<Bits32>(parameters.integer(first)),
          static_cast<Bits32>(parameters.integer(first + 1))};
}

// The values that noise picks from, out of a setting's bytes.
inline std::vector<float> quantiles_in(const std::string& bytes) {
  std::vector<float> table(kQuantiles);
  require(bytes.size() == kQuantiles * sizeof(float), "a bad table of noise");
  std::memcpy(table.data(), bytes.data(), bytes.size());
  return table;
}

}  // namespace augpad
