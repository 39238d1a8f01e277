// A checked plan, ready to run on any source of one shape and strides.
#pragma once

#include "gather/gather.h"

namespace augpad {

// One call's memory. The binding has checked it against the kernel.
struct Batch {
  Byte* out;
  const Byte* source;
  Index samples;
  Index sample_stride;
  const Index* indices;  // which source sample each output takes, or null for its own
  const Index* choices;  // a row per sample
  Index choices_stride;
};

class Kernel {
 public:
  // Throws std::invalid_argument unless the plan stays inside the source.
  Kernel(Plan plan, Source source);

  const Plan& plan() const { return plan_; }
  const Source& source() const { return source_; }
  Index slots() const { return slots_; }
  Index out_itemsize() const { return out_itemsize_; }
  Index out_sample_bytes() const { return sample_elements_ * out_itemsize_; }

  void run(const Batch& batch, int threads) const;

 private:
  void check_axes();
  void check_moves(const std::vector<Move>& moves);
  void check_fill(const Fill& fill, Index itemsize, bool is_border) const;
  void prepare_conversion();
  void prepare_hole();

  void run_pieces(const Batch& batch, const Split& split, Index begin, Index end) const;
  void convert(Byte* dst, const Byte* src, Index first, Index count, Footprint& ahead) const;
  void erase(std::size_t axis, Index block, Byte* dst, const Byte* fill,
             const Index* choices) const;

  Plan plan_;
  Source source_;
  Index slots_ = 0, sample_elements_ = 1, out_itemsize_;
  std::optional<Gather> gather_;  // none if a sample is empty

  Convert convert_ = nullptr;
  Index channel_run_ = 0;  // consecutive elements that share coefficients; 0 if each has its own
  std::vector<float> shift_, scale_;
  std::vector<Index> hole_fill_strides_;
};

}  // namespace augpad
