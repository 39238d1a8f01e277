// Moves boxes and points, with the arithmetic of executors/_coordinates.py.
#include <cmath>
#include <cstring>
#include <type_traits>

#include "passes/pass.h"

namespace augpad {
namespace {

enum class Format { xyxy, xywh, cxcywh, yolo, keypoints, coco_keypoints };
enum class Kind { shift, flip, swap, scale, affine, clip };

constexpr Index kLargestExact = Index{1} << 53;  // that a double holds with all below it

struct Move {
  Kind kind;
  int axis;                   // 0 for x, 1 for y
  int parameter;              // its first
  std::vector<Index> joints;  // pairs that trade places
};

// An int64 that wraps round, as NumPy's does.
struct Whole {
  std::uint64_t bits;

  Whole() = default;
  template <class Number>
  Whole(Number value) : bits(static_cast<std::uint64_t>(static_cast<Index>(value))) {}
  explicit operator Index() const { return static_cast<Index>(bits); }
  explicit operator std::int32_t() const { return static_cast<std::int32_t>(bits); }
  friend Whole operator+(Whole a, Whole b) { return a.bits + b.bits; }
  friend Whole operator-(Whole a, Whole b) { return a.bits - b.bits; }
  friend Whole operator*(Whole a, Whole b) { return a.bits * b.bits; }
  friend Whole operator/(Whole a, Whole) { return a; }  // what divides is worked in reals
  friend bool operator<(Whole a, Whole b) { return Index(a) < Index(b); }
  friend bool operator<=(Whole a, Whole b) { return Index(a) <= Index(b); }
  friend bool operator==(Whole a, Whole b) { return a.bits == b.bits; }
};

class CoordinatePass : public Pass {
 public:
  // The integers and parameters are as `CoordinatePass.native_form` lists them.
  explicit CoordinatePass(const PassSpec& spec) : from_(spec.source.type), to_(spec.target.type) {
    std::size_t read = 0;
    const auto next = [&](Index most) {
      require(
          read < spec.integers.size() && spec.integers[read] >= 0 && spec.integers[read] <= most,
          "a bad move");
      return spec.integers[read++];
    };
    format_ = static_cast<Format>(next(static_cast<Index>(Format::coco_keypoints)));
    in_reals_ = next(1);
    measures_ = next(format_ == Format::xyxy && from_ == Scalar::float64);
    std::vector<bool> parameters(4);
    while (read < spec.integers.size()) {
      Move move{static_cast<Kind>(next(static_cast<Index>(Kind::clip))),
                0,
                static_cast<int>(parameters.size()),
                {}};
      if (move.kind == Kind::swap) {
        for (Index left = 2 * next(kMaxPosition); left > 0; --left)
          move.joints.push_back(next(kMaxPosition));
      } else if (move.kind != Kind::affine && move.kind != Kind::clip) {
        move.axis = static_cast<int>(next(1));
      }
      constexpr int kCounts[] = {1, 2, 1, 2, 6, 3};
      parameters.insert(parameters.end(), kCounts[static_cast<int>(move.kind)],
                        move.kind == Kind::affine);
      moves_.push_back(std::move(move));
    }
    const bool is_integer = from_ == Scalar::int32 || from_ == Scalar::int64;
    require(parameters == spec.parameters && !spec.letters.empty() &&
                std::is_sorted(spec.order.begin(), spec.order.end()) &&
                (is_integer || from_ == Scalar::float32 || from_ == Scalar::float64) &&
                (is_integer && in_reals_ ? to_ == Scalar::float32 || to_ == Scalar::float64
                                         : to_ == from_),
            "a bad pass over coordinates");
  }

  void run(const Work& work) const override {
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
  template <class From, class T, class To>
  void run_as(const Work& work) const {
    const View& source = work.source;
    const int rank = work.target.rank;
    require(source.rank == rank && std::equal(source.shape, source.shape + rank, work.target.shape),
            "the shapes differ");
    Index count = 1;
    for (int axis = 0; axis < rank; ++axis) count *= source.shape[axis];
    const Index last = source.shape[rank - 1];
    const bool is_coco = format_ == Format::coco_keypoints;
    const Index width = is_coco ? 3 : last;
    const Index joints = is_coco && last > 3 ? last / 3 : rank > 1 ? source.shape[rank - 2] : 1;
    require(last % width == 0 && width >= (format_ < Format::keypoints ? 4 : 2) + measures_,
            "too few columns");

    Arena arena;
    T* const values = reinterpret_cast<T*>(arena.take<Index>(count));
    for (Index row = 0; row < count / last; ++row) {
      const Byte* from = source.data;
      for (Index axis = rank - 1, rest = row; rest > 0 && axis--; rest /= source.shape[axis]) {
        from += rest % source.shape[axis] * source.strides[axis];
      }
      for (Index column = 0; column < last; ++column) {
        From value;
        std::memcpy(&value, from + column * source.strides[rank - 1], sizeof value);
        if constexpr (std::is_same_v<From, Index> && std::is_same_v<To, double>) {
          require(value >= -kLargestExact && value <= kLargestExact,
                  "A table of coordinates holds an integer past 2**53, which would change as the "
                  "table becomes float64. Pass such ids beside the table, and not in a column.");
        }
        values[row * last + column] = static_cast<T>(value);
      }
    }
    const Rows<T> rows{values, values + count, width};
    to_edges(rows, work.parameters);
    for (const Move& move : moves_) apply(move, rows, joints, work.parameters.from(move.parameter));
    from_edges(rows, work.parameters.from(2));
    To* const out = reinterpret_cast<To*>(work.target.data);
    for (Index i = 0; i < count; ++i) out[i] = static_cast<To>(values[i]);
  }

  template <class T>
  struct Rows {
    T *first, *end;
    Index width;

    template <class Body>
    void each(Body body) const {
      for (T* row = first; row < end; row += width) body(row);
    }
  };

  template <class T>
  void to_edges(const Rows<T>& rows, const Parameters& size) const {
    if (format_ == Format::xyxy || format_ >= Format::keypoints) return;
    for (int axis : {0, 1}) {
      rows.each([&](T* box) {
        T &low = box[axis], &high = box[axis + 2];
        if (format_ == Format::yolo)
          low = low * T(size.integer(axis)), high = high * T(size.integer(axis));
        if (format_ != Format::xywh) low = low - high / T(2);
        high = low + high;
      });
    }
  }

  template <class T>
  void from_edges(const Rows<T>& rows, const Parameters& size) const {
    if (format_ == Format::coco_keypoints) {
      rows.each([](T* point) {
        if (point[2] == T(0)) std::fill_n(point, 3, T(0));
      });
    }
    if (format_ == Format::xyxy || format_ >= Format::keypoints) return;
    for (int axis : {0, 1}) {
      rows.each([&](T* box) {
        T &low = box[axis], &high = box[axis + 2];
        const T length = high - low;
        if (format_ != Format::xywh) low = (low + high) / T(2);
        high = length;
        if (format_ == Format::yolo)
          low = low / T(size.integer(axis)), high = high / T(size.integer(axis));
      });
    }
  }

  template <class T>
  void apply(const Move& move, const Rows<T>& rows, Index joints, const Parameters& p) const {
    const bool are_boxes = format_ < Format::keypoints;
    const auto each_value = [&](int axis, auto change) {
      rows.each([&](T* row) {
        row[axis] = change(row[axis]);
        if (are_boxes) row[axis + 2] = change(row[axis + 2]);
      });
    };
    switch (move.kind) {
      case Kind::shift:
        return each_value(move.axis, [start = T(p.integer(0))](T x) { return x - start; });
      case Kind::flip:
        if (!p.integer(1)) return;
        each_value(move.axis, [end = T(p.integer(0) - !are_boxes)](T x) { return end - x; });
        if (are_boxes) rows.each([&](T* box) { std::swap(box[move.axis], box[move.axis + 2]); });
        return;
      case Kind::swap:
        for (Index joint : move.joints) require(joint < joints, "there is no such joint");
        for (T* set = rows.first; p.integer(0) && set < rows.end; set += joints * rows.width) {
          for (std::size_t i = 0; i < move.joints.size(); i += 2) {
            T* const left = set + move.joints[i] * rows.width;
            std::swap_ranges(left, left + rows.width, set + move.joints[i + 1] * rows.width);
          }
        }
        return;
      case Kind::scale:
        return each_value(move.axis, [&, half = T(are_boxes ? 0 : 0.5)](T x) {
          return (x + half) * T(p.integer(1)) / T(p.integer(0)) - half;
        });
      case Kind::affine:
        return rows.each([&](T* row) { warp(row, are_boxes, p); });
      case Kind::clip:
        if (!p.integer(2)) return;
        for (int axis : {0, 1}) {
          const T size = T(p.integer(axis));
          const auto clipped = [size](T x) { return x <= T(0) ? T(0) : size < x ? size : x; };
          if (measures_) {
            rows.each([&](T* box) {
              const T before = box[axis + 2] - box[axis],
                      after = clipped(box[axis + 2]) - clipped(box[axis]);
              if (after < before) box[4] = box[4] * (after / before);
            });
          }
          if (are_boxes) each_value(axis, clipped);
          if (format_ != Format::coco_keypoints) continue;
          rows.each([&](T* point) {
            const T twice = T(2) * point[axis];
            if (!(T(-1) <= twice && twice <= T(2) * size - T(1))) point[2] = T(0);
          });
        }
    }
  }

  template <class T>
  static void warp(T* row, bool is_box, const Parameters& matrix) {
    // Bounded, as converting a larger real to an integer is undefined.
    const auto entry = [](double x) {
      return T(std::is_same_v<T, Whole> && !(std::abs(x) < 0x1p62) ? 0 : x);
    };
    const T x[] = {row[0], row[is_box ? 2 : 0]}, y[] = {row[1], row[is_box ? 3 : 1]};
    for (int axis : {0, 1}) {
      const double a = matrix.real(3 * axis), b = matrix.real(3 * axis + 1);
      // A box's edges lie half a pixel before the centres.
      const T c = entry(matrix.real(3 * axis + 2) + (is_box ? (1 - a - b) / 2 : 0));
      T across[] = {x[0] * entry(a), x[1] * entry(a)}, down[] = {y[0] * entry(b), y[1] * entry(b)};
      if (across[1] < across[0]) std::swap(across[0], across[1]);
      if (down[1] < down[0]) std::swap(down[0], down[1]);
      row[axis] = across[0] + down[0] + c;
      if (is_box) row[axis + 2] = across[1] + down[1] + c;
    }
    // A box that was cropped away is a line, whose hull must not bring it back.
    if (is_box && (x[0] == x[1] || y[0] == y[1]) && row[0] < row[2] && row[1] < row[3]) {
      for (int axis : {0, 1}) row[axis] = row[axis + 2] = (row[axis] + row[axis + 2]) / T(2);
    }
  }

  Scalar from_, to_;
  Format format_;
  bool in_reals_, measures_;
  std::vector<Move> moves_;
};

[[maybe_unused]] const bool registered = register_pass<CoordinatePass>("coordinates");

}  // namespace
}  // namespace augpad
