// Arithmetic on blocks of 32 values, read from and written to any type that holds colours. A block
// has the same length at every level, so sums are taken in the same order and give the same bits.
#pragma once

#include "loops/lane.h"
#include "pixels/elements.h"

namespace augpad {
namespace {  // each instruction set needs its own copy

constexpr Index kBlock = 32;

inline Index whole_blocks(Index count) { return (count + kBlock - 1) / kBlock * kBlock; }

template <class T>
inline T read(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
inline void write(Byte* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

// Like x86's instructions, these two give `b` if either is NaN.
template <class T>
inline T least(T a, T b) {
  return a < b ? a : b;
}
template <class T>
inline T most(T a, T b) {
  return a > b ? a : b;
}
template <class T>
inline T if_equal(T a, T b, T then, T otherwise) {
  return a == b ? then : otherwise;
}
template <class T>
inline T magnitude(T a) {
  return most(a, -a);
}
template <class T>
inline T truncated(T a) {
  return static_cast<T>(static_cast<std::int32_t>(a));
}

#if defined(AUGPAD_X86)

#if defined(__AVX512F__)
#define AUGPAD_MM(name) _mm512_##name
using FloatRegister = __m512;
#elif defined(__AVX2__)
#define AUGPAD_MM(name) _mm256_##name
using FloatRegister = __m256;
#else
#define AUGPAD_MM(name) _mm_##name
using FloatRegister = __m128;
#endif

struct Floats {
  Floats() = default;
  Floats(FloatRegister from) : values(from) {}
  Floats(float value) : values(AUGPAD_MM(set1_ps)(value)) {}
  FloatRegister values;
};

inline Floats operator+(Floats a, Floats b) { return AUGPAD_MM(add_ps)(a.values, b.values); }
inline Floats operator-(Floats a, Floats b) { return AUGPAD_MM(sub_ps)(a.values, b.values); }
inline Floats operator*(Floats a, Floats b) { return AUGPAD_MM(mul_ps)(a.values, b.values); }
inline Floats operator/(Floats a, Floats b) { return AUGPAD_MM(div_ps)(a.values, b.values); }
inline Floats least(Floats a, Floats b) { return AUGPAD_MM(min_ps)(a.values, b.values); }
inline Floats most(Floats a, Floats b) { return AUGPAD_MM(max_ps)(a.values, b.values); }
inline Floats magnitude(Floats a) { return AUGPAD_MM(andnot_ps)(Floats(-0.f).values, a.values); }
inline Floats square_root(Floats a) { return AUGPAD_MM(sqrt_ps)(a.values); }
inline Floats if_above(Floats a, Floats b, Floats then, Floats otherwise) {
#if defined(__AVX512F__)
  const __mmask16 above = _mm512_cmp_ps_mask(a.values, b.values, _CMP_GT_OQ);
  return _mm512_mask_blend_ps(above, otherwise.values, then.values);
#elif defined(__AVX2__)
  return _mm256_blendv_ps(otherwise.values, then.values,
                          _mm256_cmp_ps(a.values, b.values, _CMP_GT_OQ));
#else
  const __m128 above = _mm_cmpgt_ps(a.values, b.values);
  return _mm_or_ps(_mm_and_ps(above, then.values), _mm_andnot_ps(above, otherwise.values));
#endif
}
inline auto integers(Floats a) { return AUGPAD_MM(cvttps_epi32)(a.values); }
inline Floats truncated(Floats a) { return AUGPAD_MM(cvtepi32_ps)(integers(a)); }
inline Floats if_equal(Floats a, Floats b, Floats then, Floats otherwise) {
#if defined(__AVX512F__)
  const __mmask16 equal = _mm512_cmp_ps_mask(a.values, b.values, _CMP_EQ_OQ);
  return _mm512_mask_blend_ps(equal, otherwise.values, then.values);
#elif defined(__AVX2__)
  const __m256 equal = _mm256_cmp_ps(a.values, b.values, _CMP_EQ_OQ);
  return _mm256_blendv_ps(otherwise.values, then.values, equal);
#else
  const __m128 equal = _mm_cmpeq_ps(a.values, b.values);
  return _mm_or_ps(_mm_and_ps(equal, then.values), _mm_andnot_ps(equal, otherwise.values));
#endif
}
inline void load_vector(Floats& to, const float* from) { to = AUGPAD_MM(loadu_ps)(from); }
inline void store_vector(float* to, Floats from) { AUGPAD_MM(storeu_ps)(to, from.values); }

#elif defined(__aarch64__) || defined(_M_ARM64)
#define AUGPAD_NEON

struct Floats {
  Floats() = default;
  Floats(float32x4_t from) : values(from) {}
  Floats(float value) : values(vdupq_n_f32(value)) {}
  float32x4_t values;
};

inline Floats operator+(Floats a, Floats b) { return vaddq_f32(a.values, b.values); }
inline Floats operator-(Floats a, Floats b) { return vsubq_f32(a.values, b.values); }
inline Floats operator*(Floats a, Floats b) { return vmulq_f32(a.values, b.values); }
inline Floats operator/(Floats a, Floats b) { return vdivq_f32(a.values, b.values); }
inline Floats pick(uint32x4_t mask, Floats a, Floats b) {
  return vbslq_f32(mask, a.values, b.values);
}
inline Floats least(Floats a, Floats b) { return pick(vcltq_f32(a.values, b.values), a, b); }
inline Floats most(Floats a, Floats b) { return pick(vcgtq_f32(a.values, b.values), a, b); }
inline Floats square_root(Floats a) { return vsqrtq_f32(a.values); }
inline Floats if_above(Floats a, Floats b, Floats then, Floats otherwise) {
  return pick(vcgtq_f32(a.values, b.values), then, otherwise);
}
inline Floats magnitude(Floats a) { return vabsq_f32(a.values); }
inline Floats truncated(Floats a) { return vcvtq_f32_s32(vcvtq_s32_f32(a.values)); }
inline Floats if_equal(Floats a, Floats b, Floats then, Floats otherwise) {
  return pick(vceqq_f32(a.values, b.values), then, otherwise);
}
inline void load_vector(Floats& to, const float* from) { to = vld1q_f32(from); }
inline void store_vector(float* to, Floats from) { vst1q_f32(to, from.values); }

#else
using Floats = float;  // the compiler vectorises the loops over a block
#endif

template <class T>
inline void load_vector(T& to, const T* from) {
  to = read<T>(from);
}
template <class T>
inline void store_vector(T* to, T from) {
  std::memcpy(to, &from, sizeof from);
}

template <class Real, class Vector>
struct BlockOf {
  static constexpr int kWidth = sizeof(Vector) / sizeof(Real), kParts = kBlock / kWidth;
  Vector parts[kParts];

  static BlockOf at(const Real* from) {
    BlockOf block;
    for (int i = 0; i < kParts; ++i) load_vector(block.parts[i], from + i * kWidth);
    return block;
  }
  void put(Real* to) const {
    for (int i = 0; i < kParts; ++i) store_vector(to + i * kWidth, parts[i]);
  }
};

// `function` of the values that stand at the same place in each block.
template <class Function, class Block, class... Blocks>
inline Block each(Function function, const Block& first, const Blocks&... rest) {
  Block result;
  for (int i = 0; i < Block::kParts; ++i) {
    result.parts[i] = function(first.parts[i], rest.parts[i]...);
  }
  return result;
}

// A format says how a type's values become `Real`s and back. `narrow` and `store` clip and truncate
// for an integer type. `kTop` is the value of white, and `Key` an integer of the type's size.
template <class Self, class StoredType, class KeyType, class RealType, class VectorType, int Top>
struct Format {
  using Stored = StoredType;
  using Key = KeyType;
  using Real = RealType;
  using Vector = VectorType;
  using Block = BlockOf<Real, Vector>;
  static constexpr Index kSize = sizeof(Stored);
  static constexpr Real kTop = Top;
  static constexpr bool kIsInteger = Top > 1;

  static Real widen(Stored value) { return static_cast<Real>(value); }
  static Stored narrow(Real value) {
    if constexpr (kIsInteger) value = most(least(value, kTop), Real{0});
    return static_cast<Stored>(value);
  }
  static Block load(const Byte* from) {
    Real values[kBlock];
    for (Index i = 0; i < kBlock; ++i) values[i] = Self::widen(read<Stored>(from + i * kSize));
    return Block::at(values);
  }
  static void store(Byte* to, const Block& block) {
    Real values[kBlock];
    block.put(values);
    for (Index i = 0; i < kBlock; ++i) write(to + i * kSize, Self::narrow(values[i]));
  }
  // Keeps a result between black and white. For integers `store` does that.
  static Vector clamped(Vector value) {
    if constexpr (kIsInteger) return value;
    return least(Vector(kTop), most(Vector(Real{0}), value));
  }
};

struct Uint8 : Format<Uint8, Byte, Byte, float, Floats, 255> {
#if defined(__AVX512F__)
  static Block load(const Byte* from) {
    const auto part = [=](int i) {
      return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(augpad::load(from + i * kLane)));
    };
    return {{ part(0), part(1) }};
  }
  static void store(Byte* to, const Block& block) {
    const __m512i words = _mm512_packs_epi32(integers(block.parts[0]), integers(block.parts[1]));
    const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 0, 0, 0, 0, 0, 0, 0, 0);
    const __m512i bytes = _mm512_permutexvar_epi32(order, _mm512_packus_epi16(words, words));
    augpad::store(to, _mm512_castsi512_si256(bytes));
  }
#elif defined(__AVX2__)
  static Block load(const Byte* from) {
    Block block;
    for (int i = 0; i < 4; ++i) {
      const Lane bytes = _mm_loadl_epi64(reinterpret_cast<const Lane*>(from + 8 * i));
      block.parts[i] = _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(bytes));
    }
    return block;
  }
  static void store(Byte* to, const Block& block) {
    const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    augpad::store(to, _mm256_permutevar8x32_epi32(bytes_of(block.parts), order));
  }
#elif defined(AUGPAD_X86)
  static Block load(const Byte* from) {
    Block block;
    for (int i = 0; i < 8; ++i) {
      const int k = i % 4 * 4, zero = -256;  // a pick with its top bit set gives 0
      const Lane picks = _mm_setr_epi32(zero + k, zero + k + 1, zero + k + 2, zero + k + 3);
      block.parts[i] = _mm_cvtepi32_ps(look_up(augpad::load(from + i / 4 * kLane), picks));
    }
    return block;
  }
  static void store(Byte* to, const Block& block) {
    augpad::store(to, bytes_of(block.parts));
    augpad::store(to + kLane, bytes_of(block.parts + 4));
  }
#elif defined(AUGPAD_NEON)
  static Block load(const Byte* from) {
    Block block;
    for (int i = 0; i < 8; i += 2) {
      const uint16x8_t words = vmovl_u8(vld1_u8(from + 4 * i));
      block.parts[i] = vcvtq_f32_u32(vmovl_u16(vget_low_u16(words)));
      block.parts[i + 1] = vcvtq_f32_u32(vmovl_high_u16(words));
    }
    return block;
  }
  static void store(Byte* to, const Block& block) {
    const auto words = [&](int i) { return vqmovun_s32(vcvtq_s32_f32(block.parts[i].values)); };
    for (int i = 0; i < 8; i += 2)
      vst1_u8(to + 4 * i, vqmovn_u16(vcombine_u16(words(i), words(i + 1))));
  }
#endif
#if defined(AUGPAD_X86)
  // Packing saturates, so this clips any value that fits an int32.
  static decltype(integers(Floats())) bytes_of(const Floats* parts) {
    return AUGPAD_MM(packus_epi16)(AUGPAD_MM(packs_epi32)(integers(parts[0]), integers(parts[1])),
                                   AUGPAD_MM(packs_epi32)(integers(parts[2]), integers(parts[3])));
  }
#endif
};

struct Uint16 : Format<Uint16, std::uint16_t, std::uint16_t, float, Floats, 65535> {};

template <class Real, class Key, class Vector>
struct Plain : Format<Plain<Real, Key, Vector>, Real, Key, Real, Vector, 1> {
  using Block = BlockOf<Real, Vector>;
  static Block load(const Byte* from) { return Block::at(reinterpret_cast<const Real*>(from)); }
  static void store(Byte* to, const Block& block) { block.put(reinterpret_cast<Real*>(to)); }
};

struct Float16 : Format<Float16, std::uint16_t, std::int16_t, float, Floats, 1> {
  static float widen(std::uint16_t bits) { return from_float16(bits); }
  static std::uint16_t narrow(float value) { return to_float16(value); }
#if defined(__AVX2__)
  using Halves = decltype(AUGPAD_MM(cvtps_ph)(FloatRegister{}, 0));

  static Block load(const Byte* from) {
    Block block;
    for (int i = 0; i < Block::kParts; ++i) {
      Halves halves;
      std::memcpy(&halves, from + i * sizeof halves, sizeof halves);
      block.parts[i] = AUGPAD_MM(cvtph_ps)(halves);
    }
    return block;
  }
  static void store(Byte* to, const Block& block) {
    const FloatRegister kept = Floats(bit_cast<float>(0xffc00000)).values;
    for (int i = 0; i < Block::kParts; ++i) {
      // A NaN loses its payload, as in `to_float16`. Adding 0 first sets its quiet bit.
      const Floats value = block.parts[i];
      const Floats plain = AUGPAD_MM(and_ps)((value + Floats(0.f)).values, kept);
      const Halves halves = AUGPAD_MM(cvtps_ph)(if_equal(value, value, value, plain).values,
                                                _MM_FROUND_TO_NEAREST_INT);
      std::memcpy(to + i * sizeof halves, &halves, sizeof halves);
    }
  }
#endif
};

struct BFloat16 : Format<BFloat16, std::uint16_t, std::int16_t, float, Floats, 1> {
  static float widen(std::uint16_t bits) { return from_bfloat16(bits); }
  static std::uint16_t narrow(float value) { return to_bfloat16(value); }
};

// Calls `function` with the format of `type`. The passes refuse the types that have none.
template <class Function>
inline void with_format(Scalar type, Function function) {
  if (type == Scalar::uint8) function(Uint8{});
  if (type == Scalar::uint16) function(Uint16{});
  if (type == Scalar::float16) function(Float16{});
  if (type == Scalar::bfloat16) function(BFloat16{});
  if (type == Scalar::float32) function(Plain<float, std::int32_t, Floats>{});
  if (type == Scalar::float64) function(Plain<double, std::int64_t, double>{});
}

}  // namespace
}  // namespace augpad
