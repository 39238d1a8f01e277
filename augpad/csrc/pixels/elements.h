// The elements of a picture, read and written one at a time.
//
// Each file in this folder defines a primitive as a function of one output pixel. They use no
// library and no memory but their arguments, so NVRTC can compile the same text for a GPU.
#pragma once

#if defined(__CUDACC_RTC__)
#define AUGPAD_PIXEL static __device__ inline
#else
#include <math.h>
#include <string.h>
// Static, so that no copy compiled for a wider instruction set is ever shared.
#define AUGPAD_PIXEL static inline
#endif

namespace augpad {

#if defined(__INT64_TYPE__)
using Index = __INT64_TYPE__;  // the type that the host's libraries call int64_t
#else
using Index = long long;
#endif
using Byte = unsigned char;
using Bits16 = unsigned short;
using Bits32 = unsigned int;

// Element types in native byte order. `other` can only be moved.
enum class Scalar {
  boolean,
  uint8,
  int8,
  uint16,
  int16,
  uint32,
  int32,
  uint64,
  int64,
  float16,
  bfloat16,
  float32,
  float64,
  other
};

AUGPAD_PIXEL constexpr Index size_of(Scalar scalar) {
  constexpr Index kSizes[] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8, 0};
  return kSizes[static_cast<int>(scalar)];
}

// One frame of one sample. Strides are in bytes, and `data` need not be aligned.
struct Picture {
  Byte* data;
  Scalar type;
  Index height, width, channels;
  Index row_stride, pixel_stride, channel_stride;
};

template <class To, class From>
AUGPAD_PIXEL To bit_cast(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

#if defined(__CUDACC_RTC__)
// A GPU would copy byte by byte what it does not know to be aligned. Its arrays always are.

template <class T>
AUGPAD_PIXEL T read_element(const Byte* from) {
  return *reinterpret_cast<const T*>(from);
}

template <class T>
AUGPAD_PIXEL void write_element(Byte* to, T value) {
  *reinterpret_cast<T*>(to) = value;
}

// `size` is a power of two.
AUGPAD_PIXEL void copy_element(Byte* to, const Byte* from, Index size) {
  if (size == 1) *to = *from;
  if (size == 2) write_element(to, read_element<Bits16>(from));
  if (size == 4) write_element(to, read_element<Bits32>(from));
  for (Index at = 0; at + 8 <= size; at += 8)
    write_element(to + at, read_element<Index>(from + at));
}
#else
template <class T>
AUGPAD_PIXEL T read_element(const Byte* from) {
  T value;
  memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
AUGPAD_PIXEL void write_element(Byte* to, T value) {
  memcpy(to, &value, sizeof value);
}

AUGPAD_PIXEL void copy_element(Byte* to, const Byte* from, Index size) { memcpy(to, from, size); }
#endif

// The 16-bit floats. Narrowing rounds to nearest, ties to even, and keeps a NaN a NaN. Masks stand
// in for branches, so that compilers vectorise loops over these.

AUGPAD_PIXEL float from_bfloat16(Bits16 bits) { return bit_cast<float>(Bits32{bits} << 16); }

AUGPAD_PIXEL Bits16 to_bfloat16(float value) {
  const auto bits = bit_cast<Bits32>(value);
  const Bits32 rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  return static_cast<Bits16>(value != value ? 0x7fc0 : rounded);
}

AUGPAD_PIXEL float from_float16(Bits16 bits) {
  const Bits32 size = bits & 0x7fffu;
  const float small = static_cast<float>(static_cast<int>(size)) * 0x1p-24f;
  const Bits32 tiny = 0u - (size < 0x400), special = 0u - (size >= 0x7c00);
  const Bits32 normal = ((size << 13) + (112u << 23)) | (special & 0x7f800000);
  return bit_cast<float>((bit_cast<Bits32>(small) & tiny) | (normal & ~tiny) |
                         (bits & 0x8000u) << 16);
}

AUGPAD_PIXEL Bits16 to_float16(float value) {
  const Bits32 bits = bit_cast<Bits32>(value), size = bits & 0x7fffffff;
  // Beside 0.5 a float32's last bit is worth the least float16, so the addition rounds for us.
  const Bits32 subnormal = bit_cast<Bits32>(bit_cast<float>(size) + 0.5f) & 0x7ff;
  const Bits32 normal = (size - (112u << 23) + 0xfff + (size >> 13 & 1)) >> 13;
  const Bits32 special = size > 0x7f800000 ? 0x7e00 : 0x7c00;
  const Bits32 tiny = 0u - (size < 113u << 23), huge = 0u - (size >= 143u << 23);
  const Bits32 half = (subnormal & tiny) | (special & huge) | (normal & ~(tiny | huge));
  return static_cast<Bits16>(half | (bits >> 16 & 0x8000));
}

// `Real` is float or double.
template <class Real>
AUGPAD_PIXEL Real read_real(const Byte* from, Scalar type) {
  switch (type) {
    case Scalar::boolean:
      return *from != 0;
    case Scalar::uint8:
      return *from;
    case Scalar::int8:
      return read_element<signed char>(from);
    case Scalar::uint16:
      return read_element<Bits16>(from);
    case Scalar::int16:
      return read_element<short>(from);
    case Scalar::uint32:
      return static_cast<Real>(read_element<Bits32>(from));
    case Scalar::int32:
      return static_cast<Real>(read_element<int>(from));
    case Scalar::uint64:
      return static_cast<Real>(read_element<unsigned long long>(from));
    case Scalar::int64:
      return static_cast<Real>(read_element<long long>(from));
    case Scalar::float16:
      return from_float16(read_element<Bits16>(from));
    case Scalar::bfloat16:
      return from_bfloat16(read_element<Bits16>(from));
    case Scalar::float32:
      return read_element<float>(from);
    default:
      return static_cast<Real>(read_element<double>(from));
  }
}

// Rounds to nearest, ties to even, and clamps. A NaN gives the least value.
template <class Integer, class Real>
AUGPAD_PIXEL void write_integer(Byte* to, Real value) {
  constexpr bool kIsSigned = static_cast<Integer>(-1) < static_cast<Integer>(1);
  constexpr Integer kMost = static_cast<Integer>(~0ull >> (64 - 8 * sizeof(Integer) + kIsSigned));
  constexpr Integer kLeast = kIsSigned ? static_cast<Integer>(~kMost) : 0;
  write_element<Integer>(to, value >= static_cast<Real>(kMost)   ? kMost
                             : value > static_cast<Real>(kLeast) ? static_cast<Integer>(rint(value))
                                                                 : kLeast);
}

template <class Real>
AUGPAD_PIXEL void write_real(Byte* to, Scalar type, Real value) {
  switch (type) {
    case Scalar::boolean:
      return write_element<Byte>(to, value > Real(0.5));
    case Scalar::uint8:
      return write_integer<Byte>(to, value);
    case Scalar::int8:
      return write_integer<signed char>(to, value);
    case Scalar::uint16:
      return write_integer<Bits16>(to, value);
    case Scalar::int16:
      return write_integer<short>(to, value);
    case Scalar::uint32:
      return write_integer<Bits32>(to, value);
    case Scalar::int32:
      return write_integer<int>(to, value);
    case Scalar::uint64:
      return write_integer<unsigned long long>(to, value);
    case Scalar::int64:
      return write_integer<long long>(to, value);
    case Scalar::float16:
      return write_element(to, to_float16(static_cast<float>(value)));
    case Scalar::bfloat16:
      return write_element(to, to_bfloat16(static_cast<float>(value)));
    case Scalar::float32:
      return write_element(to, static_cast<float>(value));
    default:
      return write_element(to, static_cast<double>(value));
  }
}

// Whether the type holds colours: uint8, uint16, or floats from 0 to 1.
AUGPAD_PIXEL bool has_white(Scalar type) {
  return type == Scalar::uint8 || type == Scalar::uint16 ||
         (type >= Scalar::float16 && type <= Scalar::float64);
}

// Whether a float32 holds each of the type's values. If not, sums of them are made in float64.
AUGPAD_PIXEL constexpr bool fits_float32(Scalar type) {
  return size_of(type) <= 2 || type == Scalar::float32;
}

// As `std::conditional_t`, which needs a header.
template <bool Condition, class Then, class Otherwise>
struct TypeChoice {
  using Type = Otherwise;
};
template <class Then, class Otherwise>
struct TypeChoice<true, Then, Otherwise> {
  using Type = Then;
};
template <bool Condition, class Then, class Otherwise>
using TypeIf = typename TypeChoice<Condition, Then, Otherwise>::Type;

// The narrower of float and double that holds the values of all these types.
template <Scalar... Types>
using RealFor = TypeIf<(fits_float32(Types) && ...), float, double>;

}  // namespace augpad
