// Makes choices from a sample's boxes. It mirrors ops/_box_searches.py.
#include <cmath>

#include "passes/keyed_noise.h"
#include "passes/tables.h"

namespace augpad {
namespace {

// Both searches give four integers, which are 0 for a sample that does not search.
class BoxSearchPass : public Pass {
 public:
  explicit BoxSearchPass(const PassSpec& spec)
      : type_(spec.source.type),
        format_(named<Format>(spec.text("role"), kFormatNames)),
        size_(spec.integer_parameters("size", 2)),
        searches_(spec.integer_parameters("searches")) {
    require(
        is_table_type(type_) && format_ < Format::keypoints && spec.target.type == Scalar::int64,
        "a bad search");
  }

  void run(const Work& work) const override {
    require(count_elements(work.target) == 4, "a bad search");
    Index* const found = reinterpret_cast<Index*>(work.target.data);
    std::fill_n(found, 4, 0);
    if (!work.parameters.integer(searches_)) return;
    Arena arena;
    const Rows<double> boxes = read_rows(work.source, type_, arena);
    to_edges(boxes, format_, work.parameters.from(size_));
    search(boxes, work.parameters, found);
  }

  bool needs_own_order() const override { return true; }

 protected:
  virtual void search(const Rows<double>& boxes, const Parameters& parameters,
                      Index* found) const = 0;

  const Scalar type_;
  const Format format_;
  const int size_, searches_;  // where these parameters are
};

class FirstBoxPass : public BoxSearchPass {
 public:
  explicit FirstBoxPass(const PassSpec& spec)
      : BoxSearchPass(spec), unit_(spec.real("unit")), complaint_(spec.text("complaint")) {}

 private:
  void search(const Rows<double>& boxes, const Parameters&, Index* found) const override {
    require(boxes.first < boxes.end, complaint_.c_str());
    for (int i = 0; i < 4; ++i) {
      require(std::abs(boxes.first[i] * unit_) < 0x1p53, complaint_.c_str());
      found[i] = std::llrint(boxes.first[i] * unit_);
    }
    const Index width = found[2] - found[0], height = found[3] - found[1];
    require(width >= 0 && height >= 0 && width + height > 0, complaint_.c_str());
  }

  const double unit_;
  const std::string complaint_;
};

class OverlapPass : public BoxSearchPass {
 public:
  explicit OverlapPass(const PassSpec& spec)
      : BoxSearchPass(spec),
        key_(spec.integer_parameters("key", 2)),
        limits_(spec.real_parameters("limits", 4)),
        overlaps_(spec.reals("overlaps")),
        rounds_(spec.integer("rounds", 0, 1 << 10)),
        trials_(spec.integer("trials", 0, 1 << 20)) {
    require(!overlaps_.empty(), "a bad search");
  }

 private:
  void search(const Rows<double>& boxes, const Parameters& parameters,
              Index* found) const override {
    const auto fractions = [&](Index round, Index number) {
      Bits32 a = static_cast<Bits32>(number), b = static_cast<Bits32>(round);
      threefry(key_at(parameters, key_), a, b);
      return std::pair{a * 0x1p-32, b * 0x1p-32};
    };
    const auto width = static_cast<double>(parameters.integer(size_)),
               height = static_cast<double>(parameters.integer(size_ + 1));
    const Parameters limits = parameters.from(limits_);
    const double least = limits.real(0), spread = limits.real(1) - least;
    require(least >= 0 && spread >= 0 && limits.real(1) <= 1, "the scales are out of range");
    for (Index round = 0; round < rounds_; ++round) {
      const double overlap =
          overlaps_[static_cast<Index>(fractions(round, 0).first * overlaps_.size())];
      if (overlap >= 1) return;
      for (Index trial = 0; trial < trials_; ++trial) {
        const auto [across, down] = fractions(round, 2 * trial + 1);
        const double w = std::floor(width * (least + spread * across)),
                     h = std::floor(height * (least + spread * down));
        if (!(w > 0 && h > 0 && w / h >= limits.real(2) && w / h <= limits.real(3))) continue;
        const auto [x, y] = fractions(round, 2 * trial + 2);
        const double left = std::floor((width - w) * x), top = std::floor((height - h) * y);
        const double window[] = {left, top, left + w, top + h};
        bool suits = false;
        boxes.each([&](const double* box) {
          suits |= has_centre_in(box, window) && iou(box, window) >= overlap;
        });
        if (suits)
          return void(std::transform(window, window + 4, found,
                                     [](double edge) { return static_cast<Index>(edge); }));
      }
    }
  }

  static double iou(const double* a, const double* b) {
    const auto side = [&](int axis) {
      return std::min(a[axis + 2], b[axis + 2]) - std::max(a[axis], b[axis]);
    };
    const auto area = [](const double* box) { return (box[2] - box[0]) * (box[3] - box[1]); };
    const double shared = side(0) * side(1);
    return shared / (area(a) + area(b) - shared);
  }

  const int key_, limits_;  // the least and greatest scale, and then aspect ratio
  const std::vector<double> overlaps_;
  const Index rounds_, trials_;
};

[[maybe_unused]] const bool box_search_is_registered =
    register_pass<FirstBoxPass>("first box") && register_pass<OverlapPass>("overlap");

}  // namespace
}  // namespace augpad
