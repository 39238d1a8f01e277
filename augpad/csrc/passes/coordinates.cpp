// Moves boxes and points, with the arithmetic of ops/_coordinates.py.
#include "passes/moves.h"

namespace augpad {
namespace {

class CoordinatePass : public Pass {
 public:
  explicit CoordinatePass(const PassSpec& spec)
      : from_(spec.source.type),
        to_(spec.target.type),
        format_(named<Format>(spec.text("role"), kFormatNames)),
        final_format_(named<Format>(spec.text("final role"), kFormatNames)),
        in_reals_(spec.flag("in_reals")),
        measures_(spec.flag("measures")),
        rounding_(spec.real("rounding")),
        before_(spec.integer_parameters("before", 2)),
        after_(spec.integer_parameters("after", 2)),
        moves_(spec, format_, in_reals_) {
    const bool is_integer = from_ == Scalar::int32 || from_ == Scalar::int64;
    const bool is_to_real = to_ == Scalar::float32 || to_ == Scalar::float64;
    require(
        std::is_sorted(spec.order.begin(), spec.order.end()) &&
            (final_format_ == format_ || std::max(format_, final_format_) < Format::keypoints) &&
            (is_integer || from_ == Scalar::float32 || from_ == Scalar::float64) &&
            (measures_                 ? to_ == Scalar::float64 && format_ < Format::keypoints
             : is_integer && in_reals_ ? is_to_real
                                       : to_ == from_),
        "a bad pass over coordinates");
  }

  bool needs_own_order() const override { return true; }

  void run(const Work& work) const override {
    if (measures_) return measure(work);
    if (from_ == Scalar::float64) return run_as<double, double, double>(work);
    if (from_ == Scalar::float32)
      return in_reals_ ? run_as<float, double, float>(work) : run_as<float, float, float>(work);
    if (to_ == Scalar::float64)
      return from_ == Scalar::int64 ? run_as<Index, double, double>(work)
                                    : run_as<std::int32_t, double, double>(work);
    if (from_ == Scalar::int64)
      return in_reals_ ? run_as<Index, double, float>(work) : run_as<Index, Whole, Index>(work);
    in_reals_ ? run_as<std::int32_t, double, float>(work)
              : run_as<std::int32_t, Whole, std::int32_t>(work);
  }

 private:
  // Writes, for each box, the product of the shares of it that the clips keep.
  void measure(const Work& work) const {
    Arena arena;
    const Rows<double> rows = read_boxes(work, from_, arena);
    const Parameters size = work.parameters.from(before_);
    to_edges(rows, format_, size);
    rows.each([&](double* box) {  // an edge that is outside only by rounding has lost nothing
      for (int i = 0; i < 4; ++i) {
        const double side = static_cast<double>(size.integer(i % 2)), cut = clipped(box[i], side);
        if (std::abs(cut - box[i]) <= side * rounding_) box[i] = cut;
      }
    });
    double* const shares = reinterpret_cast<double*>(work.target.data);
    std::fill_n(shares, count_elements(work.target), 1.0);
    for (const Move& move : moves_.all) {
      const Parameters own = work.parameters.from(move.parameter);
      for (int axis = 0; axis < 2 && move.kind == MoveKind::clip && own.integer(2); ++axis) {
        double* share = shares;
        rows.each([&, side = static_cast<double>(own.integer(axis))](double* box) {
          const double before = box[axis + 2] - box[axis],
                       after = clipped(box[axis + 2], side) - clipped(box[axis], side);
          *share++ *= after < before ? after / before : 1;
        });
      }
      moves_.apply(move, rows, 0, own);
    }
  }

  template <class From, class T, class To>
  void run_as(const Work& work) const {
    const View& source = work.source;
    const int rank = work.target.rank;
    require(rank > 0 && source.rank == rank &&
                std::equal(source.shape, source.shape + rank, work.target.shape),
            "the shapes differ");
    const Index count = count_elements(source), last = source.shape[rank - 1];
    const bool is_coco = format_ == Format::coco_keypoints;
    const Index width = is_coco ? 3 : last;
    const Index joints = is_coco && last > 3 ? last / 3 : rank > 1 ? source.shape[rank - 2] : 1;
    require(last % width == 0 && width >= (format_ < Format::keypoints ? 4 : moves_.columns),
            "too few columns");

    Arena arena;
    T* const values = reinterpret_cast<T*>(arena.take<Index>(count));
    read_table<From, T, std::is_same_v<From, Index> && std::is_same_v<To, double>>(source, values);
    const Rows<T> rows{values, values + count, width};
    to_edges(rows, format_, work.parameters.from(before_));
    for (const Move& move : moves_.all)
      moves_.apply(move, rows, joints, work.parameters.from(move.parameter));
    from_edges(rows, work.parameters.from(after_));
    To* const out = reinterpret_cast<To*>(work.target.data);
    for (Index i = 0; i < count; ++i) out[i] = static_cast<To>(values[i]);
  }

  template <class T>
  void from_edges(const Rows<T>& rows, const Parameters& size) const {
    if (final_format_ == Format::coco_keypoints) {
      rows.each([](T* point) {
        if (point[2] == T(0)) std::fill_n(point, 3, T(0));
      });
    }
    if (final_format_ == Format::xyxy || final_format_ >= Format::keypoints) return;
    for (int axis : {0, 1}) {
      rows.each([&](T* box) {
        T &low = box[axis], &high = box[axis + 2];
        const T length = high - low;
        if (final_format_ != Format::xywh) low = (low + high) / T(2);
        high = length;
        if (final_format_ == Format::yolo)
          low = low / T(size.integer(axis)), high = high / T(size.integer(axis));
      });
    }
  }

  Scalar from_, to_;
  Format format_, final_format_;
  bool in_reals_, measures_;
  double rounding_;     // by what share of the image's side a box may lie outside it unharmed
  int before_, after_;  // where the parameters of the image's sizes start
  Moves moves_;
};

[[maybe_unused]] const bool coordinates_is_registered =
    register_pass<CoordinatePass>("coordinates");

}  // namespace
}  // namespace augpad
