#include "passes/spec.h"

namespace augpad {
namespace {

void check(bool holds, const std::string& name) {
  if (!holds) throw std::invalid_argument("the pass lacks a fitting '" + name + "'");
}

template <class Entry>
const Entry& find(const std::map<std::string, Entry>& entries, const std::string& name) {
  const auto found = entries.find(name);
  check(found != entries.end(), name);
  return found->second;
}

template <class T>
const T& only(const std::vector<T>& values, const std::string& name) {
  check(values.size() == 1, name);
  return values[0];
}

}  // namespace

int PassSpec::integer_parameters(const std::string& name, Index count) const {
  const ParameterGroup& group = find(parameters, name);
  check(group.are_real == std::vector<bool>(count, false), name);
  return group.first;
}

int PassSpec::real_parameters(const std::string& name, Index count) const {
  const ParameterGroup& group = find(parameters, name);
  check(group.are_real == std::vector<bool>(count, true), name);
  return group.first;
}

const std::vector<Index>& PassSpec::integers(const std::string& name, Index least,
                                             Index most) const {
  const std::vector<Index>& values = find(settings, name).integers;
  for (Index value : values) check(value >= least && value <= most, name);
  return values;
}

Index PassSpec::integer(const std::string& name, Index least, Index most) const {
  return only(integers(name, least, most), name);
}

const std::vector<double>& PassSpec::reals(const std::string& name) const {
  return find(settings, name).reals;
}

double PassSpec::real(const std::string& name) const { return only(reals(name), name); }

const std::vector<std::string>& PassSpec::texts(const std::string& name) const {
  return find(settings, name).texts;
}

const std::string& PassSpec::text(const std::string& name) const { return only(texts(name), name); }

}  // namespace augpad
