#include "route.h"

#include <numeric>

#include "gather/gather.h"
#include "pool.h"

namespace augpad {
namespace {

constexpr Index kMaxPrefetchBytes = 16 << 10;

}  // namespace

Route::Route(Code code, std::vector<Description> passes, bool is_ragged)
    : code_(std::move(code)), is_ragged_(is_ragged) {
  const Index outputs = static_cast<Index>(code_.outputs().size());
  require(code_.sources() == 0, "a route makes no draws");
  for (std::size_t i = 0; i < passes.size(); ++i) {
    auto& [name, spec, first, groups] = passes[i];
    const Index rank = static_cast<Index>(spec.order.size());
    const Index end = i + 1 < passes.size() ? passes[i + 1].first : outputs;
    require(rank <= kMaxRank && spec.letters.size() == spec.order.size() &&
                (i > 0 || first == 0 || first == 4) && first >= 0 && first <= outputs &&
                first + 1 + rank <= end && end <= outputs,
            "a pass lacks its shape");
    std::vector<int> every(rank);
    std::iota(every.begin(), every.end(), 0);
    require(std::is_permutation(every.begin(), every.end(), spec.order.begin()),
            "the order must name each axis once");
    for (const Element& element : {spec.source, spec.target}) {
      require(element.size >= 0 &&
                  (element.type == Scalar::other || size_of(element.type) == element.size),
              "a bad dtype");
    }
    require(i == 0 || spec.source.size == steps_.back().itemsize,
            "the passes' dtypes do not match");
    const Index start = first + 1 + rank;
    for (Index at = i == 0 ? 0 : first; at < start; ++at)
      require(!code_.is_real(at), "a size must be an integer");
    Index at = start;
    for (const auto& [group, count] : groups) {
      require(count >= 0 && count <= end - at, "a pass lacks its parameters");
      ParameterGroup& own = spec.parameters[group] = {static_cast<int>(at - start), {}};
      for (Index left = count; left > 0; --left) own.are_real.push_back(code_.is_real(at++));
    }
    std::unique_ptr<Pass> pass = make_pass(name, spec);
    const PassSpec& last = passes.back().spec;
    const bool is_view = pass->is_view() && i + 1 < passes.size();
    const bool suits_output = spec.target.size == last.target.size &&
                              spec.order.size() == last.order.size() &&
                              (!pass->needs_own_order() || spec.order == last.order);
    require(!is_view || spec.source.size == spec.target.size, "a view keeps the dtype");
    steps_.push_back(
        {std::move(pass), first, spec.target.size, spec.order, is_view, suits_output && !is_view});
  }
  require(!passes.empty() || outputs == 0 || outputs == 4, "a bad window");
  if (passes.empty()) return;
  source_size_ = passes[0].spec.source.size;
  is_gather_ = passes[0].name == "gather";
  ends_with_copy_ = steps_.back().pass->is_copy();
}

// A route whose last pass may be left out ends with a copy. That is not made if the last pass that
// applies to the sample can write the output itself.
std::size_t Route::last_to_run(const Parameters& parameters) const {
  const std::size_t last = steps_.size() - 1;
  for (std::size_t i = last; ends_with_copy_ && i--;) {
    if (parameters.integer(steps_[i].first)) return steps_[i].may_write_output ? i : last;
  }
  return last;
}

void Route::describe(const Step& step, const Parameters& parameters, Dense& output) {
  output.rank = static_cast<int>(step.order.size());
  bool is_empty = false;
  Index stride = step.itemsize;
  for (int i = output.rank; i--;) {
    const int axis = step.order[i];
    const Index length = parameters.integer(step.first + 1 + axis);
    require(length >= 0, "a size is negative");
    output.shape[axis] = length;
    output.strides[axis] = stride;
    is_empty |= length == 0;
    stride = checked_product(stride, std::max<Index>(length, 1));
  }
  output.bytes = is_empty ? 0 : stride;
}

bool Route::describe_output(const Parameters& parameters, Dense& output) const {
  const Step& last = steps_.back();
  for (std::size_t axis = 0; axis < last.order.size(); ++axis) {
    const Index at = last.first + 1 + axis;
    if (!parameters.outputs[at].is_drawn) continue;
    require(parameters.samples > 0, "an empty batch has no drawn size");
    for (Index sample = 1; sample < parameters.samples; ++sample) {
      if (parameters.later(sample).integer(at) != parameters.integer(at)) return false;
    }
  }
  describe(last, parameters, output);
  return true;
}

Index Route::effort(const Task& task) const {
  if (task.batch.samples == 0) return 0;
  constexpr Index kPlenty = Index{1} << 26;  // keeps sums of efforts far from overflowing
  const auto effort_of = [&](const Step& step, Index bytes) {
    const Parameters own = task.parameters.from(step.first + 1 + step.order.size());
    return step.pass->effort_with(own, std::min(bytes, kPlenty));
  };
  Index each = effort_of(steps_.back(), task.batch.target_stride);
  if (task.reader) each += task.reader->effort(task.window);
  for (std::size_t i = 0; i + 1 < steps_.size(); ++i) {
    if (steps_[i].is_view) continue;
    Dense output;
    describe(steps_[i], task.parameters, output);
    each += effort_of(steps_[i], output.bytes);
  }
  return std::min(each, kPlenty) * std::min(task.batch.samples, kPlenty);
}

// The window is read on the thread that transforms it, and so is still in that thread's cache.
void Route::read_and_run(Task task, int threads) const {
  constexpr Index kMostKept = 64 << 20;  // bytes; new memory would cost a page fault every 4 kB
  thread_local Buffer kept;
  Buffer own;
  const Index bytes = checked_product(task.source.shape[0], task.source.strides[0]);
  task.source.data = (bytes <= kMostKept ? kept : own).reserve(bytes);
  std::exchange(task.reader, nullptr)->read(task.window, task.source.data);
  run(task, 0, 1, threads);
}

void Route::run(const Task& task, Index begin, Index end, int threads) const {
  if (task.reader) return read_and_run(task, threads);
  const SampleRun& batch = task.batch;
  if (begin >= end || batch.target_stride == 0) return;
  SmallVector<Workspace, 8> workspaces;
  for (std::size_t i = 0; i < steps_.size(); ++i) workspaces.add();
  Dense shapes[2];
  Index view_shape[kMaxRank];
  Buffer buffers[2];
  Held held;
  const bool fetches = end - begin > 1 && !shares_samples();
  const Index fetched_bytes =
      fetches && batch.target_stride <= kMaxPrefetchBytes ? batch.target_stride : 0;
  const auto source_of = [&](Index sample) {
    return task.source.data +
           (batch.indices ? batch.indices[sample] : sample) * batch.source_stride;
  };

  for (Index sample = begin; sample < end; ++sample) {
    const Parameters parameters = task.parameters.later(sample);
    View source = task.source;
    source.data = source_of(sample);
    if (batch.indices && sample + 1 < end && batch.source_stride <= kMaxPrefetchBytes &&
        !shares_samples()) {
      Footprint{source_of(sample + 1), batch.source_stride}.prefetch(kMaxPrefetchBytes);
    }
    // A small output's lines are fetched bit by bit, while the earlier passes compute.
    Footprint unwritten{task.target + sample * batch.target_stride, fetched_bytes};
    int side = 0;
    const std::size_t last = last_to_run(parameters);
    for (std::size_t i = 0; i <= last; ++i) {
      if (unwritten.bytes > 0) unwritten.prefetch(fetched_bytes / (last + 1) + 1);
      const Step& step = steps_[i];
      const bool is_last = i == last;
      if (!is_last && !parameters.integer(step.first)) {
        require(step.itemsize == (i == 0 ? source_size_ : steps_[i - 1].itemsize),
                "a pass that converts cannot be left out");
        continue;
      }
      Dense& dense = shapes[side];
      describe(is_last ? steps_.back() : step, parameters, dense);
      Byte* const target = is_last        ? task.target + sample * batch.target_stride
                           : step.is_view ? nullptr
                                          : buffers[side].reserve(dense.bytes);
      Work work{source,
                {target, dense.rank, dense.shape, dense.strides},
                parameters.from(step.first + 1 + dense.rank),
                threads,
                workspaces[i],
                &held};
      if (step.is_view) {
        source.data += step.pass->view_offset(work);
        source.shape = std::copy_n(dense.shape, dense.rank, view_shape) - dense.rank;
        continue;
      }
      if (shares_samples()) {
        if (batch.indices) work.source.data = task.source.data;
        const Index* const indices = batch.indices ? batch.indices + begin : nullptr;
        step.pass->run_batch(work,
                             {end - begin, batch.source_stride, batch.target_stride, indices});
        return;
      }
      if (dense.bytes > 0) step.pass->run(work);
      source = work.target;
      side = 1 - side;
    }
  }
}

void run_tasks(const Task* tasks, std::size_t count, int threads) {
  if (threads == 1 ||
      (count == 1 && (tasks->batch.samples < threads || tasks->route->shares_samples()))) {
    for (const Task* task = tasks; task < tasks + count; ++task) {
      task->route->run(*task, 0, task->batch.samples, threads);
    }
    return;
  }
  Index total = 0;
  for (std::size_t i = 0; i < count; ++i) total += tasks[i].route->effort(tasks[i]);
  struct Block {
    const Task* task;
    Index begin, end;
  };
  std::vector<Block> blocks;
  const Index share = total / threads;
  for (const Task* task = tasks; task < tasks + count; ++task) {
    const Index samples = task->batch.samples, effort = task->route->effort(*task);
    if (effort > share && (samples < threads || task->route->shares_samples())) {
      task->route->run(*task, 0, samples, threads);  // too large to be one thread's
      continue;
    }
    const Index parts = 1 + effort * kBlocksPerThread / (share + 1),
                each = (samples + parts - 1) / parts;
    for (Index begin = 0; begin < samples; begin += each) {
      blocks.push_back({task, begin, std::min(samples, begin + each)});
    }
  }
  if (blocks.empty()) return;
  run_in_parallel(static_cast<Index>(blocks.size()), threads, [&](Index i) {
    blocks[i].task->route->run(*blocks[i].task, blocks[i].begin, blocks[i].end, 1);
  });
}

}  // namespace augpad
