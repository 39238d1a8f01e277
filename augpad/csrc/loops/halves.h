// Between float32 and the two 16-bit floats. Narrowing rounds to nearest, ties to even, and keeps a
// NaN a NaN. Masks stand in for branches, so that compilers vectorise loops over these.
#pragma once

#include <cstdint>
#include <cstring>

namespace augpad {
namespace {  // each instruction set needs its own copy

template <class To, class From>
inline To bit_cast(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

inline float from_bfloat16(std::uint16_t bits) {
  return bit_cast<float>(std::uint32_t{bits} << 16);
}

inline std::uint16_t to_bfloat16(float value) {
  const auto bits = bit_cast<std::uint32_t>(value);
  const std::uint32_t rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  return static_cast<std::uint16_t>(value != value ? 0x7fc0 : rounded);
}

inline float from_float16(std::uint16_t bits) {
  const std::uint32_t size = bits & 0x7fffu;
  const float small = static_cast<float>(static_cast<std::int32_t>(size)) * 0x1p-24f;
  const std::uint32_t tiny = 0u - (size < 0x400), special = 0u - (size >= 0x7c00);
  const std::uint32_t normal = ((size << 13) + (112u << 23)) | (special & 0x7f800000);
  return bit_cast<float>((bit_cast<std::uint32_t>(small) & tiny) | (normal & ~tiny) |
                         (bits & 0x8000u) << 16);
}

inline std::uint16_t to_float16(float value) {
  const std::uint32_t bits = bit_cast<std::uint32_t>(value), size = bits & 0x7fffffff;
  // Beside 0.5 a float32's last bit is worth the least float16, so the addition rounds for us.
  const std::uint32_t subnormal = bit_cast<std::uint32_t>(bit_cast<float>(size) + 0.5f) & 0x7ff;
  const std::uint32_t normal = (size - (112u << 23) + 0xfff + (size >> 13 & 1)) >> 13;
  const std::uint32_t special = size > 0x7f800000 ? 0x7e00 : 0x7c00;
  const std::uint32_t tiny = 0u - (size < 113u << 23), huge = 0u - (size >= 143u << 23);
  const std::uint32_t half = (subnormal & tiny) | (special & huge) | (normal & ~(tiny | huge));
  return static_cast<std::uint16_t>(half | (bits >> 16 & 0x8000));
}

}  // namespace
}  // namespace augpad
