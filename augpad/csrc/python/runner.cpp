// Runs one call of a segment, as `Segment._run_in_python` does. First it finds the form, the
// programs and the routes. If one is missing, it gives up before anything is drawn.
#include "python/calls.h"
#include "python/entries.h"
#include "python/tasks.h"
#include "python/words.h"

namespace augpad {
namespace {

// The fields of `Segment.state`, `Form`, `FormGroup` and a group's leaf.
enum { kForms, kRecentForm, kDeclaredLayout, kNextWords, kSeeds, kLog };
enum { kTemplate, kGroups, kLeafCount, kIsList, kMatchedSamples, kAccepts };
enum { kPrograms, kImage, kLeaves };
enum { kNumber, kRouteKey, kOwnSample, kIsIndexed, kIsSearch };

nb::object table_of(const Index* values, Index rows, Index columns, Index stride) {
  nb::object table = new_integers(rows, columns);
  for (Index row = 0; row < rows; ++row) {
    std::copy_n(values + row * stride, columns, integers_of(as_array(table)) + row * columns);
  }
  return table;
}

template <class Work>
bool has_inputs(const Work& work, const Index* inputs, Index count) {
  return std::equal(inputs, inputs + count, work.inputs, work.inputs + work.input_count);
}

class Runner {
 public:
  Runner(nb::handle state, nb::handle indices) : state_(state), indices_(indices, arena_) {}

  bool prepare(nb::handle call, nb::handle key, nb::handle layout);
  nb::object run(nb::handle out);
  nb::handle first_program() const { return groups_[0].program.variant; }

 private:
  struct Group {
    nb::handle form;
    Found<Code> program;
    Index samples;  // or -1 if it is no batch
    std::size_t first_job, end_job;
    const Index* inputs;
    Index input_count;
  };
  // One leaf's work, or a search of a mask, whose result goes among the choices.
  struct Job {
    Found<ArrayRoute> route;
    nb::handle route_key;
    std::size_t node;
    Index own_sample;  // or -1 if it is for all of its group's
    bool is_indexed, is_first_image, is_search;
    const Index* inputs;
    Index input_count;
    Source source;
    nb::object window, result;
  };

  bool read_key(nb::handle key);
  bool read_key_parts(nb::handle key);
  Index read_lengths(std::size_t node, bool is_indexed, Index* lengths) const;
  bool prepare_group(nb::handle group, nb::handle call);
  Found<ArrayRoute> find_route(nb::handle program, nb::handle key, const Index* inputs,
                               Index count);
  const Index* keep(const Index* values, Index count) {
    return std::copy_n(values, count, arena_.take<Index>(count)) - count;
  }
  void take_words();
  void start(Job& job, const Group& group, const Index* choices, const Offer& offer);
  void finish_search(Job& job, const Group& group, Index* choices);
  void finish_jobs(std::size_t end);
  bool is_list() const { return item(form_, kIsList).is(Py_True); }

  const nb::handle state_;
  Arena arena_;
  const Indices indices_;
  Walk walk_;
  nb::object form_;
  Index *leaves_, leaf_count_;  // each one's node
  SmallVector<KeyPart, 4> key_;
  Index key_samples_ = -1;  // if a part of the key has a value for each sample, how many
  std::uint64_t* words_;    // one for each source
  Index word_count_;
  SmallVector<Group, 2> groups_;
  SmallVector<Job, 4> jobs_;
  std::size_t finished_ = 0;
  nb::handle out_;
  Tasks tasks_{arena_};
};

bool Runner::read_key(nb::handle key) {
  if (key.is_none() || read_key_parts(key)) return true;
  const nb::object plain = call(helpers.host_key, key);
  return !plain.is_none() && read_key_parts(plain);
}

bool Runner::read_key_parts(nb::handle key) {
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

Index Runner::read_lengths(std::size_t node, bool is_indexed, Index* lengths) const {
  const nb::handle seen = walk_[node].seen;
  Index rank = 0;
  if (seen.is_valid() && PyArray_Check(seen.ptr())) {
    for (; rank < PyArray_NDIM(as_array(seen)); ++rank)
      lengths[rank] = PyArray_DIM(as_array(seen), rank);
  } else if (seen.is_valid()) {
    for (; rank < length_of(seen); ++rank) lengths[rank] = integer_of(item(seen, rank));
  }
  if (is_indexed && indices_.values && rank > 0) lengths[0] = indices_.count;
  return rank;
}

bool Runner::prepare(nb::handle call, nb::handle key, nb::handle layout) {
  if (!walk_.read(call, layout, indices_.values != nullptr)) return false;
  form_ = walk_.signature().look_up(item(state_, kForms), item(state_, kRecentForm));
  if (!form_.is_valid() || !read_key(key)) return false;
  leaf_count_ = integer_of(item(form_, kLeafCount));
  require(leaf_count_ > 0, "a bad form");
  leaves_ = arena_.take<Index>(leaf_count_);
  std::fill_n(leaves_, leaf_count_, 0);
  walk_.find_leaves(item(form_, kTemplate), 0, leaves_, leaf_count_);
  const nb::handle groups = item(form_, kGroups), matched = item(form_, kMatchedSamples);
  for (Index i = 0; i < length_of(groups); ++i) {
    if (!prepare_group(item(groups, i), call)) return false;
  }
  require(groups_.size() > 0, "a bad form");
  const Index samples = is_list() ? static_cast<Index>(groups_.size()) : groups_[0].samples;
  return (key_samples_ < 0 || key_samples_ == samples) &&
         (matched.is_none() || integer_of(matched) == samples);
}

bool Runner::prepare_group(nb::handle group, nb::handle whole_call) {
  const auto node_of = [this](Index number) {
    require(number >= 0 && number < leaf_count_, "a bad form");
    return static_cast<std::size_t>(leaves_[number]);
  };
  Index inputs[2 * kMaxRank];
  const std::size_t image = node_of(integer_of(item(group, kImage)));
  const Index rank = read_lengths(image, true, inputs);
  // The images of a list often have one size, and then what was found for one serves the next.
  const Group* twin = groups_.size() > 0 ? groups_.end() - 1 : nullptr;
  if (twin &&
      !(item(twin->form, kPrograms).is(item(group, kPrograms)) && has_inputs(*twin, inputs, rank)))
    twin = nullptr;
  Found<Code> program =
      twin ? twin->program : find_variant<Code>(item(group, kPrograms), inputs, rank, arena_);
  if (!program.native || (program.native->alternates() && key_.size() != 2)) return false;
  const std::vector<Output>& outputs = program.native->outputs();
  require(!outputs.empty() && !outputs[0].is_drawn, "a bad program");
  const Index samples = program.registers[outputs[0].place].integer;
  const nb::handle accepts = item(form_, kAccepts);
  if (!accepts.is_none() &&
      !call(accepts, whole_call, program.variant, tuple_of(inputs, rank)).is(Py_True))
    return false;
  if (is_list() && samples >= 0) return false;

  const nb::handle leaves = item(group, kLeaves);
  const std::size_t first_job = jobs_.size();
  for (Index i = 0; i < length_of(leaves); ++i) {
    const nb::handle leaf = item(leaves, i);
    const std::size_t node = node_of(integer_of(item(leaf, kNumber)));
    const bool is_indexed = item(leaf, kIsIndexed).is(Py_True);
    const Index count = rank + read_lengths(node, is_indexed, inputs + rank);
    const Index own_sample = integer_of(item(leaf, kOwnSample));
    if (own_sample >= std::max<Index>(samples, 0)) return false;
    const nb::handle route_key = item(leaf, kRouteKey);
    const Job* const same =
        twin && twin->first_job + i < twin->end_job ? &jobs_[twin->first_job + i] : nullptr;
    Found<ArrayRoute> route =
        same && same->route_key.is(route_key) && has_inputs(*same, inputs, count)
            ? same->route
            : find_route(program.variant, route_key, inputs, count);
    const bool is_search = item(leaf, kIsSearch).is(Py_True);
    if (!route.native || (is_search && !route.native->route.has_passes())) return false;
    Job& job = jobs_.add(std::move(route), route_key, node, own_sample, is_indexed,
                         node == image && !is_search, is_search, keep(inputs, count), count,
                         Source(), nb::object(), nb::object());
    const nb::handle seen = walk_[node].seen;
    if (job.route.native->route.has_passes() && !job.route.native->route.has_window()) {
      require(seen.is_valid(), "a bad form");
      job.source = Source(as_array(seen), arena_);
    }
  }
  groups_.add(group, std::move(program), samples, first_job, jobs_.size(), keep(inputs, rank),
              rank);
  return true;
}

Found<ArrayRoute> Runner::find_route(nb::handle program, nb::handle key, const Index* inputs,
                                     Index count) {
  const nb::object variants = entry(attribute(program, AUGPAD_NAME("routes")), key);
  return variants.is_valid() ? find_variant<ArrayRoute>(variants, inputs, count, arena_)
                             : Found<ArrayRoute>{};
}

void Runner::take_words() {
  const nb::handle next_words = item(state_, kNextWords), seeds = item(state_, kSeeds);
  word_count_ = length_of(next_words);
  require(length_of(seeds) == word_count_, "each source needs a seed");
  words_ = arena_.take<std::uint64_t>(word_count_);
  if (key_.size() > 0) return take_keyed_words(next_words, seeds, words_);
  take_next_words(next_words, words_);
}

nb::object Runner::run(nb::handle out) {
  out_ = out;
  take_words();
  for (std::size_t number = 0; number < groups_.size(); ++number) {
    const Group& group = groups_[number];
    const Code& code = *group.program.native;
    require(code.sources() <= word_count_ && code.slots() == 0, "a bad program");
    const Index samples = group.samples < 0 ? 1 : group.samples;
    const bool numbered = key_samples_ < 0 && (is_list() || group.samples >= 0);
    const Randomness randomness{words_, key_.begin(), key_.size(), numbered,
                                static_cast<Index>(number)};
    const Parameters drawn = tasks_.evaluate(code, group.program.registers, randomness, samples);
    Index* const choices = reinterpret_cast<Index*>(const_cast<Value*>(drawn.table));
    // A row more than there are draws says whether each sample has passed the checks.
    const Index* const end = choices + code.rows() * samples;
    if (code.rows() > code.draws() && std::count(end - samples, end, 0) > 0) {
      call(attribute(group.program.variant, AUGPAD_NAME("check_draws")),
           tuple_of(group.inputs, group.input_count),
           table_of(choices, code.rows(), samples, samples));
    }
    for (std::size_t i = group.first_job; i < group.end_job; ++i) {
      const Index row = is_list() ? static_cast<Index>(number) : -1;
      start(jobs_[i], group, choices, jobs_[i].is_first_image ? Offer{out, row} : Offer{});
      if (jobs_[i].is_search) finish_search(jobs_[i], group, choices);
      if (tasks_.is_full()) finish_jobs(i + 1);
    }
    if (length_of(state_) > kLog) {
      call(attribute(item(state_, kLog), AUGPAD_NAME("append")),
           nb::make_tuple(group.program.variant, tuple_of(group.inputs, group.input_count),
                          table_of(choices, code.draws(), samples, samples)));
    }
  }
  finish_jobs(jobs_.size());
  return walk_.rebuild(item(form_, kTemplate), 0);
}

void Runner::start(Job& job, const Group& group, const Index* choices, const Offer& offer) {
  const ArrayRoute& route = *job.route.native;
  const Index all = group.samples < 0 ? 1 : group.samples,
              first = std::max<Index>(job.own_sample, 0);
  const Index samples = job.own_sample < 0 ? all : 1;
  const Indices indices = job.is_indexed ? indices_ : Indices();
  const nb::handle value = walk_[job.node].value;
  if (!route.route.has_passes() && !route.route.has_window()) {
    const nb::object table = table_of(choices + first, group.program.native->rows(), samples, all);
    const nb::object picks =
        indices.values ? nb::object(table_of(indices.values, 1, indices.count, 0)[nb::int_(0)])
                       : nb::none();
    job.result = call(attribute(job.route.variant, AUGPAD_NAME("run")), value,
                      tuple_of(job.inputs, job.input_count), table, picks);
    return;
  }
  const Code& code = route.route.code();
  require(code.slots() <= group.program.native->rows(), "a bad route");
  Randomness made;
  made.choices = choices + first;
  made.choices_stride = all;
  const Parameters parameters = tasks_.evaluate(code, job.route.registers, made, samples);
  if (route.route.has_window()) {
    require(parameters.samples == 1, "a window is for one sample");
    const Index window[] = {parameters.integer(0), parameters.integer(1), parameters.integer(2),
                            parameters.integer(3)};
    if (!route.route.has_passes()) {
      job.result = call(route.write, tuple_of(window, 4), value);
      return;
    }
    job.window = call(helpers.read_picture, value, tuple_of(window, 4));
    job.source = Source(as_array(job.window), arena_);
  }
  job.result = tasks_.add(route, job.source, indices, parameters, offer);
}

void Runner::finish_search(Job& job, const Group& group, Index* choices) {
  tasks_.run();
  const bool is_batch = group.samples >= 0 && job.own_sample < 0;
  PyArrayObject* const found = as_integers(job.result, 1 + is_batch);
  const Index all = group.samples < 0 ? 1 : group.samples, samples = is_batch ? all : 1;
  const Index slot = integer_of(attribute(job.route.variant, AUGPAD_NAME("slot"))),
              rows = PyArray_DIM(found, is_batch);
  require(slot >= 0 && slot + rows <= group.program.native->draws() &&
              PyArray_SIZE(found) == samples * rows,
          "a bad search");
  Index* const first = choices + slot * all + std::max<Index>(job.own_sample, 0);
  for (Index i = 0; i < samples * rows; ++i)
    first[i % rows * all + i / rows] = integers_of(found)[i];
}

void Runner::finish_jobs(std::size_t end) {
  tasks_.run();
  for (; finished_ < end; ++finished_) {
    Job& job = jobs_[finished_];
    if (job.is_search) continue;
    const ArrayRoute& route = *job.route.native;
    const nb::handle value = walk_[job.node].value;
    if (route.route.has_passes() && !job.result.is(out_)) {
      if (!route.finish.is_none()) job.result = call(route.finish, job.result);
      if (!route.write.is_none()) job.result = call(route.write, job.result, value);
    }
    job.window.reset();
    walk_.replace(job.node, std::move(job.result));
  }
}

}  // namespace

nb::object run_segment(nb::handle state, nb::handle call, nb::handle key, nb::handle layout,
                       nb::handle indices, nb::handle out) {
  Runner runner(state, indices);
  if (!runner.prepare(call, key, layout)) return nb::none();
  const nb::object result = runner.run(out);
  return checked(PyTuple_Pack(2, result.ptr(), runner.first_program().ptr()));
}

nb::object call_segment(nb::handle state, nb::handle inputs, nb::handle named, nb::handle key) {
  const bool is_named = named && PyDict_Check(named.ptr()) && PyDict_GET_SIZE(named.ptr()) > 0;
  Runner runner(state, Py_None);
  if ((is_named && length_of(inputs) > 0) ||
      !runner.prepare(is_named ? named : inputs, key, item(state, kDeclaredLayout))) {
    return nb::none();
  }
  const nb::object result = runner.run(Py_None);
  return is_named || length_of(result) != 1 ? result : nb::borrow(item(result, 0));
}

nb::object signature(nb::handle call, nb::handle layout, nb::handle is_indexed) {
  const nb::list named;
  Walk walk(named.ptr());
  if (!walk.read(call, layout, is_indexed.is(Py_True))) return nb::none();
  return nb::make_tuple(walk.signature().bytes(), named);
}

}  // namespace augpad
