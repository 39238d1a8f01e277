#include "python/forms.h"

#include "passes/spec.h"

namespace augpad {
namespace {

constexpr const char* kAimNames[] = {"transform", "search", "measure", "judge"};

template <class Item>
std::vector<Item> list_of(nb::handle items) {
  std::vector<Item> list;
  for (nb::handle each : items) list.emplace_back(each);
  return list;
}

}  // namespace

bool read_inputs(nb::handle numbers, std::vector<Index>& inputs) {
  for (nb::handle number : numbers) {
    Index integer;
    if (PyFloat_Check(number.ptr())) {
      integer = bit_cast<Index>(PyFloat_AS_DOUBLE(number.ptr()));
    } else if (!nb::try_cast(number, integer)) {
      return false;
    }
    inputs.push_back(integer);
  }
  return true;
}

FormJob::FormJob(nb::handle given)
    : slot(integer_of(given.attr("slot"))),
      route_key(given.attr("route_key")),
      own_sample(integer_of(given.attr("own_sample"))),
      is_indexed(nb::cast<bool>(given.attr("is_indexed"))),
      aim(named<Aim>(nb::str(given.attr("aim")).c_str(), kAimNames)) {}

FormGroup::FormGroup(nb::handle given)
    : programs(given.attr("programs")),
      image(integer_of(given.attr("image"))),
      jobs(list_of<FormJob>(given.attr("jobs"))) {}

FormSelection::FormSelection(nb::handle given) : boxes(integer_of(given.attr("boxes"))) {
  require(read_inputs(given.attr("tied"), tied), "a bad form");
}

Form::Form(nb::handle given)
    : source(nb::borrow(given)),
      pattern(given.attr("pattern")),
      accepts(given.attr("accepts")),
      groups(list_of<FormGroup>(given.attr("groups"))),
      selections(list_of<FormSelection>(given.attr("selections"))),
      least_visibility(nb::cast<double>(given.attr("least_visibility"))),
      slots(integer_of(given.attr("slots"))),
      is_list(nb::cast<bool>(given.attr("is_list"))),
      needs_own_check(nb::cast<bool>(given.attr("needs_own_check"))),
      needs_python_to_select(nb::cast<bool>(given.attr("needs_python_to_select"))),
      measures_all_boxes(nb::cast<bool>(given.attr("measures_all_boxes"))) {
  const nb::object matched = given.attr("samples");
  if (!matched.is_none()) samples = integer_of(matched);
  const auto check = [this](Index slot) { require(slot >= 0 && slot < slots, "a bad form"); };
  require(!groups.empty(), "a bad form");
  for (const FormGroup& group : groups) {
    check(group.image);
    for (const FormJob& job : group.jobs) check(job.slot);
  }
  for (const FormSelection& selection : selections) {
    check(selection.boxes);
    std::for_each(selection.tied.begin(), selection.tied.end(), check);
  }
}

SegmentState::SegmentState(nb::object forms, nb::object layout, nb::object unread_names,
                           nb::object checked_forms, nb::object next_words, nb::object seeds,
                           nb::object numbers)
    : forms(forms),
      recent(attribute(forms, AUGPAD_NAME("recent"))),
      layout(layout),
      unread_names(unread_names),
      checked_forms(checked_forms),
      next_words(next_words),
      seeds(seeds),
      numbers(numbers) {
  require(length_of(seeds) == length_of(next_words), "each source needs a seed");
  require(length_of(numbers) >= 0 && read_inputs(numbers, inputs),
          "a number is too big: the limit is 2**61");
}

}  // namespace augpad
