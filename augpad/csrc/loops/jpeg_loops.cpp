// From a JPEG's coefficients to its pixels. The integer factors and the roundings are those of
// libjpeg's default method, which Pillow uses, so the bytes are the same.
#include "loops/jpeg_loops.h"

#include "loops/jpeg_columns.h"

namespace augpad::jpeg {
namespace {

constexpr Index kWords = sizeof(Vector) / 2;

// The inverse DCT ----------------------------------------------------------------------------

// For half of each lane. The factors are cosines, times sqrt(2) * 2**13.
template <int Shift, bool IsHigh>
inline void transform_half(const Vector (&in)[8], std::int32_t bias, Vector (&out)[8]) {
  const Vector in04 = zip_words<IsHigh>(in[0], in[4]), in26 = zip_words<IsHigh>(in[2], in[6]);
  const Vector in13 = zip_words<IsHigh>(in[1], in[3]), in57 = zip_words<IsHigh>(in[5], in[7]);
  const Vector zero = repeat_sum(0), rounding = repeat_sum((bias << Shift) + (1 << (Shift - 1)));
  // Outputs i and 7 - i share their even part, and have opposite odd parts.
  const auto put = [&](int i, Vector even, Vector factors13, Vector factors57) {
    const Vector odd = add_products(add_products(zero, in13, factors13), in57, factors57);
    out[i] = shift_right<Shift>(add_sums(even, odd));
    out[7 - i] = shift_right<Shift>(subtract_sums(even, odd));
  };
  const Vector sum = add_products(rounding, in04, pair_of(8192, 8192));
  const Vector outer = add_products(zero, in26, pair_of(10703, 4433));
  put(0, add_sums(sum, outer), pair_of(11363, 9633), pair_of(6437, 2260));
  put(3, subtract_sums(sum, outer), pair_of(2260, -6436), pair_of(9633, -11363));
  const Vector difference = add_products(rounding, in04, pair_of(8192, -8192));
  const Vector inner = add_products(zero, in26, pair_of(4433, -10704));
  put(1, add_sums(difference, inner), pair_of(9633, -2259), pair_of(-11362, -6436));
  put(2, subtract_sums(difference, inner), pair_of(6437, -11362), pair_of(2261, 9633));
}

// Transforms the columns of the block in each lane, and then transposes it.
template <int Shift>
inline void transform_columns(Vector (&rows)[8], std::int32_t bias) {
  Vector low[8], high[8];
  transform_half<Shift, false>(rows, bias, low);
  transform_half<Shift, true>(rows, bias, high);
  for (int i = 0; i < 8; ++i) rows[i] = narrow(low[i], high[i]);
  transpose(rows);
}

void transform(Byte* samples, Index stride, std::uint16_t* coefficients,
               const std::uint16_t* quantisers, Index pairs) {
  for (Index block = 0; block < 2 * pairs; block += kLanes) {
    std::uint16_t* const own = coefficients + block_start(block);
    Vector rows[8];
    for (int i = 0; i < 8; ++i) {
      Byte* const row = reinterpret_cast<Byte*>(own + i * kPairRow);
      const Byte* const factors = reinterpret_cast<const Byte*>(quantisers + i * kPairRow);
      rows[i] = multiply_words(load_vector(row), load_vector(factors));
      store(row, repeat_sum(0));
    }
    transform_columns<11>(rows, 0);  // which keeps two bits of fraction
    transform_columns<18>(rows, 128);
    for (int i = 0; i < 8; ++i) store_bytes(samples + i * stride + 8 * block, rows[i]);
  }
}

// Colour -------------------------------------------------------------------------------------

// Each output is 3/4 of the nearest sample and 1/4 of the next, in both directions. Even and odd
// outputs round differently, so that the errors cancel.
void upsample(Byte* wide, const Byte* near, const Byte* far, Index count, bool is_420) {
  const Vector three = words_of(3);
  const Vector even_bias = words_of(is_420 ? 8 : 4), odd_bias = words_of(is_420 ? 7 : 8);
  const auto column = [&](Index at) {
    return add_words(multiply_words(load_words(near + at), three), load_words(far + at));
  };
  for (Index at = 0; at < count; at += kWords) {
    const Vector own = multiply_words(column(at), three);
    const Vector even = shift_words<4>(add_words(add_words(own, even_bias), column(at - 1)));
    const Vector odd = shift_words<4>(add_words(add_words(own, odd_bias), column(at + 1)));
    store(wide + 2 * at, add_words(even, multiply_words(odd, words_of(256))));
  }
}

struct Rgb {
  Vector red, green, blue;
};

// JFIF's matrix. Whole multiples are split off its factors, as the rest must fit 16 bits.
inline Rgb converted(Vector luma, Vector blue, Vector red) {
  blue = add_words(blue, words_of(-128));
  red = add_words(red, words_of(-128));
  const auto green_part = [](Vector both) {
    return shift_right<16>(add_products(repeat_sum(1 << 15), both, pair_of(-22554, 18734)));
  };
  const Vector green =
      narrow(green_part(zip_low<2>(blue, red)), green_part(zip_high<2>(blue, red)));
  return {add_words(add_words(luma, red), scale_words(red, words_of(13173))),
          add_words(add_words(luma, multiply_words(red, words_of(-1))), green),
          add_words(add_words(luma, add_words(blue, blue)), scale_words(blue, words_of(-7471)))};
}

// For each third of 16 RGB pixels, and each channel: which of that channel's bytes go where.
struct Interleaving {
  Byte picks[3][3][sizeof(Vector)];

  constexpr Interleaving() : picks{} {
    for (int at = 0; at < 3 * kLane; ++at) {
      for (int channel = 0; channel < 3; ++channel) {
        for (int lane = 0; lane < kLanes; ++lane) {
          picks[at / kLane][channel][lane * kLane + at % kLane] =
              at % 3 == channel ? static_cast<Byte>(at / 3) : Chunk::kNothing;
        }
      }
    }
  }
};
constexpr Interleaving kInterleaving;

inline void write_pixels(Byte* rgb, Vector luma, Vector blue, Vector red) {
  const Vector zero = repeat_sum(0);
  const Rgb low = converted(zip_low<1>(luma, zero), zip_low<1>(blue, zero), zip_low<1>(red, zero));
  const Rgb high =
      converted(zip_high<1>(luma, zero), zip_high<1>(blue, zero), zip_high<1>(red, zero));
  const Vector channels[] = {narrow_words(low.red, high.red), narrow_words(low.green, high.green),
                             narrow_words(low.blue, high.blue)};
  for (int third = 0; third < 3; ++third) {
    Vector mixed = zero;
    for (int i = 0; i < 3; ++i)
      mixed = either(mixed, look_up(channels[i], load_vector(kInterleaving.picks[third][i])));
    store_lanes(rgb + third * kLane, 3 * kLane, mixed);
  }
}

void to_rgb(Byte* rgb, const Byte* luma, const Byte* blue, const Byte* red, Index count) {
  constexpr Index kPixels = sizeof(Vector);
  Byte short_row[3 * kPixels];
  Byte* const target = count < kPixels ? short_row : rgb;
  const Index last = count < kPixels ? 0 : count - kPixels;  // it may overlap the one before
  for (Index next = 0; next < count; next += kPixels) {
    const Index at = next < last ? next : last;
    write_pixels(target + 3 * at, load_vector(luma + at), load_vector(blue + at),
                 load_vector(red + at));
  }
  if (target != rgb) std::memcpy(rgb, short_row, 3 * count);
}

}  // namespace

const PixelLoops AUGPAD_LEVEL::pixel_loops{transform, upsample, to_rgb};

}  // namespace augpad::jpeg
