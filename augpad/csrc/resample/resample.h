// Resizing with a filter, or by the nearest pixel.
//
// An output pixel depends only on the windows, the resized lengths and its own index. So any part
// of the output can be made alone, on any thread, and has the bytes that it has in the whole.
#pragma once

#include "basics.h"
#include "loops/resample_loops.h"

namespace augpad::resampling {

constexpr Index kMaxResampledLength = Index{1} << 30;  // so that products of two lengths fit

struct Resampling {
  AxisScaling rows, columns;
  Filter filter;
  bool antialias;
  bool premultiply;  // the last channel is an alpha that weighs the others
  Turns turns;
  // Null, or one each per channel: a result, once rounded to the source's type, is written as
  // `(x - shift) * scale`. There must be a `loops.converter` between the two types.
  const float *shift, *scale;
};

// The slices of a volume, of which one is to be made: index `scaling.start` of the resized ones.
struct Depth {
  AxisScaling scaling;
  Index stride;
};

// Fills `dst`, which has the source's channels, and its type unless the results are converted.
// With a `depth`, `src` is the first slice of a volume.
void resample(const Resampling& how, const Picture& src, const Picture& dst,
              const Depth* depth = nullptr);

// Throws unless the outputs are inside the resized window, and the source has all that they blend.
// It may lack the rest of the window.
void check_scaling(const AxisScaling& axis, Index source_length, Index outputs, Filter filter,
                   bool antialias);

// Copies the nearest pixels, whose elements may be of any type.
void take_nearest(const AxisScaling& rows, const AxisScaling& columns, NearestRule rule,
                  Index itemsize, const Picture& src, const Picture& dst);

}  // namespace augpad::resampling
