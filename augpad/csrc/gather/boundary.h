// The boundary rules: which source indices lie under a window, as a few straight runs.
#pragma once

#include <algorithm>

#include "gather/recipe.h"

namespace augpad {

// Output index i lies at position `start + step * i`, which may be outside the source.
struct Window {
  Index start, step, size;
};

// The window whose start is parameter `start`, and whose step is the next one.
inline Window place(const Parameters& parameters, int start, Index size) {
  if (start < 0) return {0, 1, size};
  // Arithmetic for the step, as a branch would be a coin toss.
  return {std::clamp(parameters.integer(start), -kMaxPosition, kMaxPosition),
          1 - 2 * (parameters.integer(start + 1) < 0), size};
}

// `count` outputs from `at` on take source `index`, `index + step` and so on, or else the fill.
struct Run {
  Index at, count, index, step;
  bool fill;

  Index last_index() const { return index + step * (count - 1); }
};

// The longest run that starts at `position` and goes right. Its indices are all in [0, extent).
inline Run run_from(Index position, Index extent, Mode mode, Index period) {
  if (period != 0) {
    if (position < 0) position += period;
    if (position < 0 || position >= period) position = (position % period + period) % period;
    if (position >= extent) {
      const Index left = period - position;
      return {0, left, left - (mode == Mode::symmetric), -1, false};
    }
  }
  const bool fill = mode == Mode::constant;
  if (position < 0) return {0, -position, 0, 0, fill};
  if (position >= extent) return {0, kMaxPosition, extent - 1, 0, fill};
  return {0, extent - position, position, 1, false};
}

// The runs under the first `covered` outputs of a window. The outputs after them repeat these.
class Runs {
 public:
  void find(const Window& window, Index extent, Mode mode) {
    const Index period = period_of(mode, extent);
    covered = period != 0 && window.size > 2 * period ? period : window.size;
    // Every rule is its own mirror image, so a leftward window is a rightward one, mirrored.
    const bool leftward = window.step < 0;
    const Index start = leftward ? extent - 1 - window.start : window.start;
    count_ = 0;
    for (Index at = 0; at < covered;) {
      Run run = run_from(start + at, extent, mode, period);
      run.at = at;
      run.count = std::min(run.count, covered - at);
      run.index = leftward ? extent - 1 - run.index : run.index;
      run.step *= window.step;
      runs_[count_++] = run;
      at += run.count;
    }
  }

  const Run* begin() const { return runs_; }
  const Run* end() const { return runs_ + count_; }

  // The run that reads the most of the source.
  const Run& core() const {
    const auto reach = [](const Run& run) { return run.step == 0 ? 0 : run.count; };
    return *std::max_element(begin(), end(),
                             [&](const Run& a, const Run& b) { return reach(a) < reach(b); });
  }

  Index covered;

 private:
  Run runs_[5];  // two periods hold four runs, and the window may start inside a fifth
  int count_;
};

}  // namespace augpad
