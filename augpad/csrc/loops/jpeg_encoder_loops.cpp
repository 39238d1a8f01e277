// The integer factors and the roundings are those of libjpeg's default method, which Pillow uses.
// One level's difference here could change a coefficient by a whole step.
#include "loops/jpeg_encoder_loops.h"

#include "loops/jpeg_columns.h"

namespace augpad::jpeg {
namespace {

// JFIF's matrix, times 2**16. A factor that does not fit 16 bits is split in two.
void to_luma_and_chroma(Byte* red, Byte* green, Byte* blue, Index count) {
  for (Index at = 0; at < count; at += sizeof(Vector) / 2) {
    const Vector r = load_words(red + at), g = load_words(green + at), b = load_words(blue + at);
    const auto put = [&](Byte* to, Vector first, Vector second, Vector factors, Vector third,
                         Vector fourth, Vector more_factors, std::int32_t bias) {
      const auto half = [&](Vector pairs, Vector more) {
        return shift_right<16>(
            add_products(add_products(repeat_sum(bias), pairs, factors), more, more_factors));
      };
      store_bytes(to + at, narrow(half(zip_low<2>(first, second), zip_low<2>(third, fourth)),
                                  half(zip_high<2>(first, second), zip_high<2>(third, fourth))));
    };
    constexpr std::int32_t kMiddle = (128 << 16) + 32767;
    put(red, r, g, pair_of(19595, 22086), b, g, pair_of(7471, 16384), 32768);
    put(green, r, g, pair_of(-11059, -21709), b, b, words_of(16384), kMiddle);
    put(blue, b, g, pair_of(-5329, -27439), r, r, words_of(16384), kMiddle);
  }
}

// Even and odd samples round differently, so that the errors cancel.
void downsample(Byte* __restrict to, const Byte* upper, const Byte* lower, Index count) {
  for (Index x = 0; x < count; ++x) {
    const auto sum = static_cast<std::uint16_t>(upper[2 * x] + upper[2 * x + 1] + lower[2 * x] +
                                                lower[2 * x + 1] + 1 + (static_cast<Byte>(x) & 1));
    to[x] = static_cast<Byte>(sum >> 2);
  }
}

// The factors are cosines, times sqrt(2) * 2**13, for the sums and the differences of mirrored
// rows.
template <int Shift>
inline void transform_columns(Vector (&rows)[8]) {
  static constexpr std::int16_t kFactors[8][4] = {
      {8192, 8192, 8192, 8192},     {11363, 9633, 6437, 2260},  {10703, 4433, -4433, -10703},
      {9633, -2259, -11362, -6436}, {8192, -8192, -8192, 8192}, {6437, -11362, 2261, 9633},
      {4433, -10704, 10704, -4433}, {2260, -6436, 9633, -11363}};
  Vector mirrored[2][4];
  for (int i = 0; i < 4; ++i) {
    mirrored[0][i] = add_words(rows[i], rows[7 - i]);
    mirrored[1][i] = add_words(rows[i], multiply_words(rows[7 - i], words_of(-1)));
  }
  for (int k = 0; k < 8; ++k) {
    const Vector* const in = mirrored[k % 2];
    const auto half = [&](Vector first, Vector second) {
      const Vector sum =
          add_products(repeat_sum(1 << (Shift - 1)), first, repeat_pair(kFactors[k]));
      return shift_right<Shift>(add_products(sum, second, repeat_pair(kFactors[k] + 2)));
    };
    rows[k] = narrow(half(zip_low<2>(in[0], in[1]), zip_low<2>(in[2], in[3])),
                     half(zip_high<2>(in[0], in[1]), zip_high<2>(in[2], in[3])));
  }
}

// Divides by eight steps, and rounds halves away from 0. Half a unit more makes the product with
// the reciprocal truncate to the exact quotient.
inline void quantise(std::int16_t* __restrict pair, const Quantisers& __restrict quantisers) {
  for (Index i = 0; i < 8 * kPairRow; ++i) {
    const std::int16_t value = pair[i];
    const auto size =
        static_cast<std::uint16_t>((value < 0 ? -value : value) + 4 * quantisers.steps[i]);
    const auto steps = static_cast<std::int16_t>(
        static_cast<int>((static_cast<float>(size) + 0.5f) * quantisers.reciprocals[i]));
    pair[i] = value < 0 ? static_cast<std::int16_t>(-steps) : steps;
  }
}

AUGPAD_STAGE void transform(std::uint16_t* coefficients, const Byte* samples, Index stride,
                            const Quantisers& quantisers, Index pairs) {
  for (Index block = 0; block < 2 * pairs; block += kLanes) {
    Vector rows[8];
    for (int i = 0; i < 8; ++i)
      rows[i] = add_words(load_words(samples + i * stride + 8 * block), words_of(-128));
    transpose(rows);
    transform_columns<11>(rows);  // which keeps two bits of fraction
    transpose(rows);
    transform_columns<15>(rows);
    for (int i = 0; i < 8; ++i)
      store(reinterpret_cast<Byte*>(coefficients + block_start(block) + i * kPairRow), rows[i]);
  }
  for (Index pair = 0; pair < pairs; ++pair)
    quantise(reinterpret_cast<std::int16_t*>(coefficients + pair * kPairValues), quantisers);
}

}  // namespace

const EncoderLoops AUGPAD_LEVEL::encoder_loops{to_luma_and_chroma, downsample, transform};

}  // namespace augpad::jpeg
