// Compiled once per instruction set; see gather_loops.cpp. Nothing here branches on a value, so
// that compilers vectorise over the samples.
#include "loops/code_loops.h"

#include <math.h>

namespace augpad {
namespace {

constexpr Index kMaxCount = Index{1} << 32;

inline Index clamped(Index value, Index low, Index high) {
  value = value < low ? low : value;
  return value > high ? high : value;
}

inline double bounded(double x) {
  x = x > 0x1p61 ? 0x1p61 : x;
  return x >= -0x1p61 ? x : -0x1p61;
}

// Without the C library, whose functions are calls at the baseline level.
inline Index floor_of(double x) {
  const Index truncated = static_cast<Index>(x);
  return truncated - (static_cast<double>(truncated) > x);
}

inline Index nearest_to(double x) {
  // Beside 2^52 the addition rounds half to even, and a larger number is whole already.
  const double magic = copysign(fabs(x) < 0x1p52 ? 0x1p52 : 0, x);
  return static_cast<Index>(x + magic - magic);
}

inline Index product(Index a, Index b) {
  const auto wrapped = static_cast<Index>(static_cast<std::uint64_t>(a) * b);
  const bool is_safe = fabs(static_cast<double>(a) * static_cast<double>(b)) < 0x1p62;
  return is_safe ? wrapped : 2 * kLargestInteger;
}

// Scales a fraction in steps that fit a signed tensor too.
inline Index choice_of(Index fraction, Index count) {
  const Index places = clamped(count, 1, kMaxCount);
  return ((fraction >> 31) * places + ((fraction & 0x7fffffff) * places >> 31)) >> 31;
}

inline void put(Value& value, Index integer) { value.integer = integer; }
inline void put(Value& value, double real) { value.real = real; }

// Sets each value to `formula` of its lane and of itself.
template <class Formula>
inline void each(Value* __restrict values, Index count, Formula formula) {
  for (Index i = 0; i < count; ++i) put(values[i], formula(i, values[i]));
}

template <int Width>
bool execute(const Instructions instructions, Value* registers, Index count) {
  for (const Instruction* now = instructions.begin; now != instructions.end; ++now) {
    Value* const out = registers + Index{now->result} * Width;
    const auto operand = [=](int index) -> const Value* {
      return registers + Index{index} * Width;
    };
    const Value* const a = operand(now->a);
    const auto set = [=](auto formula) { each(out, count, formula); };
    const auto on_integers = [=](auto f) {
      set([=, b = operand(now->b)](Index i, const Value&) {
        return f(a[i].integer, b[i].integer);
      });
    };
    const auto on_reals = [=](auto f) {
      set([=, b = operand(now->b)](Index i, const Value&) { return f(a[i].real, b[i].real); });
    };
    const auto on_either = [=](auto f) { now->on_reals ? on_reals(f) : on_integers(f); };
    const auto fits = [=] {
      Index signs = 0;
      for (Index i = 0; i < count; ++i) {
        signs |= (kLargestInteger + out[i].integer) | (kLargestInteger - out[i].integer);
      }
      return signs >= 0;
    };

    switch (now->operation) {
      case Operation::constant:
      case Operation::input:
      case Operation::choice:
        break;
      case Operation::draw: {
        if (now->b) {
          set([=](Index i, const Value& own) {
            return Index{choice_of(own.integer, kMaxCount) < a[i].integer};
          });
        } else {
          set([=](Index i, const Value& own) { return choice_of(own.integer, a[i].integer); });
        }
        if (now->c)
          set([=](Index i, const Value& own) { return own.integer ^ instructions.parities[i]; });
        break;
      }
      case Operation::look_up:
        set([=, table = instructions.constants + now->b, last = now->c - 1](Index i, const Value&) {
          return table[clamped(a[i].integer, 0, last)].integer;
        });
        break;
      case Operation::add:
        on_either([](auto x, auto y) { return x + y; });
        if (!now->on_reals && !fits()) return false;
        break;
      case Operation::subtract:
        on_either([](auto x, auto y) { return x - y; });
        if (!now->on_reals && !fits()) return false;
        break;
      case Operation::multiply:
        now->on_reals ? on_reals([](double x, double y) { return x * y; })
                      : on_integers([](Index x, Index y) { return product(x, y); });
        if (!now->on_reals && !fits()) return false;
        break;
      case Operation::divide:
        on_reals([](double x, double y) { return y == 0 ? y : x / y; });
        break;
      case Operation::floor_divide:
        on_integers(
            [](Index x, Index y) { return y == 0 ? 0 : x / y - (x % y != 0 && (x ^ y) < 0); });
        break;
      case Operation::remainder:
        on_integers([](Index x, Index y) {
          return y == 0 ? 0 : x % y + (x % y != 0 && (x ^ y) < 0 ? y : 0);
        });
        break;
      case Operation::minimum:
        on_either([](auto x, auto y) { return y < x ? y : x; });
        break;
      case Operation::maximum:
        on_either([](auto x, auto y) { return x < y ? y : x; });
        break;
      case Operation::less:
        on_either([](auto x, auto y) { return Index{x < y}; });
        break;
      case Operation::equal:
        on_either([](auto x, auto y) { return Index{x == y}; });
        break;
      case Operation::where:
        set([=, b = operand(now->b), c = operand(now->c)](Index i, const Value&) {
          const Index mask = -Index{a[i].integer != 0};
          return (b[i].integer & mask) | (c[i].integer & ~mask);
        });
        break;
      case Operation::real:
        set([=](Index i, const Value&) { return static_cast<double>(a[i].integer); });
        break;
      case Operation::sqrt:
        set([=](Index i, const Value&) { return sqrt(a[i].real > 0 ? a[i].real : 0); });
        break;
      case Operation::floor:
        set([=](Index i, const Value&) { return floor_of(bounded(a[i].real)); });
        break;
      case Operation::nearest:
        set([=](Index i, const Value&) { return nearest_to(bounded(a[i].real)); });
        break;
    }
  }
  return true;
}

bool execute_one(const Instructions& instructions, Value* registers) {
  return execute<1>(instructions, registers, 1);
}

bool execute_group(const Instructions& instructions, Value* registers, int vectors) {
  return execute<CodeLoops::kGroup>(instructions, registers, Index{vectors} * CodeLoops::kVector);
}

}  // namespace

const CodeLoops AUGPAD_LEVEL::code_loops{execute_one, execute_group};

}  // namespace augpad
