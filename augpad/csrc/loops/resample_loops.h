// The inner loops of resampling. resample/strips.cpp says how they fit together.
#pragma once

#include "loops/cast_loops.h"
#include "pixels/resample.h"

namespace augpad::resampling {

constexpr Index kStripRows = 16;  // output rows that are made together
constexpr Index kBlock = 32;      // elements that a loop takes at once, at most

// For each output index, the run of source indices that it blends, and their weights.
struct Taps {
  Index width;  // weights per output. It is even, and the weights past a run's end are 0.
  std::int32_t *first, *count, *nearest;  // counted from the start of the window
  void* weights;                          // int16, float or double
};

// Source rows as runs of elements: one run a row if the channels are interleaved, or one a channel.
struct Runs {
  const Byte* data;
  Index first_row;  // the row at `data`
  Index row_stride;
  Index count, stride;  // runs per row, and the bytes from one to the next
  Index length;         // elements per run; at least kBlock
};

// Where the channels of pixels are in a buffer of columns, counted in columns.
struct Columns {
  Index origin, pixel_step, channel_step;
};

// Blends the source rows of outputs `from` to `to`. Strides of `dst` are in bytes.
using BlendRows = void (*)(Byte* dst, Index row_stride, Index run_stride, const Runs& src,
                           const Taps& taps, Index from, Index to);

constexpr Index kPermuteBytes = 64;  // of a vector that is picked out of a window
constexpr Index kPermutedLines = 4;  // output rows that are made together

// How a line of outputs is blended from a line of sums, a chunk at a time. For each chunk the table
// has `steps` pairs of vectors: places in the window, and their weights. With `fixed` a lane holds
// two taps. With floats the places of the nearest taps come first, and the steps have the others. A
// double is picked as two halves.
struct Permutes {
  Index outputs, per_chunk, steps;
  Index vectors;               // in a window: 1 or 2
  const std::int32_t* starts;  // of each chunk's window, in bytes
  const Byte* table;
};

// Source rows that are soon needed. Asking for them in one burst would stall the processor, so each
// chunk asks for the byte at `at` in each, and moves that on by `step`.
struct Ahead {
  const Byte* data;
  Index rows, row_stride, at, step;
};

struct BlendLoops {
  // Blends columns of kStripRows elements. Those of `fixed` come out as uint8. It may read, and
  // give no weight to, `taps.width` pixels past either end.
  void (*columns)(Byte* dst, const Columns& dst_columns, const Byte* src,
                  const Columns& src_columns, Index channels, const Taps& taps, Index from,
                  Index to);
  // Blends along kPermutedLines lines, and writes the first `count`. Null without AVX-512.
  void (*lines)(Byte* dst, Index dst_stride, Index count, const Byte* src, Index src_stride,
                const Permutes& permutes, const Ahead& ahead);
  // Adds `weight * (values - anchors)` to `sums`. Null for `fixed`.
  void (*add_line)(Byte* sums, const Byte* values, const Byte* anchors, double weight, Index count);
};

// Makes `rows` rows of `columns` elements into `columns` rows. There are at least 32 bytes of
// elements in a column, and the bytes of a row are a multiple of 16.
using Transpose = void (*)(Byte* dst, Index dst_stride, const Byte* src, Index src_stride,
                           Index rows, Index columns);

struct ResampleLoops {
  // Null if the type must be widened first.
  BlendRows (*row_blender)(Scalar source, Arithmetic arithmetic);
  // What blending along a row gives for the sums of `fixed`, if the width stays.
  void (*round_words)(Byte* dst, const Byte* sums, Index count);
  BlendLoops blend[3];     // by Arithmetic
  Transpose transpose[9];  // by the size of an element
};

AUGPAD_DECLARE_AVX512_LOOPS(ResampleLoops, resample_loops)

// Fills the taps of up to kBlock outputs. `values` has room for their weights.
using Weigh = void (*)(const Taps& taps, const AxisScaling& axis, const Reach& reach, Index from,
                       int count, double* values);

struct WeightLoops {
  Weigh weigh[4][3];  // by Filter and Arithmetic
};

AUGPAD_DECLARE_LOOPS(WeightLoops, weight_loops)

}  // namespace augpad::resampling
