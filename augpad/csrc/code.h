// Evaluates expressions for each sample. augpad/expr defines the same in Python.
#pragma once

#include <string>

#include "loops/code_loops.h"
#include "memory.h"

namespace augpad {

// One part of a key: a value for every sample, or one each.
struct KeyPart {
  std::uint64_t value;
  const Index* values;

  std::uint64_t of(Index sample) const { return values ? values[sample] : value; }
};

// Where a call's draws come from: they are made from words and a key, or have been made already.
struct Randomness {
  const std::uint64_t* words = nullptr;  // one for each source
  const KeyPart* key = nullptr;
  std::size_t key_parts = 0;
  bool numbered = false;  // a sample's number ends its key
  Index first = 0;        // the first sample's place in the key's arrays, and its number

  const Index* choices = nullptr;  // a row for each slot
  Index choices_stride = 0;
};

// Where to find an output: in a register, or if it depends on a draw, in a row of the table.
struct Output {
  int place;
  bool is_drawn;
};

// The outputs of evaluated code, from some output on, for one sample.
struct Parameters {
  const Output* outputs;
  const Value *registers, *table;
  Index samples;

  const Value& operator[](Index i) const {
    return outputs[i].is_drawn ? table[outputs[i].place * samples] : registers[outputs[i].place];
  }
  // Within 2^61 of zero, but otherwise unchecked.
  Index integer(Index i) const { return (*this)[i].integer; }
  double real(Index i) const { return (*this)[i].real; }
  Parameters from(Index output) const { return {outputs + output, registers, table, samples}; }
  Parameters later(Index by_samples) const {
    return {outputs, registers, table + by_samples, samples};
  }
};

class Code {
 public:
  // The lists are those of `Code` in expr/_code.py. Throws unless they make sense.
  Code(const std::vector<Index>& instructions, const std::vector<Index>& draws,
       const std::vector<Index>& guards, const std::vector<Index>& outputs,
       const std::vector<std::string>& operations);

  Index registers() const { return static_cast<Index>(initial_.size()); }
  Index rows() const { return static_cast<Index>(rows_.size()); }
  Index draws() const { return static_cast<Index>(draws_.size()); }
  Index slots() const { return slots_; }
  Index sources() const { return sources_; }
  bool alternates() const { return alternates_; }
  const std::vector<Output>& outputs() const { return outputs_; }
  bool is_real(Index output) const { return real_outputs_[output]; }

  // Evaluates what depends on the inputs alone. False if a guard fails or an integer overflows.
  // A real input is given by its bits.
  bool start(const Index* inputs, Index count, Value* registers) const;
  // Evaluates the rest, into a table with `rows()` rows and a column for each sample.
  void finish(Value* registers, const Randomness& randomness, Index samples, Value* table) const;

 private:
  struct Load {
    int result;
    Index index;  // of an input, or of a slot
  };
  struct Draw {
    int result;
    Index source;
    std::uint32_t salt, position;  // the counter that tells it from the call's other draws
    bool alternate;                // drawn for epoch 0, and inverted in odd epochs
  };

  bool start_anew(const Index* inputs, Value* registers) const;
  static std::uint64_t next_serial();
  Instructions listed(const std::vector<Instruction>& list, const Index* parities) const {
    return {list.data(), list.data() + list.size(), constants_.data(), parities};
  }
  const std::vector<Draw>& draws_for(const Randomness& randomness) const {
    return randomness.key_parts > 0 ? draws_ : unkeyed_draws_;
  }
  void read_choices(const Randomness& from, int count, Index width, Value* values,
                    Index* parities) const;
  void encrypt_one(const Randomness& randomness, Value* registers) const;
  void encrypt_group(const Randomness& randomness, int count, Value* lanes) const;

  std::uint64_t serial_ = next_serial();  // never 0, and unlike an address never used again
  std::vector<Value> initial_;            // the registers, with the constants in place
  std::vector<Value> constants_;          // tables, which take no registers
  std::vector<Load> loads_, real_loads_, choices_;
  std::vector<Instruction> fixed_, drawn_;
  std::vector<Draw> draws_, unkeyed_draws_;   // for the same registers, with a key and without
  std::vector<std::pair<int, bool>> guards_;  // a register, and whether it must be 0
  std::vector<int> rows_;
  std::vector<int> shared_;  // registers that do not depend on a draw, and that `drawn_` reads
  std::vector<Output> outputs_;
  std::vector<bool> real_outputs_;
  Index inputs_ = 0, slots_ = 0, sources_ = 0;
  bool alternates_ = false;
};

}  // namespace augpad
