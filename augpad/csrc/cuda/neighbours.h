// The mean of the pixels on a line, and the median of those in a square. It mirrors
// ops/_neighbours.py.
#pragma once

#include "cuda/frames.h"
#include "pixels/boundary.h"
#include "pixels/colour.h"

namespace augpad {

enum class Neighbours { streak, median };

template <Scalar Type>
AUGPAD_PIXEL void streak(Byte* to, const Picture& from, Index y, Index x, Index c, Index radius,
                         const Few<double, 2>& direction) {
  using L = Levels<Type>;
  using Real = typename L::Real;
  Real total = 0;
#pragma unroll 1
  for (Index i = -radius; i <= radius; ++i) {
    const auto along = [&](int axis, Index centre, Index extent) {
      const Index offset = static_cast<Index>(rint(direction[axis] * static_cast<double>(i)));
      return source_index(centre + offset, extent, Mode::reflect);
    };
    total += L::read(element_at(from, along(1, y, from.height), along(0, x, from.width), c));
  }
  const Real mean = total * static_cast<Real>(1 / static_cast<double>(2 * radius + 1));
  L::write(to, L::kIsInteger ? mean + Real(0.5) : mean);
}

// Bits that are ordered as the values are, with NaNs last.
template <Scalar Type>
AUGPAD_PIXEL unsigned long long order_of(const Byte* element) {
  constexpr Index kSize = size_of(Type);
  constexpr unsigned long long kAll = ~0ull >> (64 - 8 * kSize), kSign = kAll / 2 + 1;
  const unsigned long long bits = kSize == 1   ? *element
                                  : kSize == 2 ? read_element<Bits16>(element)
                                  : kSize == 4 ? read_element<Bits32>(element)
                                               : read_element<unsigned long long>(element);
  const RealFor<Type> value = read_real<RealFor<Type>>(element, Type);
  if (Type >= Scalar::float16) return value != value ? kAll : bits ^ (bits & kSign ? kAll : kSign);
  const bool is_signed = Type == Scalar::int8 || Type == Scalar::int16 || Type == Scalar::int32 ||
                         Type == Scalar::int64;
  return is_signed ? bits ^ kSign : bits;
}

// It finds the median's order bit by bit, so that nothing has to be kept or sorted.
template <Scalar Type>
AUGPAD_PIXEL void median(Byte* to, const Picture& from, Index y, Index x, Index c, Index radius) {
  const auto for_each_neighbour = [&](auto body) {
#pragma unroll 1
    for (Index v = -radius; v <= radius; ++v) {
      const Index row = source_index(y + v, from.height, Mode::edge);
#pragma unroll 1
      for (Index u = -radius; u <= radius; ++u)
        body(element_at(from, row, source_index(x + u, from.width, Mode::edge), c));
    }
  };
  unsigned long long order = 0;
#pragma unroll 1
  for (unsigned long long bit = 1ull << (8 * size_of(Type) - 1); bit > 0; bit /= 2) {
    Index below = 0;
    for_each_neighbour([&](const Byte* each) { below += order_of<Type>(each) < (order | bit); });
    if (below <= 2 * radius * (radius + 1)) order |= bit;
  }
  for_each_neighbour([&](const Byte* each) {
    if (order_of<Type>(each) == order) copy_element(to, each, size_of(Type));
  });
}

template <class Pass, int Rank>
AUGPAD_PIXEL void neighbours_pass(const Pass& pass, const Work<Rank, Rank>& work) {
  for_each_picture<Pass>(work, kAnyBlocks, [&](const Picture& from, const Picture& to, Team team) {
    for_each_pixel(to.height, to.width, team, [&](Index y, Index x) {
#pragma unroll 1
      for (Index c = 0; c < to.channels; ++c) {
        Byte* const element = element_at(to, y, x, c);
        if constexpr (Pass::kind == Neighbours::median) {
          median<Pass::from>(element, from, y, x, c, pass.radius[0]);
        } else {
          streak<Pass::from>(element, from, y, x, c, pass.radius[0], pass.direction);
        }
      }
    });
  });
}

}  // namespace augpad
