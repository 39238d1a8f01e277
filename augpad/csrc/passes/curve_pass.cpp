// Puts each value of a sample through a formula. It mirrors ops/_curve.py.
#include <cstring>
#include <limits>

#include "loops/cast_loops.h"
#include "loops/curve_loops.h"
#include "passes/pass.h"

namespace augpad {
namespace {

constexpr const char* kStepNames[] = {"add",     "subtract", "multiply", "divide",
                                      "minimum", "maximum",  "less",     "equal",
                                      "where",   "real",     "sqrt",     "power"};
constexpr Index kBlock = 256;  // values that go through a step together: a table for bytes
// The first registers. The numbers follow them, and then the result of each step.
enum { kValue, kLeast, kGreatest, kFirstNumber };

// Evenly spaced elements of the source, and their places in the target.
struct Stretch {
  const Byte* from;
  Byte* to;
  Index from_stride, to_stride, count;
};

class CurvePass : public Pass {
 public:
  explicit CurvePass(const PassSpec& spec)
      : axes_(spec),
        type_(spec.source.type),
        curves_(spec.integer("curves", 1, 1 << 20)),
        numbers_(spec.integer("numbers", 0, 1 << 10)),
        first_number_(spec.real_parameters("numbers", curves_ * numbers_)),
        needs_range_(spec.flag("needs_range")),
        operands_(spec.integers("operands", 0, 1 << 20)) {
    for (const std::string& name : spec.texts("steps"))
      steps_.push_back(named<int>(name, kStepNames));
    require(type_ == spec.target.type && type_ != Scalar::other && !steps_.empty() &&
                operands_.size() == 3 * steps_.size(),
            "a bad curve");
    for (std::size_t i = 0; i < operands_.size(); ++i)
      require(operands_[i] < kFirstNumber + numbers_ + static_cast<Index>(i / 3), "a bad operand");
  }

  void run(const Work& work) const override {
    for (Index curve = 0; curve < curves_; ++curve) {
      fits_float32(type_) ? run_as<float>(work, curve, Arithmetic::float32, loops_.floats)
                          : run_as<double>(work, curve, Arithmetic::float64, loops_.doubles);
    }
  }

 private:
  // Calls `body(stretch)` on all the elements that take this curve: one channel's, or all.
  template <class Body>
  void for_each_stretch(const Work& work, Index curve, Body body) const {
    axes_.for_each(work, [&](Picture from, Picture to) {
      require(from.height == to.height && from.width == to.width && from.channels == to.channels &&
                  (curves_ == 1 || curves_ == to.channels),
              "a curve keeps the shape");
      const auto in_both = [&](auto holds) { return holds(from) && holds(to); };
      if (curves_ == 1 &&
          in_both([](auto& p) { return p.pixel_stride == p.channels * p.channel_stride; })) {
        for (Picture* p : {&from, &to})
          p->width *= std::exchange(p->channels, 1), p->pixel_stride = p->channel_stride;
      }
      if (in_both([](auto& p) { return p.row_stride == p.width * p.pixel_stride; })) {
        to.width *= std::exchange(to.height, 1);
      }
      for (Index c = curve; c < (curves_ == 1 ? to.channels : curve + 1); ++c) {
        for (Index y = 0; y < to.height; ++y) {
          body(Stretch{from.data + y * from.row_stride + c * from.channel_stride,
                       to.data + y * to.row_stride + c * to.channel_stride, from.pixel_stride,
                       to.pixel_stride, to.width});
        }
      }
    });
  }

  template <class Real>
  void run_as(const Work& work, Index curve, Arithmetic arithmetic,
              const CurveLoop<Real>* loops) const {
    const Index size = size_of(type_), first_result = kFirstNumber + numbers_;
    const Index count = first_result + static_cast<Index>(steps_.size());
    Real* const registers =
        reinterpret_cast<Real*>(work.workspace.scratch.reserve(count * kBlock * sizeof(Real)));
    const auto at = [registers](Index number) { return registers + number * kBlock; };
    const Widen widen = pick_cast_loops().widener(type_, arithmetic);
    const Narrow narrow = pick_cast_loops().narrower(arithmetic, type_);
    const auto in_blocks = [&](auto body) {
      for_each_stretch(work, curve, [&](const Stretch& s) {
        for (Index done = 0; done < s.count; done += kBlock) {
          const Index length = std::min(kBlock, s.count - done);
          widen(reinterpret_cast<Byte*>(at(kValue)), s.from + done * s.from_stride, s.from_stride,
                length);
          body(s.to + done * s.to_stride, s.to_stride, length);
        }
      });
    };
    const auto evaluate = [&](Byte* to, Index length) {
      for (std::size_t i = 0; i < steps_.size(); ++i) {
        const Index* const operands = &operands_[3 * i];
        loops[steps_[i]](at(first_result + i), at(operands[0]), at(operands[1]), at(operands[2]),
                         length);
      }
      narrow(to, reinterpret_cast<Byte*>(at(count - 1)), length);
    };

    Real *const least = at(kLeast), *const greatest = at(kGreatest);
    std::fill_n(least, kBlock, std::numeric_limits<Real>::infinity());
    std::fill_n(greatest, kBlock, -std::numeric_limits<Real>::infinity());
    if (needs_range_) {
      in_blocks([&](Byte*, Index, Index length) {
        for (Index i = 0; i < length; ++i) {
          const Real value = registers[i];
          const bool is_finite = value - value == 0;
          least[i] = is_finite & (value < least[i]) ? value : least[i];
          greatest[i] = is_finite & (value > greatest[i]) ? value : greatest[i];
        }
      });
      std::fill_n(least, kBlock, Real{*std::min_element(least, least + kBlock)});
      std::fill_n(greatest, kBlock, Real{*std::max_element(greatest, greatest + kBlock)});
    }
    for (Index i = 0; i < numbers_; ++i) {
      const double number = work.parameters.real(first_number_ + curve * numbers_ + i);
      std::fill_n(at(kFirstNumber + i), kBlock, static_cast<Real>(number));
    }

    alignas(8) Byte results[kBlock * sizeof(double)];
    if (type_ == Scalar::uint8) {
      for (Index level = 0; level < kBlock; ++level) at(kValue)[level] = static_cast<Real>(level);
      evaluate(results, kBlock);
      return for_each_stretch(work, curve, [&](const Stretch& s) { look_up(s, results); });
    }
    in_blocks([&](Byte* to, Index stride, Index length) {
      evaluate(stride == size ? to : results, length);
      for (Index i = 0; stride != size && i < length; ++i)
        std::memcpy(to + i * stride, results + i * size, size);
    });
  }

  static void look_up(const Stretch stretch, const Byte* __restrict table) {
    const auto [from, to, from_stride, to_stride, count] = stretch;
    Index i = 0;
    for (; from_stride == 1 && to_stride == 1 && i + 8 <= count; i += 8) {  // one store for eight
      Byte eight[8];
      for (int k = 0; k < 8; ++k) eight[k] = table[from[i + k]];
      std::memcpy(to + i, eight, 8);
    }
    for (; i < count; ++i) to[i * to_stride] = table[from[i * from_stride]];
  }

  const PictureAxes axes_;
  const Scalar type_;
  const Index curves_, numbers_;  // one curve or one for each channel, with so many numbers each
  const int first_number_;
  const bool needs_range_;
  const std::vector<Index> operands_;  // three registers for each step
  std::vector<int> steps_;
  const CurveLoops& loops_ = pick_curve_loops();
};

[[maybe_unused]] const bool registered = register_pass<CurvePass>("curve");

}  // namespace
}  // namespace augpad
