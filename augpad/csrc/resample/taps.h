// Which source pixels each output blends, and with what weights.
#pragma once

#include <algorithm>

#include "loops/resample_loops.h"
#include "resample/scratch.h"

namespace augpad::resampling {

inline const ResampleLoops& tuned = pick_resample_loops();
inline const CastLoops& casts = pick_cast_loops();

constexpr Index kTileBytes = 6144;  // of a row of sums, so that a strip stays in the cache

// Of a weight too.
inline Index size_of_sum(Arithmetic arithmetic) { return 2 << static_cast<int>(arithmetic); }

Taps make_taps(const AxisScaling& axis, Index outputs, Filter filter, bool antialias,
               Arithmetic arithmetic, Scratch& scratch);

struct Range {
  Index first, end;
  Index length() const { return end - first; }
};

// The indices of the window that so many outputs blend, without making their taps.
Range find_sources(const AxisScaling& axis, Index outputs, Filter filter, bool antialias);

// The source indices that outputs `from` to `to` blend.
inline Range sources(const Taps& taps, Index from, Index to) {
  const Index a = from, b = to - 1;
  return {std::min(taps.first[a], taps.first[b]),
          std::max(taps.first[a] + taps.count[a], taps.first[b] + taps.count[b])};
}

}  // namespace augpad::resampling
