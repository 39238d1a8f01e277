// Says of each box whether its part in the image is large enough. It mirrors ops/_select.py.
#include "passes/tables.h"

namespace augpad {
namespace {

class SelectPass : public Pass {
 public:
  explicit SelectPass(const PassSpec& spec)
      : type_(spec.source.type),
        format_(named<Format>(spec.text("role"), kFormatNames)),
        least_side_(spec.real("least_side")),
        least_area_(spec.real("least_area")),
        size_(spec.integer_parameters("size", 2)),
        slack_(spec.real_parameters("slack")) {
    require(
        is_table_type(type_) && format_ < Format::keypoints && spec.target.type == Scalar::boolean,
        "a bad selection");
  }

  void run(const Work& work) const override {
    Arena arena;
    const Rows<double> rows = read_boxes(work, type_, arena);
    const Parameters size = work.parameters.from(size_);
    to_edges(rows, format_, size);
    Byte* stays = work.target.data;
    rows.each([&](const double* box) {
      const auto side = [&](int axis) {
        const double length = static_cast<double>(size.integer(axis));
        return clipped(box[axis + 2], length) - clipped(box[axis], length) +
               work.parameters.real(slack_);
      };
      *stays++ =
          side(0) >= least_side_ && side(1) >= least_side_ && side(0) * side(1) >= least_area_;
    });
  }

  bool needs_own_order() const override { return true; }

 private:
  Scalar type_;
  Format format_;
  double least_side_, least_area_;
  int size_, slack_;  // where their parameters start
};

[[maybe_unused]] const bool select_is_registered = register_pass<SelectPass>("select");

}  // namespace
}  // namespace augpad
