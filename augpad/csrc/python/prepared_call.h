// Finds the form, the programs and the routes for one call of a segment. If one is missing, the
// call is left to Python, and nothing has been drawn.
#pragma once

#include "python/calls.h"
#include "python/forms.h"
#include "python/rows.h"
#include "python/tasks.h"

namespace augpad {

// The numbers of a segment's steps, then the first image's lengths, and for a route a field's.
struct Inputs {
  const Index* values;
  Index count;

  bool operator==(const Inputs& other) const {
    return std::equal(values, values + count, other.values, other.values + other.count);
  }
};

class PreparedCall {
 public:
  // With a `log`, a list, no rows are dropped, and each group's program, inputs and draws go there.
  // Without one, a `Visibility` of batch/_visibility.py learns what is left of each box.
  PreparedCall(nb::handle state, nb::handle indices, nb::handle log, nb::handle visibility)
      : state_(unwrapped<SegmentState>(state)),
        indices_(indices, arena_),
        log_(log),
        visibility_(log.is_none() ? visibility : Py_None) {}

  bool prepare(nb::handle call, nb::handle key, nb::handle layout);
  nb::handle first_program() const { return groups_[0].program.variant; }

 protected:
  struct Group {
    const FormGroup* form;
    Found<Code> program;
    Inputs inputs;
    Index samples;  // or -1 if it is no batch
    std::size_t first_job, end_job;
  };

  // One run of a route. The result of a search goes among the choices, and that of measuring or
  // judging boxes decides which rows stay.
  struct Job {
    const FormJob* form;
    Found<ArrayRoute> route;
    Inputs inputs;
    Index rank;  // of the field
    bool is_first_image;
    Source source{};
    Parameters parameters{};
    ListedTable table{};
    bool has_table = false;
    Byte* raw_result = nullptr;  // for a result that is no array
    nb::object window{}, result{};
    nb::object given{};  // for measuring: the boxes, which their result may have replaced by then
  };

  const Walk::Node& field(Index slot) const { return walk_[slots_[slot]]; }
  bool selects() const { return log_.is_none() && !form_->selections.empty(); }
  bool follows_boxes() const { return !visibility_.is_none(); }
  nb::object as_tuple(const Inputs& inputs) const;

  const SegmentState& state_;
  Arena arena_;
  const Indices indices_;
  const nb::handle log_, visibility_;
  Walk walk_;
  nb::object form_owner_;
  const Form* form_;
  Index* slots_;  // each one's node
  SmallVector<KeyPart, 4> key_;
  Index key_samples_ = -1;  // if a part of the key has a value for each sample, how many
  SmallVector<Group, 2> groups_;
  SmallVector<Job, 6> jobs_;

 private:
  bool read_key(nb::handle key);
  bool read_key_parts(nb::handle key);
  Inputs with_lengths(const Inputs& first, Index slot, bool is_indexed);
  bool prepare_group(const FormGroup& form, nb::handle call);
  bool prepare_job(const FormJob& form, const Group& group, const Job* like);
  bool rows_agree() const;
};

}  // namespace augpad
