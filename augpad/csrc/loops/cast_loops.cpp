// Compiled once per instruction set; see gather_loops.cpp.
#include "loops/cast_loops.h"

#include <cstring>
#include <limits>
#include <type_traits>

#include "loops/lane.h"
#include "pixels/elements.h"

namespace augpad {
namespace {

using std::uint16_t;
using std::uint32_t;

struct Boolean {
  Byte byte;
  explicit operator float() const { return byte != 0; }
};

struct BFloat16 {
  static constexpr Scalar kType = Scalar::bfloat16;
  uint16_t bits;
  explicit operator float() const { return from_bfloat16(bits); }
};

struct Float16 {
  static constexpr Scalar kType = Scalar::float16;
  uint16_t bits;
  explicit operator float() const { return from_float16(bits); }
};

template <class From, class Real>
void widen(Byte* __restrict dst, const Byte* __restrict src, Index stride, Index count) {
  using Step = std::conditional_t<std::is_class_v<From>, float, Real>;
  const auto run = [&](Index step) {
    for (Index i = 0; i < count; ++i) {
      reinterpret_cast<Real*>(dst)[i] = static_cast<Step>(read_element<From>(src + i * step));
    }
  };
#if defined(__AVX2__)
  if constexpr (std::is_same_v<From, Float16> && std::is_same_v<Real, float>) {
    for (; stride == 2 && count >= 8; count -= 8, src += 16, dst += 32) {
      _mm256_storeu_ps(reinterpret_cast<float*>(dst), _mm256_cvtph_ps(load(src)));
    }
  }
#endif
  stride == sizeof(From) ? run(sizeof(From)) : run(stride);
}

template <class Real, class To>
void narrow_to_integer(Byte* __restrict dst, const Byte* __restrict src, Index count) {
  constexpr To kLeast = std::numeric_limits<To>::min(), kMost = std::numeric_limits<To>::max();
  // Beside this a float has no fraction, so adding it rounds.
  constexpr Real kWhole = sizeof(Real) == 4 ? 0x1p23 : 0x1p52;
#if defined(__AVX2__)
  if constexpr (sizeof(Real) == 4 && std::is_same_v<To, Byte>) {
    for (; count >= 32; count -= 32, src += 128, dst += 32) {
      const auto eight = [=](int i) {
        return _mm256_cvtps_epi32(_mm256_loadu_ps(reinterpret_cast<const float*>(src) + 8 * i));
      };
      const __m256i bytes = _mm256_packus_epi16(_mm256_packs_epi32(eight(0), eight(1)),
                                                _mm256_packs_epi32(eight(2), eight(3)));
      store(dst, _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
    }
  }
  if constexpr (sizeof(Real) == 4 && sizeof(To) == 2) {  // packing clamps
    for (; count >= 16; count -= 16, src += 64, dst += 32) {
      const float* const values = reinterpret_cast<const float*>(src);
      const __m256i a = _mm256_cvtps_epi32(_mm256_loadu_ps(values));
      const __m256i b = _mm256_cvtps_epi32(_mm256_loadu_ps(values + 8));
      const __m256i words = kLeast == 0 ? _mm256_packus_epi32(a, b) : _mm256_packs_epi32(a, b);
      store(dst, _mm256_permute4x64_epi64(words, 0xd8));
    }
  }
#endif
  for (Index i = 0; i < count; ++i) {
    const Real value = reinterpret_cast<const Real*>(src)[i];
    To& result = reinterpret_cast<To*>(dst)[i];
    if constexpr (sizeof(To) < 4) {
      const auto whole = static_cast<std::int32_t>(value + kWhole * 1.5f - kWhole * 1.5f);
      result = static_cast<To>(whole < kLeast ? kLeast : whole > kMost ? kMost : whole);
    } else {
      const Real offset = value >= kWhole || value <= -kWhole ? 0 : value < 0 ? -kWhole : kWhole;
      const Real whole = value + offset - offset;
      result = whole <= static_cast<Real>(kLeast)  ? kLeast
               : whole >= static_cast<Real>(kMost) ? kMost
                                                   : static_cast<To>(whole);
    }
  }
}

template <class Real, class To>
void narrow(Byte* __restrict dst, const Byte* __restrict src, Index count) {
  if constexpr (std::is_floating_point_v<To>) {
    for (Index i = 0; i < count; ++i) {
      reinterpret_cast<To*>(dst)[i] = static_cast<To>(reinterpret_cast<const Real*>(src)[i]);
    }
  } else if constexpr (std::is_same_v<To, Boolean>) {
    for (Index i = 0; i < count; ++i) dst[i] = reinterpret_cast<const Real*>(src)[i] > 0.5f;
  } else if constexpr (std::is_class_v<To>) {
    constexpr Index kChunk = 256;
    const float shift = 0, scale = 1;
    const Convert convert = loops.converter(Scalar::float32, To::kType);
    alignas(float) Byte floats[kChunk * sizeof(float)];
    for (Index at = 0; at < count; at += kChunk) {
      const Index chunk = count - at < kChunk ? count - at : kChunk;
      narrow<Real, float>(floats, src + at * sizeof(Real), chunk);
      convert(dst + at * sizeof(To), floats, chunk, &shift, &scale, false);
    }
  } else {
    narrow_to_integer<Real, To>(dst, src, count);
  }
}

// In the order of Scalar.
template <class Real, class... Types>
struct Casts {
  static constexpr Widen kWiden[] = {widen<Types, Real>...};
  static constexpr Narrow kNarrow[] = {narrow<Real, Types>...};
};
template <class Real>
using AllCasts = Casts<Real, Boolean, Byte, std::int8_t, uint16_t, std::int16_t, uint32_t,
                       std::int32_t, std::uint64_t, std::int64_t, Float16, BFloat16, float, double>;

Widen widener(Scalar from, Arithmetic to) {
  const int type = static_cast<int>(from);
  return to == Arithmetic::float64 ? AllCasts<double>::kWiden[type] : AllCasts<float>::kWiden[type];
}

Narrow narrower(Arithmetic from, Scalar to) {
  const int type = static_cast<int>(to);
  return from == Arithmetic::float64 ? AllCasts<double>::kNarrow[type]
                                     : AllCasts<float>::kNarrow[type];
}

}  // namespace

const CastLoops AUGPAD_LEVEL::cast_loops{widener, narrower};

}  // namespace augpad
