// What Python has found out about a segment and its calls. run/_forms.py and _kernels.pyi say
// what the attributes mean.
#pragma once

#include <optional>

#include "python/interpreter.h"

namespace augpad {

enum class Aim { transform, search, measure, judge };

struct FormJob {
  explicit FormJob(nb::handle given);
  Index slot;
  nb::object route_key;
  Index own_sample;  // or -1
  bool is_indexed;
  Aim aim;
};

struct FormGroup {
  explicit FormGroup(nb::handle given);
  nb::object programs;
  Index image;
  std::vector<FormJob> jobs;
};

struct FormSelection {
  explicit FormSelection(nb::handle given);
  Index boxes;
  std::vector<Index> tied;
};

struct Form {
  explicit Form(nb::handle given);
  nb::object source;  // what it was made from
  nb::object pattern, accepts;
  std::vector<FormGroup> groups;
  std::vector<FormSelection> selections;
  double least_visibility;
  Index slots;
  bool is_list, needs_own_check, needs_python_to_select, measures_all_boxes;
  std::optional<Index> samples;
};

struct SegmentState {
  SegmentState(nb::object forms, nb::object layout, nb::object unread_names,
               nb::object checked_forms, nb::object next_words, nb::object seeds,
               nb::object numbers);
  nb::object forms, recent, layout, unread_names, checked_forms;
  nb::object next_words, seeds, numbers;
  std::vector<Index> inputs;  // the numbers
};

// Ints as they are, and floats by their bits. False if one is neither, or is too large.
bool read_inputs(nb::handle numbers, std::vector<Index>& inputs);

}  // namespace augpad
