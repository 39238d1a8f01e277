// Puts each value of a sample through a formula. It mirrors ops/_curve.py.
#include <cmath>
#include <cstring>
#include <limits>

#include "loops/cast_loops.h"
#include "loops/curve_loops.h"
#include "passes/keyed_noise.h"
#include "passes/stretches.h"

namespace augpad {
namespace {

constexpr const char* kStepNames[] = {"add",     "subtract", "multiply", "divide",
                                      "minimum", "maximum",  "less",     "equal",
                                      "where",   "real",     "sqrt",     "power"};

// One sample, or one channel of it.
struct Part {
  View source, target;
  const Byte* window;  // where the target starts in the source
  Index first_place;   // the noise's number for the target's first element
  const Index* place_strides;
};

class CurvePass : public Pass {
 public:
  explicit CurvePass(const PassSpec& spec)
      : axes_(spec),
        from_(spec.source.type),
        to_(spec.target.type),
        rank_(static_cast<int>(spec.letters.size())),
        channel_axis_(spec.flag("per_channel") ? static_cast<int>(spec.letters.find('C')) : -1),
        curves_(spec.integer("curves", 1, 1 << 20)),
        numbers_(spec.integer("numbers_each", 0, 1 << 10)),
        first_number_(spec.real_parameters("numbers", curves_ * numbers_)),
        starts_(spec.integer_parameters("starts", rank_)),
        operands_(spec.integers("operands", 0, 1 << 20)) {
    for (const std::string& name : spec.texts("steps"))
      steps_.push_back(named<int>(name, kStepNames));
    require(from_ != Scalar::other && to_ != Scalar::other && !steps_.empty() &&
                operands_.size() == 3 * steps_.size(),
            "a bad curve");
    for (std::size_t i = 0; i < operands_.size(); ++i)
      require(operands_[i] < kFirstNumber + numbers_ + static_cast<Index>(i / 3), "a bad operand");
    const auto uses = [&](int number) {
      return std::count(operands_.begin(), operands_.end(), number) > 0;
    };
    needs_range_ = uses(kLeast) || uses(kGreatest);
    needs_moments_ = uses(kMean) || uses(kDeviation);
    if (!uses(kNoise)) return;
    quantiles_ = quantiles_in(spec.text("quantiles"));
    key_ = spec.integer_parameters("key", 2);
    places_ = spec.integer_parameters("places", 1 + rank_);
  }

  // It is given planes, so that a channel's elements, and their noise, lie in long stretches.
  bool needs_own_order() const override { return channel_axis_ >= 0 || has_noise(); }

  void run(const Work& work) const override {
    require(work.source.rank == rank_, "a curve keeps the rank");
    const ArrangedSource arranged(axes_, work);
    Index source_shape[kMaxRank], target_shape[kMaxRank], place_strides[kMaxRank] = {};
    Part part{arranged.view, work.target, arranged.view.data, 0, place_strides};
    Index last_place = part.first_place = has_noise() ? work.parameters.integer(places_) : 0;
    for (int axis = 0; axis < rank_; ++axis) {
      const Index start = work.parameters.integer(starts_ + axis);
      source_shape[axis] = work.source.shape[axis], target_shape[axis] = work.target.shape[axis];
      require(start >= 0 && start <= source_shape[axis] - target_shape[axis], "a bad window");
      part.window += start * part.source.strides[axis];
      if (has_noise()) place_strides[axis] = work.parameters.integer(places_ + 1 + axis);
      last_place += checked_product(place_strides[axis], target_shape[axis]);
      require(part.first_place >= 0 && last_place <= 4 * kMaxPosition, "bad places of noise");
    }
    part.source.shape = source_shape, part.target.shape = target_shape;

    const int c = channel_axis_;
    const Index channels = c < 0 ? 1 : std::exchange(target_shape[c], 1);
    require((curves_ == 1 || curves_ == channels) &&
                (c < 0 || std::exchange(source_shape[c], 1) == channels),
            "the channels do not match");
    for (Index channel = 0;;) {
      const Index curve = curves_ == 1 ? 0 : channel;
      fits_float32(from_) && fits_float32(to_)
          ? run_as(work, part, curve, Arithmetic::float32, loops_.floats)
          : run_as(work, part, curve, Arithmetic::float64, loops_.doubles);
      if (++channel == channels) return;
      part.source.data += part.source.strides[c], part.window += part.source.strides[c];
      part.target.data += part.target.strides[c], part.first_place += place_strides[c];
    }
  }

 private:
  bool has_noise() const { return !quantiles_.empty(); }

  template <class Real>
  void run_as(const Work& work, const Part& part, Index curve, Arithmetic arithmetic,
              const RealCurveLoops<Real>& loops) const {
    const Index first_result = kFirstNumber + numbers_;
    const Index count = first_result + static_cast<Index>(steps_.size());
    Real* const registers =
        reinterpret_cast<Real*>(work.workspace.scratch.reserve(count * kCurveBlock * sizeof(Real)));
    const auto at = [registers](Index number) { return registers + number * kCurveBlock; };
    const Widen widen = pick_cast_loops().widener(from_, arithmetic);
    const Narrow narrow = pick_cast_loops().narrower(arithmetic, to_);
    // Values that are `Real`s in a row are read where they lie, and written so too.
    const Scalar real_type = sizeof(Real) == 4 ? Scalar::float32 : Scalar::float64;
    const auto read = [&](const Byte* from, Index step, Index length) -> const Real* {
      if (from_ == real_type && step == sizeof(Real) &&
          reinterpret_cast<std::uintptr_t>(from) % sizeof(Real) == 0)
        return reinterpret_cast<const Real*>(from);
      widen(reinterpret_cast<Byte*>(registers), from, step, length);
      return registers;
    };
    const auto evaluate = [&](Byte* to, const Real* values, Index length) {
      Real* const last = to_ == real_type ? reinterpret_cast<Real*>(to) : at(count - 1);
      for (std::size_t i = 0; i < steps_.size(); ++i) {
        const auto operand = [&](int n) {
          return operands_[3 * i + n] == kValue ? values : at(operands_[3 * i + n]);
        };
        loops.steps[steps_[i]](i + 1 < steps_.size() ? at(first_result + i) : last, operand(0),
                               operand(1), operand(2), length);
      }
      if (to_ != real_type) narrow(to, reinterpret_cast<Byte*>(last), length);
    };

    if (needs_range_ || needs_moments_) take_statistics(part.source, read, loops, registers);
    for (Index i = 0; i < numbers_; ++i) {
      const double number = work.parameters.real(first_number_ + curve * numbers_ + i);
      std::fill_n(at(kFirstNumber + i), kCurveBlock, static_cast<Real>(number));
    }
    alignas(64) Byte results[kCurveBlock * sizeof(double)];
    const bool has_table = from_ == Scalar::uint8 && to_ == Scalar::uint8 && !has_noise();
    if (has_table) {
      for (Index level = 0; level < kCurveBlock; ++level)
        registers[level] = static_cast<Real>(level);
      evaluate(results, registers, kCurveBlock);
    }

    const Index size = size_of(to_);
    const auto make = [&](const auto& offsets, const auto& steps, Index length) {
      Byte* const to = part.target.data + offsets[0];
      const Byte* const from = part.window + offsets[1];
      if (has_table) return look_up(to, steps[0], from, steps[1], length, results);
      for (Index done = 0; done < length; done += kCurveBlock) {
        const Index some = std::min(kCurveBlock, length - done);
        if (has_noise())
          make_noise(at(kNoise), work, part.first_place + offsets[2] + done * steps[2], steps[2],
                     some);
        evaluate(steps[0] == size ? to + done * size : results,
                 read(from + done * steps[1], steps[1], some), some);
        for (Index i = 0; steps[0] != size && i < some; ++i)
          std::memcpy(to + (done + i) * steps[0], results + i * size, size);
      }
    };
    for_each_stretch<3>(rank_, part.target.shape,
                        {part.target.strides, part.source.strides, part.place_strides}, make);
  }

  // Of the finite values. Each fills its register.
  template <class Real, class Read>
  void take_statistics(const View& source, Read read, const RealCurveLoops<Real>& loops,
                       Real* registers) const {
    const auto at = [registers](Index number) { return registers + number * kCurveBlock; };
    const auto set = [&](Index number, Real value) { std::fill_n(at(number), kCurveBlock, value); };
    set(kLeast, std::numeric_limits<Real>::infinity());
    set(kGreatest, -std::numeric_limits<Real>::infinity());
    // They count from the first finite value, so that a large mean does not hide a small deviation.
    Moments moments{NAN, {}, {}, {}};
    const auto add = [&](const auto& offsets, const auto& steps, Index length) {
      for (Index done = 0; done < length; done += kCurveBlock) {
        const Index some = std::min(kCurveBlock, length - done);
        const Real* const values = read(source.data + offsets[0] + done * steps[0], steps[0], some);
        if (needs_range_) loops.widen_range(at(kLeast), at(kGreatest), values, some);
        if (!needs_moments_) continue;
        for (Index i = 0; i < some && !std::isfinite(moments.origin); ++i)
          moments.origin = values[i];
        loops.add_moments(moments, values, some);
      }
    };
    for_each_stretch<1>(source.rank, source.shape, {source.strides}, add);
    set(kLeast, *std::min_element(at(kLeast), at(kLeast + 1)));
    set(kGreatest, *std::max_element(at(kGreatest), at(kGreatest + 1)));
    double count = 0, sum = 0, squares = 0;
    for (Index i = 0; i < kCurveBlock; ++i)
      count += moments.counts[i], sum += moments.sums[i], squares += moments.squares[i];
    const double mean = sum / count, variance = squares / count - mean * mean;
    set(kMean, static_cast<Real>(count > 0 ? moments.origin + mean : 0));
    set(kDeviation, static_cast<Real>(variance > 0 ? std::sqrt(variance) : 0));
  }

  template <class Real>
  void make_noise(Real* to, const Work& work, Index place, Index step, Index count) const {
    float singles[kCurveBlock], *picked = singles;
    if constexpr (std::is_same_v<Real, float>) picked = to;
    const Index together = step == 1 ? count : 1;
    for (Index i = 0; i < count; i += together) {
      pick_noise_loops().pick(picked + i, key_at(work.parameters, key_), place + i * step, together,
                              quantiles_.data());
    }
    if (picked == singles) std::copy_n(singles, count, to);
  }

  void look_up(Byte* to, Index to_step, const Byte* from, Index from_step, Index count,
               const Byte* table) const {
    if (to_step == 1 && from_step == 1) return loops_.look_up(to, from, count, table);
    for (Index i = 0; i < count; ++i) to[i * to_step] = table[from[i * from_step]];
  }

  const PictureAxes axes_;
  const Scalar from_, to_;
  const int rank_, channel_axis_;    // -1 if all channels share their curve and their statistics
  const Index curves_, numbers_;     // one curve or one for each channel, with so many numbers each
  const int first_number_, starts_;  // where these parameters are
  const std::vector<Index> operands_;  // three registers for each step
  std::vector<int> steps_;
  bool needs_range_, needs_moments_;
  std::vector<float> quantiles_;
  int key_ = 0, places_ = 0;
  const CurveLoops& loops_ = pick_curve_loops();
};

[[maybe_unused]] const bool curve_is_registered = register_pass<CurvePass>("curve");

}  // namespace
}  // namespace augpad
