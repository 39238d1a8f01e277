// Resizes each frame of a sample, in bands of rows when there are threads to share them.
#include "passes/pass.h"
#include "pool.h"
#include "resample/resample.h"
#include "resample/scratch.h"

namespace augpad::resampling {
namespace {

constexpr const char* kFilterNames[] = {"box", "bilinear", "bicubic", "lanczos"};
constexpr const char* kRuleNames[] = {"centre", "pillow", "torch", "torch_exact"};
constexpr Index kAxisParameters = 5;

AxisScaling scaling_at(const Parameters& parameters, int first) {
  const Parameters own = parameters.from(first);
  return {own.integer(0), own.integer(1), own.integer(2), own.integer(3), own.integer(4)};
}

AxisScaling skipping(AxisScaling axis, Index outputs) {
  axis.start += axis.step * outputs;
  return axis;
}

class ResamplePass : public Pass {
 public:
  explicit ResamplePass(const PassSpec& spec)
      : axes_(spec),
        height_(static_cast<int>(spec.letters.find('H'))),
        depth_(static_cast<int>(spec.letters.find('D'))),
        source_(spec.source),
        target_(spec.target),
        sources_(spec.integers("sources", -1, kMaxRank)) {
    const std::vector<double>&shift = spec.reals("shift"), &scale = spec.reals("scale");
    require(sources_.size() == spec.letters.size() && height_ >= 0 &&
                shift.size() == scale.size() && (!shift.empty() || source_.size == target_.size),
            "a bad resampling");
    coefficients_.assign(shift.begin(), shift.end());
    coefficients_.insert(coefficients_.end(), scale.begin(), scale.end());
    for (const char* axis : {"H", "W", "D"}) {
      if (*axis != 'D' || depth_ >= 0)
        scalings_.push_back(spec.integer_parameters(axis, kAxisParameters));
    }
    is_nearest_ = spec.text("filter") == "nearest";
    // A box that is not widened holds the nearest pixel alone.
    how_.filter = is_nearest_ ? Filter::box : named<Filter>(spec.text("filter"), kFilterNames);
    how_.antialias = spec.flag("antialias") && !is_nearest_;
    how_.premultiply = spec.flag("premultiply") && !is_nearest_;
    how_.turns = named<Turns>(spec.text("turns"), {"none", "width_first", "cheaper_first"});
    rule_ = named<NearestRule>(spec.text("nearest_rule"), kRuleNames);
    require(rule_ == NearestRule::centre || (is_nearest_ && shift.empty()), "a bad resampling");
    for (Index from : sources_) {
      require(from < 0 || std::count(sources_.begin(), sources_.end(), from) == 1,
              "the pass must use each axis once");
    }
  }

  void run(const Work& work) const override {
    // The source, with the target's axes.
    Index shape[kMaxRank], strides[kMaxRank], target_shape[kMaxRank];
    for (int axis = 0; axis < work.target.rank; ++axis) {
      const Index from = sources_[axis];
      require(from >= -1 && from < work.source.rank, "a bad resampling");
      shape[axis] = from < 0 ? 1 : work.source.shape[from];
      strides[axis] = from < 0 ? source_.size : work.source.strides[from];
      target_shape[axis] = work.target.shape[axis];
    }
    const Index used = work.target.rank - std::count(sources_.begin(), sources_.end(), -1);
    require(used == work.source.rank, "the source has the wrong rank");
    Index slices = 1;
    Depth depth{};
    if (depth_ >= 0) {
      slices = std::exchange(target_shape[depth_], 1);
      depth = {scaling_at(work.parameters, scalings_[2]), strides[depth_]};
      check_scaling(depth.scaling, std::exchange(shape[depth_], 1), slices, how_.filter,
                    how_.antialias);
    }
    Resampling whole = how_;
    whole.rows = scaling_at(work.parameters, scalings_[0]);
    whole.columns = scaling_at(work.parameters, scalings_[1]);
    const Index height = target_shape[height_];
    check_scaling(whole.rows, shape[height_], height, how_.filter, how_.antialias);

    const Index parts = work.threads > 1 && slices < work.threads ? 2 * work.threads : 1;
    const Index band = parts == 1 ? height : ((height - 1) / (parts * kStripRows) + 1) * kStripRows;
    const auto write = [&](Index slice, Index top) {
      Resampling how = whole;
      how.rows = skipping(how.rows, top);
      const Depth own{skipping(depth.scaling, slice), depth.stride};
      Byte* const target = work.target.data + top * work.target.strides[height_] +
                           (depth_ < 0 ? 0 : slice * work.target.strides[depth_]);
      const Work part{{work.source.data, work.target.rank, shape, strides},
                      {target, work.target.rank, target_shape, work.target.strides},
                      work.parameters,
                      1,
                      work.workspace};
      axes_.for_each(part, [&](const Picture& src, Picture dst) {
        dst.height = std::min(band, height - top);
        write_frame(how, src, dst, depth_ < 0 ? nullptr : &own);
      });
    };
    if (slices == 1 && parts == 1) return write(0, 0);
    const Index bands = (height - 1) / band + 1;
    run_in_parallel(slices * bands, work.threads,
                    [&](Index task) { write(task / bands, task % bands * band); });
  }

  Index effort_with(const Parameters& parameters, Index target_bytes) const override {
    double read = 1;  // source pixels per output
    for (Index axis = 0; axis < (depth_ < 0 ? 2 : 3) && how_.antialias; ++axis) {
      const AxisScaling scaling = scaling_at(parameters, scalings_[axis]);
      read *=
          std::max(1.0, static_cast<double>(scaling.length) / std::max<Index>(scaling.resized, 1));
    }
    const Index bytes = target_bytes / std::max<Index>(target_.size, 1) * source_.size;
    return bytes * (8 + 3 * static_cast<Index>(std::min(read, 1e8)));
  }

 private:
  void write_frame(Resampling& how, Picture src, const Picture& dst, const Depth* depth) const {
    require(src.channels == dst.channels, "the channels do not match");
    if (!coefficients_.empty()) {
      const Index given = static_cast<Index>(coefficients_.size()) / 2;
      require(given == 1 || given == src.channels, "the coefficients do not match the channels");
      Scratch scratch;
      float* const each = scratch.take<float>(2 * src.channels);
      for (Index c = 0; c < src.channels; ++c) {
        each[c] = coefficients_[given > 1 ? c : 0];
        each[src.channels + c] = coefficients_[given + (given > 1 ? c : 0)];
      }
      how.shift = each;
      how.scale = each + src.channels;
      return resample(how, src, dst, depth);
    }
    // The vector loops beat a copy per pixel for colour images, unless most columns are skipped.
    const bool suits_vectors = src.type == Scalar::uint8 && src.channels > 1 && !depth &&
                               rule_ == NearestRule::centre &&
                               how.columns.length / 2 < how.columns.resized;
    if (!is_nearest_ || suits_vectors) return resample(how, src, dst, depth);
    if (depth) src.data += nearest_index(depth->scaling, 0) * depth->stride;
    take_nearest(how.rows, how.columns, rule_, source_.size, src, dst);
  }

  PictureAxes axes_;
  int height_, depth_;
  Element source_, target_;
  std::vector<float> coefficients_;  // the shifts, and then the scales
  std::vector<Index> sources_;       // for each of the target's axes; -1 for a new one
  std::vector<int> scalings_;        // where the parameters of H, W and any D start
  Resampling how_{};
  NearestRule rule_;
  bool is_nearest_;
};

[[maybe_unused]] const bool resample_is_registered = register_pass<ResamplePass>("resample");

}  // namespace
}  // namespace augpad::resampling
