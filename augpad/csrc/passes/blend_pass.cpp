// Sums several chains of passes that start from one image. It mirrors ops/_chains.py.
//
// A route is a line, so this pass stands before each chain and after the last. Each adds its source
// to the sum. The first keeps its source, which all but the last then hand on to the next chain.
#include <cstring>

#include "loops/cast_loops.h"
#include "loops/mix_loops.h"
#include "passes/pass.h"

namespace augpad {
namespace {

class BlendPass : public Pass {
 public:
  explicit BlendPass(const PassSpec& spec)
      : axes_(spec),
        type_(spec.target.type),
        is_first_(spec.flag("is_first")),
        is_last_(spec.flag("is_last")),
        weight_(spec.real_parameters("weight")) {
    require(type_ == spec.source.type && type_ != Scalar::other, "a bad blend");
  }

  bool needs_own_order() const override { return true; }

  void run(const Work& work) const override {
    fits_float32(type_) ? run_as<float>(work, Arithmetic::float32)
                        : run_as<double>(work, Arithmetic::float64);
  }

 private:
  template <class Real>
  void run_as(const Work& work, Arithmetic arithmetic) const {
    const View& target = work.target;
    const Index count = count_elements(target), size = size_of(type_);
    require(work.held && (is_first_ || work.held->bytes == count * size), "a blend has not begun");
    const Index sum_bytes = checked_product(work.held->bytes = count * size, sizeof(Real));
    Byte* const memory = work.held->memory.reserve(sum_bytes + count * size);
    Real* const sums = reinterpret_cast<Real*>(memory);
    Byte* const original = memory + sum_bytes;

    const bool is_dense = is_laid_out_alike(work.source, target);
    if (!is_dense) axes_.copy(target, work.source);
    const Byte* const source = is_dense ? work.source.data : target.data;
    if (is_first_) std::memcpy(original, source, count * size);
    add(sums, source, count, static_cast<Real>(work.parameters.real(weight_)), arithmetic);
    if (is_last_) return pick_cast_loops().narrower(arithmetic, type_)(target.data, memory, count);
    std::memcpy(target.data, original, count * size);
  }

  template <class Real>
  void add(Real* sums, const Byte* source, Index count, Real weight, Arithmetic arithmetic) const {
    if constexpr (std::is_same_v<Real, float>) {
      if (type_ == Scalar::uint8)
        return pick_mix_loops().add_bytes(sums, source, count, weight, is_first_);
    }
    constexpr Index kBlock = 1024;
    if (is_first_) std::fill_n(sums, count, Real{0});
    const Widen widen = pick_cast_loops().widener(type_, arithmetic);
    for (Index done = 0, size = size_of(type_); done < count; done += kBlock) {
      const Index some = std::min(kBlock, count - done);
      Real values[kBlock];
      widen(reinterpret_cast<Byte*>(values), source + done * size, size, some);
      for (Index i = 0; i < some; ++i) sums[done + i] += values[i] * weight;
    }
  }

  const PictureAxes axes_;
  const Scalar type_;
  const bool is_first_, is_last_;
  const int weight_;
};

[[maybe_unused]] const bool blend_is_registered = register_pass<BlendPass>("blend");

}  // namespace
}  // namespace augpad
