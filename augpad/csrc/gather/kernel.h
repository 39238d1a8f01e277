// A gather, ready to run on any source of one shape and strides.
#pragma once

#include "gather/converter.h"
#include "gather/gather.h"
#include "gather/small_gather.h"

namespace augpad {

// One call's memory, which the pass has checked against the kernel.
struct Samples {
  Byte* out;
  const Byte* source;
  Index count;
  Index stride;
  const Index* indices;   // which source sample each output takes, or null for its own
  Parameters parameters;  // the first sample's
  bool uses_tables;

  const Byte* source_of(Index sample) const {
    return source + (indices ? indices[sample] : sample) * stride;
  }
};

class Kernel {
 public:
  // The recipe must outlive it, and no axis may be empty. Throws if a fill does not fit the axes.
  Kernel(const Recipe& recipe, const Axes& axes);
  ~Kernel() { delete small_.load(); }

  bool is_for(const Axes& axes) const {
    return std::equal(axes.begin(), axes.end(), axes_.begin(), axes_.end());
  }
  void run(const Samples& samples, int threads) const;

 private:
  // What was written, if that is contiguous.
  struct Stretch {
    Byte* start;
    Index bytes;
  };

  const Axes& check(const Axes& axes);
  const SmallGather* small_gather() const;
  Footprint look_ahead(const Samples& samples, Index sample) const;
  void run_small(const SmallGather& small, const Samples& samples, Index begin, Index end) const;
  void run_pieces(const Samples& samples, const Split& split, Index begin, Index end) const;
  Stretch paste(std::size_t axis, Index block, Byte* dst, const Byte* fill,
                const Parameters& parameters) const;

  const Recipe& recipe_;
  Axes axes_;
  Index sample_bytes_;  // of the output
  Gather gather_;
  Split split_;  // for one thread
  std::optional<Converter> converter_;
  mutable std::atomic<std::unique_ptr<const SmallGather>*> small_{nullptr};  // made on first use
};

}  // namespace augpad
