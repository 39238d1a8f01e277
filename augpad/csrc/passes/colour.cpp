// The passes of ops/_colour.py and ops/_filter.py.
#include "loops/colour_loops.h"
#include "passes/pass.h"

namespace augpad {
namespace {

constexpr double kMaxFactor = 1e6;  // so that a product with a pixel fits an int32

void check_spec(const PassSpec& spec) {
  require(spec.source.type == spec.target.type && has_white(spec.source.type),
          "colours must be uint8, uint16 or floats");
}

bool is_within(double value, double low, double high) { return value >= low && value <= high; }

class ColourPass : public Pass {
 public:
  explicit ColourPass(PassSpec spec) : axes_(spec) {
    check_spec(spec);
    for (const std::string& name : spec.texts("adjustments"))
      adjustments_.push_back(named<Adjustment>(name, kAdjustmentNames));
    chosen_ = spec.integer_parameters("chosen");
    amount_ = spec.real_parameters("amount");
    drops_channels_ = spec.flag("drops_channels");
    if (!drops_channels_) return;
    require(spec.letters == "HW", "only a single picture can drop its channels");
    spec.letters = "HWC";
    axes_ = PictureAxes(spec);
  }

  void run(const Work& work) const override {
    if (!drops_channels_) return adjust(work);
    const View& grey = work.target;
    const Index shape[] = {grey.shape[0], grey.shape[1], 1};
    const Index strides[] = {grey.strides[0], grey.strides[1], grey.strides[1]};
    Work with_channel = work;
    with_channel.target = {grey.data, 3, shape, strides};
    adjust(with_channel);
  }

 private:
  void adjust(const Work& work) const {
    const Index number = work.parameters.integer(chosen_);
    const double amount = work.parameters.real(amount_);
    require(number >= 0 && number < static_cast<Index>(adjustments_.size()),
            "there is no such adjustment");
    const Adjustment adjustment = adjustments_[number];
    require(adjustment == Adjustment::posterize ? is_within(amount, 0, 8)
                                                : is_within(amount, -kMaxFactor, kMaxFactor),
            "the amount is out of range");
    axes_.for_each(work, [&](const Picture& source, const Picture& target) {
      Picture sized = source;
      if (adjustment == Adjustment::grey) sized.channels = target.channels;
      require_same_shape(sized, target);
      require((source.channels == 1 || source.channels == 3) &&
                  (target.channels == 1 || target.channels == 3),
              "colours must be RGB or grey");
      loops_.adjust(target, source, adjustment, amount);
    });
  }

  PictureAxes axes_;
  std::vector<Adjustment> adjustments_;
  int chosen_, amount_;
  bool drops_channels_;
  const ColourLoops& loops_ = pick_colour_loops();
};

class SharpenPass : public Pass {
 public:
  explicit SharpenPass(const PassSpec& spec)
      : axes_(spec), factor_(spec.real_parameters("factor")) {
    check_spec(spec);
  }

  void run(const Work& work) const override {
    const double factor = work.parameters.real(factor_);
    require(is_within(factor, 0, kMaxFactor), "the factor is out of range");
    axes_.for_each(work, [&](const Picture& source, const Picture& target) {
      require_same_shape(source, target);
      pick_filter_loops().sharpen(target, source, factor);
    });
  }

  Index effort(Index target_bytes) const override { return 16 * target_bytes; }

 private:
  const PictureAxes axes_;
  const int factor_;
};

class BlurPass : public Pass {
 public:
  explicit BlurPass(const PassSpec& spec)
      : axes_(spec, spec.text("row_axis")[0]), decay_(spec.real_parameters("decay")) {
    check_spec(spec);
    bell_ = {spec.integer("row_radius", 0, 1 << 20), spec.integer("column_radius", 0, 1 << 20), 0,
             spec.real("least_weight")};
  }

  void run(const Work& work) const override {
    Bell bell = bell_;
    bell.decay = work.parameters.real(decay_);
    require(is_within(bell.decay, 0, 1), "the decay is out of range");
    axes_.for_each(work, [&](const Picture& source, const Picture& target) {
      require_same_shape(source, target);
      pick_filter_loops().blur(target, source, bell);
    });
  }

  Index effort(Index target_bytes) const override { return 16 * target_bytes; }

 private:
  const PictureAxes axes_;
  const int decay_;
  Bell bell_;
};

[[maybe_unused]] const bool colour_is_registered = register_pass<ColourPass>("colour") &&
                                                   register_pass<SharpenPass>("sharpen") &&
                                                   register_pass<BlurPass>("blur");

}  // namespace
}  // namespace augpad
