// A route: the passes that each sample of one input goes through while it is in the cache.
#pragma once

#include "passes/pass.h"
#include "window_reader.h"

namespace augpad {

// A shape, and the strides of dense memory for it. Only the first `rank` of each are set.
struct Dense {
  int rank;
  Index bytes;
  Index shape[kMaxRank], strides[kMaxRank];
};

class Route;

// All the samples of one input.
struct Task {
  const Route* route;
  View source;  // the first sample
  SampleRun batch;
  Byte* target;
  Parameters parameters;
  // Unless this is null, the source is one sample that is not read yet, and has no `data`.
  const WindowReader* reader = nullptr;
  Region window{};
};

class Route {
 public:
  struct Description {
    std::string name;
    PassSpec spec;
    Index first;  // its outputs start here: whether it applies, its shape, and its parameters
    std::vector<std::pair<std::string, Index>> parameters;  // how many there are under each name
  };

  // With `is_ragged`, the sizes between the passes may differ from sample to sample.
  Route(Code code, std::vector<Description> passes, bool is_ragged);
  Route(Route&&) = default;

  const Code& code() const { return code_; }
  bool has_passes() const { return !steps_.empty(); }
  // Whether its first four outputs are the window of a PIL image or a file that it needs.
  bool has_window() const {
    return steps_.empty() ? !code_.outputs().empty() : steps_[0].first > 0;
  }
  Index source_size() const { return source_size_; }
  Index target_size() const { return steps_.back().itemsize; }

  // One sample's output. False if the samples would differ.
  bool describe_output(const Parameters& parameters, Dense& output) const;
  Index effort(const Task& task) const;
  // Runs the samples from `begin` up to `end`.
  void run(const Task& task, Index begin, Index end, int threads) const;
  // For the route of one sample's polygons.
  void move_rings(Rings& rings, const Parameters& parameters) const {
    for (const Step& step : steps_)
      step.pass->move_rings(rings, parameters.from(step.first + 1 + step.order.size()));
  }

  // Whether `run` shares the work among threads better than splitting the samples would.
  bool shares_samples() const { return steps_.size() == 1 && is_gather_ && !is_ragged_; }

 private:
  struct Step {
    std::unique_ptr<Pass> pass;
    Index first, itemsize;
    std::vector<int> order;
    bool is_view, may_write_output;
  };

  static void describe(const Step& step, const Parameters& parameters, Dense& output);

  std::size_t last_to_run(const Parameters& parameters) const;
  void read_and_run(Task task, int threads) const;

  Code code_;
  std::vector<Step> steps_;
  Index source_size_ = 0;
  bool is_ragged_, is_gather_ = false, ends_with_copy_ = false;
};

void run_tasks(const Task* tasks, std::size_t count, int threads);

}  // namespace augpad
