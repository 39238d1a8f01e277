// The lossy half of a JPEG encoder: from pixels to quantised coefficients.
#pragma once

#include "loops/jpeg_loops.h"

namespace augpad::jpeg {

// Laid out like one pair of blocks.
struct Quantisers {
  alignas(64) std::uint16_t steps[8 * kPairRow];
  alignas(64) float reciprocals[8 * kPairRow];  // of eight times the step
};

// The loops may read and write `kRowSlack` bytes past a row.
struct EncoderLoops {
  // Replaces three planes of red, green and blue by those of Y, Cb and Cr.
  void (*to_luma_and_chroma)(Byte* red, Byte* green, Byte* blue, Index count);
  // Makes each of `count` samples from two columns of two rows.
  void (*downsample)(Byte* to, const Byte* upper, const Byte* lower, Index count);
  // Makes the coefficients that `PixelLoops::transform` takes from 8 rows of samples.
  void (*transform)(std::uint16_t* coefficients, const Byte* samples, Index stride,
                    const Quantisers& quantisers, Index pairs);
};

AUGPAD_DECLARE_AVX512_LOOPS(EncoderLoops, encoder_loops)

}  // namespace augpad::jpeg
