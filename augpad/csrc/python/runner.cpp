// Runs one call of a segment, as `Segment._run_in_python` does.
#include "python/entries.h"
#include "python/prepared_call.h"
#include "python/words.h"

namespace augpad {
namespace {

nb::object table_of(const Index* values, Index rows, Index columns, Index stride) {
  nb::object table = new_integers(rows, columns);
  for (Index row = 0; row < rows; ++row) {
    std::copy_n(values + row * stride, columns, integers_of(as_array(table)) + row * columns);
  }
  return table;
}

class Runner : public PreparedCall {
 public:
  using PreparedCall::PreparedCall;

  // Only once `prepare` has returned true.
  nb::object run(nb::handle out);

 private:
  // What decides on the rows of the boxes in one slot.
  struct Verdicts {
    const Byte* are_large;
    const double* shares;
    Index count;
    nb::object visible;  // if the boxes are followed, the array that holds `shares`
  };

  void start(std::size_t number, const Group& group, const Index* choices, const Offer& offer);
  void open_window(Job& job, nb::handle picture, const Index (&window)[4]);
  Byte* run_at_once(const Job& job, const View& source);
  void finish_search(Job& job, const Group& group, Index* choices);
  void check_found(const Group& group, const Index* choices);
  void finish_jobs(std::size_t end);
  void measure(const Job& job, Index count);
  void drop_rows(const FormSelection& selection);

  Verdicts* verdicts_;  // by slot
  std::size_t finished_ = 0;
  nb::handle out_;
  Tasks tasks_{arena_};
};

nb::object Runner::run(nb::handle out) {
  out_ = out;
  const Index word_count = length_of(state_.next_words);
  std::uint64_t* const words = arena_.take<std::uint64_t>(word_count);
  key_.size() > 0 ? take_keyed_words(state_.next_words, state_.seeds, words)
                  : take_next_words(state_.next_words, words);
  std::vector<Verdicts> verdicts(selects() || follows_boxes() ? form_->slots : 0);
  verdicts_ = verdicts.data();
  for (std::size_t number = 0; number < groups_.size(); ++number) {
    const Group& group = groups_[number];
    const Code& code = *group.program.native;
    require(code.sources() <= word_count && code.slots() == 0, "a bad program");
    const Index samples = group.samples < 0 ? 1 : group.samples;
    const bool numbered = key_samples_ < 0 && (form_->is_list || group.samples >= 0);
    const Randomness randomness{words, key_.begin(), key_.size(), numbered,
                                static_cast<Index>(number)};
    const Parameters drawn = tasks_.evaluate(code, group.program.registers, randomness, samples);
    Index* const choices = reinterpret_cast<Index*>(const_cast<Value*>(drawn.table));
    // A row more than there are draws says whether each sample has passed the checks.
    const Index* const end = choices + code.rows() * samples;
    if (code.rows() > code.draws() && std::count(end - samples, end, 0) > 0) {
      call(attribute(group.program.variant, AUGPAD_NAME("check_draws")), as_tuple(group.inputs),
           table_of(choices, code.rows(), samples, samples));
    }
    for (std::size_t i = group.first_job; i < group.end_job; ++i) {
      const Index row = form_->is_list ? static_cast<Index>(number) : -1;
      start(i, group, choices, jobs_[i].is_first_image ? Offer{out, row} : Offer{});
      if (jobs_[i].form->aim == Aim::search) {
        finish_search(jobs_[i], group, choices);
        if (i + 1 < group.end_job && jobs_[i + 1].form->aim != Aim::search)
          check_found(group, choices);
      }
      if (tasks_.is_full()) finish_jobs(i + 1);
    }
    if (!log_.is_none()) {
      nb::cast<nb::list>(log_).append(
          nb::make_tuple(group.program.variant, as_tuple(group.inputs),
                         table_of(choices, code.draws(), samples, samples)));
    }
  }
  finish_jobs(jobs_.size());
  if (selects()) {
    for (const FormSelection& selection : form_->selections) drop_rows(selection);
  }
  for (std::size_t slot = 0; slot < verdicts.size(); ++slot) {
    if (const nb::object& visible = verdicts[slot].visible)
      call(attribute(visibility_, AUGPAD_NAME("note")), field(slot).value, nb::make_tuple(visible));
  }
  return walk_.rebuild(form_->pattern, 0);
}

void Runner::start(std::size_t number, const Group& group, const Index* choices,
                   const Offer& offer) {
  Job& job = jobs_[number];
  const Job* const before = number > group.first_job ? &jobs_[number - 1] : nullptr;
  const FormJob& form = *job.form;
  const ArrayRoute& route = *job.route.native;
  const Index all = group.samples < 0 ? 1 : group.samples,
              first = std::max<Index>(form.own_sample, 0);
  const Index samples = form.own_sample < 0 ? all : 1;
  const Indices indices = form.is_indexed ? indices_ : Indices();
  const nb::handle value = field(form.slot).value;
  const bool has_kernels =
      route.route.has_passes() && (job.has_table || route.listed_coordinates == 0);
  if (!has_kernels && !route.route.has_window()) {
    const nb::object table = table_of(choices + first, group.program.native->rows(), samples, all);
    const nb::object picks =
        indices.values ? nb::object(table_of(indices.values, 1, indices.count, 0)[nb::int_(0)])
                       : nb::none();
    job.result = call(attribute(job.route.variant, AUGPAD_NAME("run")), value, as_tuple(job.inputs),
                      table, picks);
    return;
  }
  const Code& code = route.route.code();
  require(code.slots() <= group.program.native->rows(), "a bad route");
  Randomness made;
  made.choices = choices + first;
  made.choices_stride = all;
  const bool is_as_before = before && before->has_table &&
                            before->route.registers == job.route.registers &&
                            before->form->own_sample == form.own_sample;
  job.parameters =
      is_as_before ? before->parameters : tasks_.evaluate(code, job.route.registers, made, samples);

  if (form.aim == Aim::judge) {  // on what the job before it makes of the same boxes
    require(before && before->form->slot == form.slot &&
                (before->raw_result || before->source.dtype) &&
                before->route.native->route.target_size() == route.route.source_size() && verdicts_,
            "a bad form");
    View moved = job.table.view();
    moved.data = before->raw_result;
    if (!job.has_table) tasks_.run(), moved = Source(as_array(before->result), arena_).view;
    verdicts_[form.slot].are_large = run_at_once(job, moved);
    verdicts_[form.slot].count = job.inputs.values[group.inputs.count];
    return;
  }
  if (form.aim == Aim::measure) return measure(job, job.inputs.values[group.inputs.count]);
  if (job.has_table && form.aim == Aim::search) {
    Dense found;
    require(route.route.source_size() == sizeof(double) &&
                route.route.describe_output(job.parameters, found),
            "a bad route");
    const Index* const choices = reinterpret_cast<Index*>(run_at_once(job, job.table.view()));
    job.result = table_of(choices, 1, found.bytes / sizeof(Index), 0)[nb::int_(0)];
    return;
  }
  if (job.has_table) {
    require(
        route.route.source_size() == sizeof(double) && route.route.target_size() == sizeof(double),
        "a bad route");
    job.raw_result = run_at_once(job, job.table.view());
    job.result = job.table.rebuilt(reinterpret_cast<double*>(job.raw_result), route.keeps_integers);
    return;
  }
  if (route.route.has_window()) {
    const Parameters& given = job.parameters;
    require(given.samples == 1, "a window is for one sample");
    const Index window[] = {given.integer(0), given.integer(1), given.integer(2), given.integer(3)};
    if (!route.route.has_passes()) {
      job.result = call(route.write, tuple_of(window, 4), value);
      return;
    }
    open_window(job, value, window);
  }
  job.result = tasks_.add(route, job.source, indices, job.parameters, offer);
}

void Runner::measure(const Job& job, Index count) {
  const Route& route = job.route.native->route;
  require(verdicts_ && job.rank == 2 && route.target_size() == sizeof(double) &&
              (job.has_table ? 8 : PyDataType_ELSIZE(as_dtype(job.source.dtype))) ==
                  route.source_size(),
          "a bad form");
  Verdicts& verdicts = verdicts_[job.form->slot];
  Byte* const kept = run_at_once(job, job.has_table ? job.table.view() : job.source.view);
  verdicts.shares = reinterpret_cast<double*>(kept);
  if (!follows_boxes()) return;
  const npy_intp shape[] = {count};
  verdicts.visible = checked(PyArray_SimpleNew(1, shape, NPY_FLOAT64));
  verdicts.shares = static_cast<double*>(PyArray_DATA(as_array(verdicts.visible)));
  std::memcpy(bytes_of(as_array(verdicts.visible)), kept, count * sizeof(double));
  call(attribute(visibility_, AUGPAD_NAME("include_earlier")), job.given, verdicts.visible);
}

// A native reader is left for the task to call, which is without the GIL.
void Runner::open_window(Job& job, nb::handle picture, const Index (&window)[4]) {
  if (PyObject_TypeCheck(picture.ptr(), reinterpret_cast<PyTypeObject*>(helpers.lazy_image))) {
    job.window = attribute(picture, AUGPAD_NAME("_reader"));
    if (job.window.type().is(class_of<NativeReader>())) {
      const Region region{window[0], window[1], window[2], window[3]};
      job.source = Source(unwrapped<NativeReader>(job.window), region, arena_);
      return;
    }
  }
  job.window = call(helpers.read_picture, picture, tuple_of(window, 4));
  job.source = Source(as_array(job.window), arena_);
}

// For one sample's table. The result lasts as long as the call, and needs no array.
Byte* Runner::run_at_once(const Job& job, const View& source) {
  const Route& route = job.route.native->route;
  Dense output;
  require(job.parameters.samples == 1 && route.describe_output(job.parameters, output),
          "a bad route");
  Byte* const target = reinterpret_cast<Byte*>(arena_.take<Index>(output.bytes / 8 + 1));
  route.run({&route, source, {1, 0, output.bytes, nullptr}, target, job.parameters}, 0, 1, 1);
  return target;
}

void Runner::finish_search(Job& job, const Group& group, Index* choices) {
  tasks_.run();
  const bool is_batch = group.samples >= 0 && job.form->own_sample < 0;
  PyArrayObject* const found = as_integers(job.result, 1 + is_batch);
  const Index all = group.samples < 0 ? 1 : group.samples, samples = is_batch ? all : 1;
  const Index slot = integer_of(attribute(job.route.variant, AUGPAD_NAME("slot"))),
              rows = PyArray_DIM(found, is_batch);
  require(slot >= 0 && slot + rows <= group.program.native->draws() &&
              PyArray_SIZE(found) == samples * rows,
          "a bad search");
  Index* const first = choices + slot * all + std::max<Index>(job.form->own_sample, 0);
  for (Index i = 0; i < samples * rows; ++i)
    first[i % rows * all + i / rows] = integers_of(found)[i];
}

void Runner::check_found(const Group& group, const Index* choices) {
  const nb::handle program = group.program.variant;
  if (length_of(attribute(program, AUGPAD_NAME("late_checks"))) == 0) return;
  const Index samples = group.samples < 0 ? 1 : group.samples;
  call(attribute(program, AUGPAD_NAME("check_found")), as_tuple(group.inputs),
       table_of(choices, group.program.native->draws(), samples, samples));
}

void Runner::finish_jobs(std::size_t end) {
  tasks_.run();
  for (; finished_ < end; ++finished_) {
    Job& job = jobs_[finished_];
    if (job.form->aim != Aim::transform) continue;
    const ArrayRoute& route = *job.route.native;
    nb::object result = job.result;
    if (job.source.dtype && !result.is(out_)) {
      if (!route.finish.is_none()) result = call(route.finish, result);
      if (!route.write.is_none()) result = call(route.write, result, field(job.form->slot).value);
    }
    job.window.reset();
    // A judge may still need the array that the kernels wrote. Else only the result keeps it.
    if (!selects()) job.result.reset();
    walk_.replace(slots_[job.form->slot], std::move(result));
  }
}

void Runner::drop_rows(const FormSelection& selection) {
  auto& [are_large, shares, count, visible] = verdicts_[selection.boxes];
  require(are_large != nullptr, "a bad form");
  Index *const rows = arena_.take<Index>(count), kept = 0;
  for (Index row = 0; row < count; ++row) {
    if (are_large[row] && (!shares || shares[row] >= form_->least_visibility)) rows[kept++] = row;
  }
  if (kept < count)
    walk_.replace(slots_[selection.boxes], take_rows(field(selection.boxes).value, rows, kept));
  if (visible) visible = take_rows(visible, rows, kept);
  for (Index slot : selection.tied)
    walk_.replace(slots_[slot], take_rows(field(slot).value, rows, kept));
}

}  // namespace

nb::object run_segment(nb::handle state, nb::handle batch, nb::handle key, nb::handle indices,
                       nb::handle out, nb::handle log) {
  Runner runner(state, indices, log, item(batch, 3));
  if (!runner.prepare(item(batch, 0), key, item(batch, 1))) return nb::none();
  const nb::object result = runner.run(out);
  const nb::object layout = attribute(runner.first_program(), AUGPAD_NAME("after"));
  // As `batch.followed_by(result, layout)`.
  const nb::handle contents[] = {result, layout, item(batch, 2), item(batch, 3)};
  // This leaves its cached hash unset, and nothing hashes a batch.
  nb::object next = checked(PyType_GenericAlloc(Py_TYPE(batch.ptr()), 4));
  for (int i = 0; i < 4; ++i) PyTuple_SET_ITEM(next.ptr(), i, contents[i].inc_ref().ptr());
  return next;
}

nb::object call_segment(nb::handle state, nb::handle inputs, nb::handle named, nb::handle key) {
  const bool is_named = named && PyDict_Check(named.ptr()) && PyDict_GET_SIZE(named.ptr()) > 0;
  Runner runner(state, Py_None, Py_None, Py_None);
  if ((is_named && length_of(inputs) > 0) ||
      !runner.prepare(is_named ? named : inputs, key, Py_None)) {
    return nb::none();
  }
  const nb::object result = runner.run(Py_None);
  return is_named || length_of(result) != 1 ? result : nb::borrow(item(result, 0));
}

nb::object signature(nb::handle call, nb::handle layout, nb::handle is_indexed,
                     nb::handle unread_names) {
  const nb::list named;
  Walk walk(named.ptr());
  if (!walk.read(call, layout, is_indexed.is(Py_True), unread_names)) return nb::none();
  return nb::make_tuple(walk.signature().bytes(), named);
}

}  // namespace augpad
