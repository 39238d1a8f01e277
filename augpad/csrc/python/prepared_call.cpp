#include "python/prepared_call.h"

#include "python/words.h"

namespace augpad {

bool PreparedCall::read_key(nb::handle key) {
  if (key.is_none() || read_key_parts(key)) return true;
  const nb::object plain = call(helpers.host_key, key);
  return !plain.is_none() && read_key_parts(plain);
}

bool PreparedCall::read_key_parts(nb::handle key) {
  key_.clear();
  key_samples_ = -1;
  const bool is_tuple = PyTuple_CheckExact(key.ptr());
  for (Index i = 0; i < (is_tuple ? length_of(key) : 1); ++i) {
    const nb::handle part = is_tuple ? item(key, i) : key;
    if (PyLong_CheckExact(part.ptr())) {
      int overflow;
      PyLong_AsLongLongAndOverflow(part.ptr(), &overflow);
      if (overflow < 0 || (overflow > 0 && (part >> nb::int_(64)).not_equal(nb::int_(0))))
        return false;
      key_.add(word_of(part), nullptr);
    } else if (PyArray_CheckExact(part.ptr()) && holds_integers(as_array(part), 1)) {
      const Indices values(part, arena_);
      if (key_samples_ >= 0 && key_samples_ != values.count) return false;
      key_samples_ = values.count;
      key_.add(std::uint64_t{0}, values.values);
    } else {
      return false;
    }
  }
  return key_.size() > 0;
}

Inputs PreparedCall::with_lengths(const Inputs& first, Index slot, bool is_indexed) {
  const nb::handle seen = field(slot).seen, value = field(slot).value;
  Index lengths[kMaxRank], rank = 0;
  if (seen.is_valid() && PyArray_Check(seen.ptr())) {
    for (; rank < PyArray_NDIM(as_array(seen)); ++rank)
      lengths[rank] = PyArray_DIM(as_array(seen), rank);
  } else if (seen.is_valid()) {
    for (; rank < length_of(seen); ++rank) lengths[rank] = integer_of(item(seen, rank));
  } else if (PyList_Check(value.ptr()) || PyTuple_Check(value.ptr())) {
    rank = ListedTable::read_lengths(value, lengths);
  }
  if (is_indexed && indices_.values && rank > 0) lengths[0] = indices_.count;
  Index* const values = arena_.take<Index>(first.count + rank);
  std::copy_n(lengths, rank, std::copy_n(first.values, first.count, values));
  return {values, first.count + rank};
}

bool PreparedCall::prepare(nb::handle call, nb::handle key, nb::handle layout) {
  if (layout.is_none()) layout = state_.layout;
  if (!walk_.read(call, layout, indices_.values != nullptr, state_.unread_names)) return false;
  form_owner_ = walk_.signature().look_up(state_.forms, state_.recent);
  if (!form_owner_.is_valid() || !read_key(key)) return false;
  form_ = &unwrapped<Form>(form_owner_);
  if (form_->needs_own_check && !entry(state_.checked_forms, form_owner_)) return false;
  if (log_.is_none() && form_->needs_python_to_select) return false;
  if (follows_boxes() && !form_->measures_all_boxes) return false;
  slots_ = arena_.take<Index>(form_->slots);
  std::fill_n(slots_, form_->slots, 0);
  walk_.find_slots(form_->pattern, 0, slots_, form_->slots);
  for (const FormGroup& group : form_->groups) {
    if (!prepare_group(group, call)) return false;
  }
  const Index samples = form_->is_list ? static_cast<Index>(groups_.size()) : groups_[0].samples;
  return (key_samples_ < 0 || key_samples_ == samples) &&
         form_->samples.value_or(samples) == samples && (!selects() || rows_agree());
}

bool PreparedCall::prepare_group(const FormGroup& form, nb::handle whole_call) {
  const Inputs numbers{state_.inputs.data(), static_cast<Index>(state_.inputs.size())};
  const Inputs inputs = with_lengths(numbers, form.image, true);
  // The images of a list often have one size, and then what was found for one serves the next.
  const Group* twin = groups_.size() > 0 ? groups_.end() - 1 : nullptr;
  if (twin && !(twin->form->programs.is(form.programs) && twin->inputs == inputs)) twin = nullptr;
  Found<Code> program =
      twin ? twin->program : find_variant<Code>(form.programs, inputs.values, inputs.count, arena_);
  if (!program.native || (program.native->alternates() && key_.size() != 2)) return false;
  const std::vector<Output>& outputs = program.native->outputs();
  require(!outputs.empty() && !outputs[0].is_drawn, "a bad program");
  const Index samples = program.registers[outputs[0].place].integer;
  if (form_->is_list && samples >= 0) return false;
  if (!form_->accepts.is_none() &&
      !call(form_->accepts, whole_call, program.variant, as_tuple(inputs)).is(Py_True))
    return false;

  Group group{&form, std::move(program), inputs, samples, jobs_.size(), jobs_.size()};
  for (const FormJob& job : form.jobs) {
    const bool measures = follows_boxes() || (selects() && form_->least_visibility > 0);
    if ((job.aim == Aim::judge && !selects()) || (job.aim == Aim::measure && !measures)) continue;
    // So do the boxes of a list that has a dict for each object.
    const std::size_t place = twin ? twin->first_job + group.end_job - group.first_job : 0;
    const Job* const like = twin && place < twin->end_job     ? &jobs_[place]
                            : group.end_job > group.first_job ? &jobs_[group.end_job - 1]
                                                              : nullptr;
    if (!prepare_job(job, group, like)) return false;
    ++group.end_job;
  }
  groups_.add(std::move(group));
  return true;
}

bool PreparedCall::prepare_job(const FormJob& form, const Group& group, const Job* like) {
  if (form.own_sample >= std::max<Index>(group.samples, 0)) return false;
  const Inputs inputs = with_lengths(group.inputs, form.slot, form.is_indexed);
  Found<ArrayRoute> found;
  if (like && like->form->route_key.is(form.route_key) && like->inputs == inputs) {
    found = like->route;
  } else if (const nb::object variants =
                 entry(attribute(group.program.variant, AUGPAD_NAME("routes")), form.route_key)) {
    found = find_variant<ArrayRoute>(variants, inputs.values, inputs.count, arena_);
  }
  if (!found.native) return false;
  const ArrayRoute& route = *found.native;
  const bool is_transform = form.aim == Aim::transform;
  Job& job = jobs_.add(&form, std::move(found), inputs, inputs.count - group.inputs.count,
                       is_transform && form.slot == group.form->image);
  const Walk::Node& node = field(form.slot);
  if (form.aim == Aim::measure) job.given = node.value;
  if (route.listed_coordinates > 0 && route.route.has_passes()) {
    job.has_table = job.table.read(node.value, inputs.values + group.inputs.count,
                                   static_cast<int>(job.rank), route.listed_coordinates, arena_);
    return is_transform || form.aim == Aim::search || job.has_table;
  }
  if (route.route.has_passes() && !route.route.has_window()) {
    require(node.seen.is_valid(), "a bad form");
    job.source = Source(as_array(node.seen), arena_);
  }
  return is_transform || form.aim == Aim::search || route.route.has_passes();
}

// Whether all that is tied to a table of boxes has as many rows. If not, Python raises the error.
bool PreparedCall::rows_agree() const {
  for (const FormSelection& selection : form_->selections) {
    const Index count = count_rows(field(selection.boxes).value, field(selection.boxes).seen);
    for (Index slot : selection.tied) {
      if (count < 0 || count_rows(field(slot).value, field(slot).seen) != count) return false;
    }
  }
  return true;
}

nb::object PreparedCall::as_tuple(const Inputs& inputs) const {
  const Index numbers = static_cast<Index>(state_.inputs.size());
  return state_.numbers + tuple_of(inputs.values + numbers, inputs.count - numbers);
}

}  // namespace augpad
