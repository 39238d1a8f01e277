#include "code.h"

#include <atomic>
#include <utility>

#include "passes/spec.h"

namespace augpad {
namespace {

using std::uint32_t;
using std::uint64_t;

constexpr int kGroup = CodeLoops::kGroup;
constexpr Index kMaxRegisters = Index{1} << 20;

constexpr const char* kOperationNames[] = {
    "constant", "input",  "choice",       "draw",      "look_up", "add",     "subtract",
    "multiply", "divide", "floor_divide", "remainder", "minimum", "maximum", "less",
    "equal",    "where",  "real",         "sqrt",      "floor",   "nearest"};
const CodeLoops& executor = pick_code_loops();

bool fits(Index value) { return value >= -kLargestInteger && value <= kLargestInteger; }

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

Code::Code(const std::vector<Index>& instructions, const std::vector<Index>& draws,
           const std::vector<Index>& guards, const std::vector<Index>& outputs,
           const std::vector<std::string>& operations) {
  const Index count = static_cast<Index>(instructions.size() / 5);
  require(instructions.size() % 5 == 0 && draws.size() % 6 == 0, "the code is cut off");
  require(count <= kMaxRegisters, "the transform has too many steps");
  constants_.resize(count);
  std::vector<Operation> by_opcode;
  for (const std::string& name : operations)
    by_opcode.push_back(named<Operation>(name, kOperationNames));
  // Registers are given out as they are needed, since most constants are entries of tables.
  std::vector<int> places(count, -1);
  const auto place_of = [&](Index number) {
    if (places[number] < 0) {
      places[number] = static_cast<int>(initial_.size());
      initial_.push_back(constants_[number]);
    }
    return places[number];
  };
  std::vector<bool> is_drawn(count), is_real(count), is_constant(count), is_shared(count);
  for (int result = 0; result < count; ++result) {
    const Index* const fields = &instructions[5 * result];
    require(fields[0] >= 0 && fields[0] < static_cast<Index>(by_opcode.size()), "a bad opcode");
    const Operation operation = by_opcode[fields[0]];
    const bool on_reals = fields[1] != 0;
    const Index a = fields[2], b = fields[3], c = fields[4];
    if (operation == Operation::constant) {
      require(on_reals || fits(a), "a constant is too big");
      constants_[result].integer = a;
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
    const bool needs_integers = operation == Operation::choice || operation == Operation::draw ||
                                operation == Operation::real ||
                                operation == Operation::floor_divide ||
                                operation == Operation::remainder;
    require(on_reals ? !needs_integers : !needs_reals, "an operation has the wrong type");
    const bool gives_integer = operation == Operation::less || operation == Operation::equal ||
                               operation >= Operation::floor;
    is_real[result] = operation == Operation::real || (on_reals && !gives_integer);

    Instruction instruction{operation, on_reals, place_of(result), 0, 0, 0};
    int* const operands[] = {&instruction.a, &instruction.b, &instruction.c};
    for (int i = 0; i < arity(operation); ++i) {
      const Index operand = fields[2 + i];
      *operands[i] = place_of(operand);
      if (!is_drawn[result] || is_drawn[operand] || is_shared[operand]) continue;
      shared_.push_back(*operands[i]);
      is_shared[operand] = true;
    }
    if (operation == Operation::input) {
      inputs_ = std::max(inputs_, a + 1);
      (on_reals ? real_loads_ : loads_).push_back({instruction.result, a});
      continue;
    }
    if (operation == Operation::choice) {
      slots_ = std::max(slots_, a + 1);
      choices_.push_back({instruction.result, a});
      continue;
    }
    if (operation == Operation::look_up) {
      require(c > 0 && b + c <= result, "a bad table");
      for (Index i = b; i < b + c; ++i)
        require(is_constant[i] && is_real[i] == on_reals, "a bad table");
      instruction.b = static_cast<int>(b);
      instruction.c = static_cast<int>(c);
    }
    if (operation == Operation::draw) {
      const auto read_draw = [&](Index row) {
        require(row < static_cast<Index>(draws.size() / 6), "a bad draw");
        const Index* const draw = &draws[6 * row];
        require(draw[1] >= 0 && draw[1] < kMaxRegisters, "a bad draw");
        sources_ = std::max(sources_, draw[1] + 1);
        return Draw{instruction.result, draw[1], static_cast<uint32_t>(draw[2]),
                    static_cast<uint32_t>(draw[3]), draw[5] != 0};
      };
      draws_.push_back(read_draw(b));
      unkeyed_draws_.push_back(read_draw(c));
      const Index* const draw = &draws[6 * b];
      instruction.b = draw[4] != 0;
      instruction.c = draw[5] != 0;
      alternates_ |= draw[5] != 0;
    }
    (is_drawn[result] ? drawn_ : fixed_).push_back(instruction);
  }
  for (Index guard : guards) {
    const Index place = guard < 0 ? ~guard : guard;
    require(place < count && !is_drawn[place] && !is_real[place], "a bad guard");
    guards_.push_back({place_of(place), guard < 0});
  }
  for (Index output : outputs) {
    require(output >= 0 && output < count, "a bad output");
    outputs_.push_back(
        {static_cast<int>(is_drawn[output] ? rows() : place_of(output)), is_drawn[output]});
    real_outputs_.push_back(is_real[output]);
    if (is_drawn[output]) rows_.push_back(place_of(output));
  }
}

std::uint64_t Code::next_serial() {
  static std::atomic<std::uint64_t> count{0};
  return ++count;
}

// Most calls have the sizes of an earlier one, and a step's numbers never change. So each thread
// keeps a few answers. It keeps one when it is asked a second time, so that new sizes cost little.
bool Code::start(const Index* inputs, Index count, Value* registers) const {
  constexpr std::size_t kInputs = 24, kRegisters = 96, kAnswers = 16;
  struct Answer {
    std::uint64_t serial;
    Index inputs[kInputs];
    Value registers[kRegisters];
    bool holds;
  };
  struct Memory {
    std::uint64_t asked[kAnswers];  // hashes
    Answer answers[kAnswers];
  };
  if (count < inputs_) return false;
  const std::size_t used = static_cast<std::size_t>(inputs_), made = initial_.size();
  if (used > kInputs || made > kRegisters) return start_anew(inputs, registers);
  std::uint64_t hash = serial_;
  for (std::size_t i = 0; i < used; ++i) hash = hash * 31 + static_cast<std::uint64_t>(inputs[i]);
  hash *= 0x9e3779b97f4a7c15u;
  thread_local Memory memory;
  const std::size_t place = hash >> 60;
  if (std::exchange(memory.asked[place], hash) != hash) return start_anew(inputs, registers);
  Answer& kept = memory.answers[place];
  if (kept.serial != serial_ || !std::equal(inputs, inputs + used, kept.inputs)) {
    kept.holds = start_anew(inputs, kept.registers);
    kept.serial = serial_;
    std::copy_n(inputs, used, kept.inputs);
  }
  std::copy_n(kept.registers, made, registers);
  return kept.holds;
}

bool Code::start_anew(const Index* inputs, Value* registers) const {
  std::copy(initial_.begin(), initial_.end(), registers);
  for (const Load& load : real_loads_) registers[load.result].integer = inputs[load.index];
  bool holds = true;
  for (const Load& load : loads_)
    holds &= fits(registers[load.result].integer = inputs[load.index]);
  if (!holds || !executor.execute_one(listed(fixed_, nullptr), registers)) return false;
  for (const auto& [place, is_zero] : guards_) holds &= (registers[place].integer == 0) == is_zero;
  return holds;
}

void Code::finish(Value* registers, const Randomness& randomness, Index samples,
                  Value* table) const {
  if (drawn_.empty() && choices_.empty()) return;
  require(!alternates_ || randomness.key_parts > 0, "an alternating draw needs a key");
  constexpr const char* kOverflow = "a drawn size or position is too big: the limit is 2**61";
  Index parities[kGroup];
  if (samples == 1) {
    if (!draws_.empty()) encrypt_one(randomness, registers);
    read_choices(randomness, 1, 1, registers, parities);
    require(executor.execute_one(listed(drawn_, parities), registers), kOverflow);
    for (int source : rows_) *table++ = registers[source];
    return;
  }
  Buffer memory;
  Value* const lanes =
      reinterpret_cast<Value*>(memory.reserve(this->registers() * kGroup * sizeof(Value)));
  for (int i : shared_) std::fill_n(&lanes[Index{i} * kGroup], kGroup, registers[i]);
  Randomness group = randomness;
  for (Index done = 0; done < samples; done += kGroup, group.first += kGroup) {
    const int count = static_cast<int>(std::min<Index>(kGroup, samples - done));
    encrypt_group(group, count, lanes);
    read_choices(group, count, kGroup, lanes, parities);
    // Lanes to spare repeat the last sample, so they overflow only if it does.
    const auto repeat_last = [count](auto* row) {
      std::fill(row + count, row + kGroup, row[count - 1]);
    };
    if (count < kGroup) {
      for (const Draw& draw : draws_) repeat_last(lanes + Index{draw.result} * kGroup);
      for (const Load& choice : choices_) repeat_last(lanes + Index{choice.result} * kGroup);
      if (alternates_) repeat_last(parities);
    }
    const int vectors = (count - 1) / CodeLoops::kVector + 1;
    require(executor.execute_group(listed(drawn_, parities), lanes, vectors), kOverflow);
    for (Index row = 0; row < rows(); ++row) {
      std::copy_n(&lanes[Index{rows_[row]} * kGroup], count, table + row * samples + done);
    }
  }
}

// Each register is `width` values.
void Code::read_choices(const Randomness& from, int count, Index width, Value* values,
                        Index* parities) const {
  for (const Load& choice : choices_) {
    const Index* const row = from.choices + choice.index * from.choices_stride + from.first;
    for (int i = 0; i < count; ++i) {
      values[choice.result * width + i].integer = std::clamp(row[i], -kMaxPosition, kMaxPosition);
    }
  }
  for (int i = 0; alternates_ && i < count; ++i) parities[i] = from.key[0].of(from.first + i) & 1;
}

// Leaves each draw's fraction in its register. One sample's draws are encrypted side by side.
void Code::encrypt_one(const Randomness& randomness, Value* registers) const {
  Blocks state, states, bits;
  for (std::size_t done = 0; done < draws_.size(); done += kGroup) {
    const int count = static_cast<int>(std::min<std::size_t>(kGroup, draws_.size() - done));
    const Draw* const draws = &draws_for(randomness)[done];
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
  for (const Draw& draw : draws_for(randomness)) {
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
