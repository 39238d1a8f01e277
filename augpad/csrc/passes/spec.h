// What a pass is made from. Python gives everything by name, and enums as text.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "basics.h"

namespace augpad {

constexpr const char* kScalarNames[] = {"bool",     "uint8",   "int8",   "uint16", "int16",
                                        "uint32",   "int32",   "uint64", "int64",  "float16",
                                        "bfloat16", "float32", "float64"};

// The value of an enum whose names are listed in its order. Throws if there is no such name.
template <class Enum, std::size_t Count>
Enum named(const std::string& name, const char* const (&names)[Count]) {
  const std::size_t place = std::find(names, names + Count, name) - names;
  if (place == Count) throw std::invalid_argument("the kernels know no '" + name + "'");
  return static_cast<Enum>(place);
}

inline Scalar scalar_named(const std::string& name) {
  return static_cast<Scalar>(std::find(std::begin(kScalarNames), std::end(kScalarNames), name) -
                             kScalarNames);  // one past the names is `other`
}

struct Element {
  Scalar type;  // whatever its byte order, which only a gather may find swapped
  Index size;
};

// A value that is the same for all samples: a list of one of these types.
struct Setting {
  std::vector<Index> integers;
  std::vector<double> reals;
  std::vector<std::string> texts;
};

// Numbers that are evaluated for each sample: where they start among the pass's, and their types.
struct ParameterGroup {
  int first;
  std::vector<bool> are_real;
};

// The accessors throw unless the name is there, and its values are of that type and in that range.
struct PassSpec {
  std::string letters;  // of the target's axes
  Element source, target;
  std::vector<int> order;  // of the target's axes in memory, outermost first
  std::map<std::string, Setting> settings;
  std::map<std::string, ParameterGroup> parameters;

  // These two give the place of the first of `count` parameters.
  int integer_parameters(const std::string& name, Index count = 1) const;
  int real_parameters(const std::string& name, Index count = 1) const;

  const std::vector<Index>& integers(const std::string& name, Index least, Index most) const;
  Index integer(const std::string& name, Index least, Index most) const;
  bool flag(const std::string& name) const { return integer(name, 0, 1) != 0; }
  const std::vector<double>& reals(const std::string& name) const;
  double real(const std::string& name) const;
  const std::vector<std::string>& texts(const std::string& name) const;
  const std::string& text(const std::string& name) const;
};

}  // namespace augpad
