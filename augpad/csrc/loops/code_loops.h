// The instructions of expressions, and the loops that execute them. code.h says what they serve.
#pragma once

#include "loops/loops.h"

namespace augpad {

union Value {
  Index integer;
  double real;
};

enum class Operation : Byte {
  constant,
  input,
  choice,
  draw,
  look_up,
  add,
  subtract,
  multiply,
  divide,
  floor_divide,
  remainder,
  minimum,
  maximum,
  less,
  equal,
  where,
  real,
  sqrt,
  floor,
  nearest
};

// No integer is further from zero, so the sum of two cannot overflow.
constexpr Index kLargestInteger = Index{1} << 61;

// `a`, `b` and `c` are registers other than `result`. But a look-up reads the `c` constants from
// `b` on. And a draw finds a fraction of 2^62 in `result`, and gives a choice below `a`; if `b` is
// set, it gives whether a choice below 2^32 is below `a`; and if `c` is set, its outcome is
// switched by the sample's parity.
struct Instruction {
  Operation operation;
  bool on_reals;
  int result, a, b, c;
};

struct Instructions {
  const Instruction *begin, *end;
  const Value* constants;
  const Index* parities;  // 0 or 1 for each sample; needed only if a draw alternates
};

struct CodeLoops {
  static constexpr int kGroup = 32;  // samples that are evaluated side by side
  static constexpr int kVector = 8;

  // Both give false if an integer gets too large. Constants, inputs and choices are in place
  // already.
  bool (*execute_one)(const Instructions& instructions, Value* registers);
  // A register is kGroup values, of which the first `vectors` times kVector are in use.
  bool (*execute_group)(const Instructions& instructions, Value* registers, int vectors);
};

AUGPAD_DECLARE_AVX512_LOOPS(CodeLoops, code_loops)

}  // namespace augpad
