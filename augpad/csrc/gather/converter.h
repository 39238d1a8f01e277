// Turns gathered elements into the output's type, with each channel's shift and scale.
#pragma once

#include "gather/gather.h"

namespace augpad {

class Converter {
 public:
  // Throws unless the conversion exists and has a coefficient for each channel of these axes.
  Converter(const Recipe& recipe, const Axes& axes);

  // `first` is the first element's place in its sample, which tells its channel. `src` is aligned,
  // and may be overwritten. Meanwhile, it asks the cache for `ahead`.
  void run(Byte* dst, Byte* src, Index first, Index count, Footprint& ahead) const;

 private:
  void convert(Byte* dst, const Byte* src, Index count, Index coefficient) const;

  const Conversion& conversion_;
  Index source_size_, target_size_;
  Convert to_narrow_ = nullptr;  // to the floats up to float32
  Index channel_run_;  // consecutive elements that share coefficients; 0 if each has its own
  Index coefficients_;
  std::vector<float> narrow_;  // all the shifts, then all the scales
  std::vector<double> wide_;   // the same, for float64
};

}  // namespace augpad
