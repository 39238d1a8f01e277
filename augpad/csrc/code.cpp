#include "code.h"

#include <cmath>

#include "loops/loops.h"

namespace augpad {
namespace {

using std::uint32_t;
using std::uint64_t;

constexpr int kGroup = 32;  // samples evaluated side by side, so that the generator vectorises
constexpr Index kLargest = Index{1} << 61;  // so the sum of two integers cannot overflow
constexpr Index kMaxCount = Index{1} << 32;
constexpr Index kMaxRegisters = Index{1} << 20;

bool fits(Index value) { return static_cast<uint64_t>(value) + kLargest <= 2 * uint64_t{kLargest}; }

double bounded(double x) { return x > 0x1p61 ? 0x1p61 : x >= -0x1p61 ? x : -0x1p61; }

// Without the C library, whose functions are calls at the baseline level.
Index floor_of(double x) {
  const Index truncated = static_cast<Index>(x);
  return truncated - (static_cast<double>(truncated) > x);
}

Index nearest_to(double x) {
  const double magic = std::copysign(0x1p52, x);  // beside it, the addition rounds half to even
  return static_cast<Index>(std::abs(x) < 0x1p52 ? x + magic - magic : x);
}

struct Blocks {
  uint32_t low[kGroup], high[kGroup];

  void set(int i, uint64_t value) {
    low[i] = static_cast<uint32_t>(value);
    high[i] = static_cast<uint32_t>(value >> 32);
  }
  // The top 31 bits of each word, as a fraction of 2^62.
  Index fraction(int i) const { return Index{high[i] >> 1} << 31 | low[i] >> 1; }
};

// Replaces each state by the encryption, under it, of the sample's value.
template <class ValueOf>
void fold(Blocks& states, int count, ValueOf value_of) {
  Blocks next;
  for (int i = 0; i < count; ++i) next.set(i, value_of(i));
  loops.encrypt(states.low, states.high, next.low, next.high, count);
  std::copy_n(next.low, count, states.low);
  std::copy_n(next.high, count, states.high);
}

void fold_key(Blocks& states, int count, const Randomness& from, Index source, bool alternate) {
  for (int i = 0; i < count; ++i) states.set(i, from.words[source]);
  for (std::size_t part = 0; part < from.key_parts; ++part) {
    const bool zeroed = alternate && part == 0;
    fold(states, count, [&](int i) { return zeroed ? 0 : from.key[part].of(from.first + i); });
  }
  if (from.numbered) fold(states, count, [&](int i) { return from.first + i; });
}

int arity(Operation operation) {
  if (operation <= Operation::choice) return 0;
  if (operation <= Operation::look_up || operation >= Operation::real) return 1;
  return operation == Operation::where ? 3 : 2;
}

}  // namespace

struct Code::Context {
  const Value* registers;
  const Randomness* randomness;
};

Code::Code(const std::vector<Index>& instructions, const std::vector<Index>& draws,
           const std::vector<Index>& guards, const std::vector<Index>& outputs) {
  const Index count = static_cast<Index>(instructions.size() / 5);
  require(instructions.size() % 5 == 0 && draws.size() % 6 == 0, "the code is cut off");
  require(count <= kMaxRegisters, "the transform has too many steps");
  initial_.resize(count);
  std::vector<bool> is_drawn(count), is_real(count), is_constant(count), is_shared(count);
  for (int result = 0; result < count; ++result) {
    const Index* const fields = &instructions[5 * result];
    require(fields[0] >= 0 && fields[0] <= static_cast<Index>(Operation::nearest), "a bad opcode");
    const auto operation = static_cast<Operation>(fields[0]);
    const bool on_reals = fields[1] != 0;
    const Index a = fields[2], b = fields[3], c = fields[4];
    if (operation == Operation::constant) {
      require(on_reals || fits(a), "a constant is too big");
      initial_[result].integer = a;
      is_real[result] = on_reals;
      is_constant[result] = true;
      continue;
    }
    require(std::min({a, b, c}) >= 0 && std::max({a, b, c}) < kMaxRegisters, "a bad operand");
    is_drawn[result] = operation == Operation::choice || operation == Operation::draw;
    // With types checked, an integer register always holds a value that fits.
    for (int i = 0; i < arity(operation); ++i) {
      const bool is_index =
          i == 0 && (operation == Operation::where || operation == Operation::look_up);
      const Index operand = fields[2 + i];
      require(operand < result && is_real[operand] == (on_reals && !is_index), "a bad operand");
      is_drawn[result] = is_drawn[result] || is_drawn[operand];
    }
    const bool needs_reals = operation == Operation::divide || operation >= Operation::sqrt;
    const bool needs_integers = operation <= Operation::draw || operation == Operation::real ||
                                operation == Operation::floor_divide ||
                                operation == Operation::remainder;
    require(on_reals ? !needs_integers : !needs_reals, "an operation has the wrong type");
    const bool gives_integer = operation == Operation::less || operation == Operation::equal ||
                               operation >= Operation::floor;
    is_real[result] = operation == Operation::real || (on_reals && !gives_integer);

    Instruction instruction{operation, on_reals, result, 0, 0, 0};
    int* const operands[] = {&instruction.a, &instruction.b, &instruction.c};
    for (int i = 0; i < 3; ++i) *operands[i] = static_cast<int>(fields[2 + i]);
    if (operation == Operation::input) inputs_ = std::max(inputs_, a + 1);
    if (operation == Operation::choice) slots_ = std::max(slots_, a + 1);
    if (operation == Operation::look_up) {
      require(c > 0 && b + c <= result, "a bad table");
      for (Index i = b; i < b + c; ++i)
        require(is_constant[i] && is_real[i] == on_reals, "a bad table");
    }
    if (operation == Operation::draw) {
      require(b < static_cast<Index>(draws.size() / 6), "a bad draw");
      const Index* const draw = &draws[6 * b];
      require(draw[1] >= 0 && draw[1] < kMaxRegisters, "a bad draw");
      instruction.b = static_cast<int>(draws_.size());
      draws_.push_back({result, draw[1], static_cast<uint32_t>(draw[2]),
                        static_cast<uint32_t>(draw[3]), draw[4], draw[5] != 0});
      sources_ = std::max(sources_, draw[1] + 1);
      alternates_ |= draw[5] != 0;
    }
    (is_drawn[result]                ? drawn_
     : operation == Operation::input ? loads_
                                     : fixed_)
        .push_back(instruction);
    for (int i = 0; is_drawn[result] && i < arity(operation); ++i) {
      if (!is_drawn[*operands[i]] && !is_shared[*operands[i]]) shared_.push_back(*operands[i]);
      is_shared[*operands[i]] = true;
    }
  }
  for (Index guard : guards) {
    const Index place = guard < 0 ? ~guard : guard;
    require(place < count && !is_drawn[place] && !is_real[place], "a bad guard");
    guards_.push_back({static_cast<int>(place), guard < 0});
  }
  for (Index output : outputs) {
    require(output >= 0 && output < count, "a bad output");
    outputs_.push_back({static_cast<int>(is_drawn[output] ? rows() : output), is_drawn[output]});
    real_outputs_.push_back(is_real[output]);
    if (is_drawn[output]) rows_.push_back(static_cast<int>(output));
  }
}

// Each register is `Width` values, of which `count` are in use. False if an integer overflows.
template <int Width>
bool Code::execute(const std::vector<Instruction>& instructions, Value* values, int count,
                   const Context& context) const {
  bool all_fit = true;
  for (const Instruction& now : instructions) {
    const auto at = [values](int index, int lane) -> Value& {
      return values[Index{index} * Width + lane];
    };
    const auto each = [&](auto body) {
      for (int i = 0; i < (Width == 1 ? 1 : count); ++i) body(at(now.result, i), i);
    };
    const auto on_integers = [&](auto f) {
      each([&](Value& out, int i) { out.integer = f(at(now.a, i).integer, at(now.b, i).integer); });
    };
    const auto on_reals = [&](auto f) {
      each([&](Value& out, int i) { out.real = f(at(now.a, i).real, at(now.b, i).real); });
    };
    const auto checked = [&all_fit](Index value) {
      all_fit &= fits(value);
      return fits(value) ? value : 0;
    };
    const auto compare = [&](auto f) {
      if (!now.on_reals) return on_integers(f);
      each([&](Value& out, int i) { out.integer = f(at(now.a, i).real, at(now.b, i).real); });
    };
    const auto on_either = [&](auto f) { now.on_reals ? on_reals(f) : on_integers(f); };

    switch (now.operation) {
      case Operation::constant:
      case Operation::input:
        break;
      case Operation::choice: {
        const Randomness& from = *context.randomness;
        const Index* const row = from.choices + now.a * from.choices_stride + from.first;
        each([&](Value& out, int i) { out.integer = static_cast<uint32_t>(row[i]); });
        break;
      }
      case Operation::draw: {
        const Draw& draw = draws_[now.b];
        const Randomness& from = *context.randomness;
        // The register holds the fraction. It is scaled in steps that fit a signed tensor too.
        each([&](Value& out, int i) {
          const Index places = std::clamp<Index>(at(now.a, i).integer, 1, kMaxCount);
          const Index high = out.integer >> 31, low = out.integer & 0x7fffffff;
          const Index choice = (high * places + (low * places >> 31)) >> 31;
          out.integer = draw.threshold < 0 ? choice : choice < draw.threshold;
          if (draw.alternate) out.integer ^= static_cast<Index>(from.key[0].of(from.first + i) & 1);
        });
        break;
      }
      case Operation::look_up:
        each([&](Value& out, int i) {
          out = context.registers[now.b + std::clamp<Index>(at(now.a, i).integer, 0, now.c - 1)];
        });
        break;
      case Operation::add:
        if (now.on_reals)
          on_reals([](double a, double b) { return a + b; });
        else
          on_integers([&](Index a, Index b) { return checked(a + b); });
        break;
      case Operation::subtract:
        if (now.on_reals)
          on_reals([](double a, double b) { return a - b; });
        else
          on_integers([&](Index a, Index b) { return checked(a - b); });
        break;
      case Operation::multiply:
        if (now.on_reals)
          on_reals([](double a, double b) { return a * b; });
        else
          on_integers([&](Index a, Index b) {
            const bool is_safe = std::abs(static_cast<double>(a) * static_cast<double>(b)) < 0x1p62;
            return checked(is_safe ? a * b : 2 * kLargest);
          });
        break;
      case Operation::divide:
        on_reals([](double a, double b) { return b == 0 ? b : a / b; });
        break;
      case Operation::floor_divide:
        on_integers(
            [](Index a, Index b) { return b == 0 ? 0 : a / b - (a % b != 0 && (a ^ b) < 0); });
        break;
      case Operation::remainder:
        on_integers([](Index a, Index b) {
          return b == 0 ? 0 : a % b + (a % b != 0 && (a ^ b) < 0 ? b : 0);
        });
        break;
      case Operation::minimum:
        on_either([](auto a, auto b) { return b < a ? b : a; });
        break;
      case Operation::maximum:
        on_either([](auto a, auto b) { return a < b ? b : a; });
        break;
      case Operation::less:
        compare([](auto a, auto b) { return a < b; });
        break;
      case Operation::equal:
        compare([](auto a, auto b) { return a == b; });
        break;
      case Operation::where:
        each([&](Value& out, int i) { out = at(at(now.a, i).integer ? now.b : now.c, i); });
        break;
      case Operation::real:
        each([&](Value& out, int i) { out.real = static_cast<double>(at(now.a, i).integer); });
        break;
      case Operation::sqrt:
        each([&](Value& out, int i) {
          out.real = at(now.a, i).real > 0 ? std::sqrt(at(now.a, i).real) : 0;
        });
        break;
      case Operation::floor:
        each([&](Value& out, int i) { out.integer = floor_of(bounded(at(now.a, i).real)); });
        break;
      case Operation::nearest:
        each([&](Value& out, int i) { out.integer = nearest_to(bounded(at(now.a, i).real)); });
        break;
    }
  }
  return all_fit;
}

bool Code::start(const Index* inputs, Index count, Value* registers) const {
  if (count < inputs_) return false;
  std::copy(initial_.begin(), initial_.end(), registers);
  bool holds = true;
  for (const Instruction& load : loads_)
    holds &= fits(registers[load.result].integer = inputs[load.a]);
  if (!holds || !execute<1>(fixed_, registers, 1, {registers, nullptr})) return false;
  for (const auto& [place, is_zero] : guards_) holds &= (registers[place].integer == 0) == is_zero;
  return holds;
}

void Code::finish(Value* registers, const Randomness& randomness, Index samples,
                  Value* table) const {
  if (drawn_.empty()) return;
  require(!alternates_ || randomness.key_parts > 0, "an alternating draw needs a key");
  constexpr const char* kOverflow = "a drawn size or position is too big: the limit is 2**61";
  if (samples == 1) {
    if (!draws_.empty()) encrypt_one(randomness, registers);
    require(execute<1>(drawn_, registers, 1, {registers, &randomness}), kOverflow);
    for (int source : rows_) *table++ = registers[source];
    return;
  }
  const std::unique_ptr<Value[]> lanes(new Value[initial_.size() * kGroup]);
  for (int i : shared_) std::fill_n(&lanes[Index{i} * kGroup], kGroup, registers[i]);
  Randomness group = randomness;
  for (Index done = 0; done < samples; done += kGroup, group.first += kGroup) {
    const int count = static_cast<int>(std::min<Index>(kGroup, samples - done));
    encrypt_group(group, count, lanes.get());
    require(execute<kGroup>(drawn_, lanes.get(), count, {registers, &group}), kOverflow);
    for (Index row = 0; row < rows(); ++row) {
      std::copy_n(&lanes[Index{rows_[row]} * kGroup], count, table + row * samples + done);
    }
  }
}

// Leaves each draw's fraction in its register. One sample's draws are encrypted side by side.
void Code::encrypt_one(const Randomness& randomness, Value* registers) const {
  Blocks state, states, bits;
  for (std::size_t done = 0; done < draws_.size(); done += kGroup) {
    const int count = static_cast<int>(std::min<std::size_t>(kGroup, draws_.size() - done));
    const Draw* const draws = &draws_[done];
    for (int i = 0; i < count; ++i) {
      if (i == 0 || draws[i].source != draws[i - 1].source ||
          draws[i].alternate != draws[i - 1].alternate) {
        fold_key(state, 1, randomness, draws[i].source, draws[i].alternate);
      }
      states.low[i] = state.low[0];
      states.high[i] = state.high[0];
      bits.low[i] = draws[i].salt;
      bits.high[i] = draws[i].position;
    }
    loops.encrypt(states.low, states.high, bits.low, bits.high, count);
    for (int i = 0; i < count; ++i) registers[draws[i].result].integer = bits.fraction(i);
  }
}

void Code::encrypt_group(const Randomness& randomness, int count, Value* lanes) const {
  Blocks states, bits;
  const Draw* last = nullptr;
  for (const Draw& draw : draws_) {
    if (!last || draw.source != last->source || draw.alternate != last->alternate) {
      fold_key(states, count, randomness, draw.source, draw.alternate);
    }
    last = &draw;
    std::fill_n(bits.low, count, draw.salt);
    std::fill_n(bits.high, count, draw.position);
    loops.encrypt(states.low, states.high, bits.low, bits.high, count);
    for (int i = 0; i < count; ++i)
      lanes[Index{draw.result} * kGroup + i].integer = bits.fraction(i);
  }
}

}  // namespace augpad
