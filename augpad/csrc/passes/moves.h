// The moves of a pass over coordinates, with the arithmetic of ops/_moves.py.
#pragma once

#include <cmath>
#include <type_traits>

#include "passes/field.h"
#include "passes/tables.h"

namespace augpad {

enum class MoveKind { shift, flip, swap, scale, clip, drop, affine, projective, field };

constexpr const char* kMoveNames[] = {"shift", "flip",   "swap",       "scale", "clip",
                                      "drop",  "affine", "projective", "field"};

constexpr double kLeastDepth = 1e-9;  // a point past the horizon goes far away, on its own side

struct Move {
  MoveKind kind;
  int axis;                      // 0 for x, 1 for y and 2 for z; or for a warp, how many it moves
  int parameter;                 // its first
  std::vector<Index> joints;     // pairs that trade places
  std::vector<float> quantiles;  // of a field's nodes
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

class Moves {
 public:
  // Move i has its parameters, and any settings, under the name "i".
  Moves(const PassSpec& spec, Format format, bool in_reals) : format_(format) {
    for (const std::string& kind : spec.texts("moves")) {
      const std::string name = std::to_string(all.size());
      Move move{named<MoveKind>(kind, kMoveNames), 0, 0, {}, {}};
      const int most = format_ == Format::keypoints ? 3 : 2;  // only plain points have a z
      const bool is_warp = move.kind >= MoveKind::affine;
      if (move.kind == MoveKind::swap) {
        move.joints = spec.integers(name, 0, kMaxPosition);
      } else if (move.kind != MoveKind::clip && move.kind != MoveKind::drop) {
        move.axis = static_cast<int>(is_warp ? spec.integer(name, 2, most)
                                             : spec.integer(name, 0, most - 1));
      }
      columns = std::max(columns, move.axis + !is_warp);
      const int counts[] = {
          1, 2, 1, 2, 3, 5, move.axis * (move.axis + 1), 10, Field::kParameters + 2};
      const int count = counts[static_cast<int>(move.kind)];
      move.parameter =
          is_warp ? spec.real_parameters(name, count) : spec.integer_parameters(name, count);
      if (move.kind == MoveKind::field) move.quantiles = quantiles_in(spec.text(name + " table"));
      require(move.joints.size() % 2 == 0 && (in_reals || move.kind <= MoveKind::affine),
              "a bad move");
      all.push_back(std::move(move));
    }
  }

  std::vector<Move> all;
  int columns = 2;  // that a point needs

  // Boxes must be given by their edges.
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
      case MoveKind::shift:
        return each_value(move.axis, [start = T(p.integer(0))](T x) { return x - start; });
      case MoveKind::flip:
        if (!p.integer(1)) return;
        each_value(move.axis, [end = T(p.integer(0) - !are_boxes)](T x) { return end - x; });
        if (are_boxes) rows.each([&](T* box) { std::swap(box[move.axis], box[move.axis + 2]); });
        return;
      case MoveKind::swap:
        for (Index joint : move.joints) require(joint < joints, "there is no such joint");
        for (T* set = rows.first; p.integer(0) && set < rows.end; set += joints * rows.width) {
          for (std::size_t i = 0; i < move.joints.size(); i += 2) {
            T* const left = set + move.joints[i] * rows.width;
            std::swap_ranges(left, left + rows.width, set + move.joints[i + 1] * rows.width);
          }
        }
        return;
      case MoveKind::scale:
        return each_value(move.axis, [&, half = T(are_boxes ? 0 : 0.5)](T x) {
          return (x + half) * T(p.integer(1)) / T(p.integer(0)) - half;
        });
      case MoveKind::affine:
        return rows.each(
            [&](T* row) { move.axis == 3 ? warp_in_depth(row, p) : warp(row, are_boxes, p); });
      case MoveKind::projective:
        if constexpr (std::is_same_v<T, double>) {
          if (p.real(9) != 0) rows.each([&](T* row) { project(row, are_boxes, p); });
        }
        return;
      case MoveKind::field:
        if constexpr (std::is_same_v<T, double>) {
          const Parameters rest = p.from(Field::kParameters);  // whether it applies, and undoes
          if (rest.real(0) == 0 || rows.first == rows.end) return;
          const FieldMover mover(Field(p, move.axis, move.quantiles), rest.real(1) != 0);
          rows.each([&](T* row) {
            if (!are_boxes) return mover.move_point(row);
            const bool was_line = row[0] == row[2] || row[1] == row[3];
            mover.move_box(row);
            keep_line(row, was_line);
          });
        }
        return;
      case MoveKind::drop:
        if (!are_boxes || !p.integer(4)) return;
        return rows.each([&](T* box) {
          const T window[] = {T(p.integer(0)), T(p.integer(1)), T(p.integer(2)), T(p.integer(3))};
          if (!has_centre_in(box, window)) std::copy_n(window, 2, std::copy_n(window, 2, box));
        });
      case MoveKind::clip:
        if (!p.integer(2)) return;
        for (int axis : {0, 1}) {
          const T size = T(p.integer(axis));
          if (are_boxes) each_value(axis, [size](T x) { return clipped(x, size); });
          if (format_ != Format::coco_keypoints) continue;
          rows.each([&](T* point) {
            const T twice = T(2) * point[axis];
            if (!(T(-1) <= twice && twice <= T(2) * size - T(1))) point[2] = T(0);
          });
        }
    }
  }

 private:
  // Bounded, as converting a larger real to an integer is undefined.
  template <class T>
  static T entry_as(double x) {
    return T(std::is_same_v<T, Whole> && !(std::abs(x) < 0x1p62) ? 0 : x);
  }

  template <class T>
  static void warp_in_depth(T* point, const Parameters& matrix) {
    const T x = point[0], y = point[1], z = point[2];
    for (int axis = 0; axis < 3; ++axis) {
      const auto entry = [&](int i) { return entry_as<T>(matrix.real(4 * axis + i)); };
      point[axis] = x * entry(0) + y * entry(1) + z * entry(2) + entry(3);
    }
  }

  template <class T>
  static void warp(T* row, bool is_box, const Parameters& matrix) {
    const auto entry = entry_as<T>;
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
    if (is_box) keep_line(row, x[0] == x[1] || y[0] == y[1]);
  }

  static void project(double* row, bool is_box, const Parameters& matrix) {
    const double half = is_box ? 0.5 : 0;  // a box's edges lie half a pixel before the centres
    const double x[] = {row[0] - half, row[is_box ? 2 : 0] - half},
                 y[] = {row[1] - half, row[is_box ? 3 : 1] - half};
    for (int corner = 0; corner < (is_box ? 4 : 1); ++corner) {
      const auto line = [&](int first) {
        return x[corner % 2] * matrix.real(first) + y[corner / 2] * matrix.real(first + 1) +
               matrix.real(first + 2);
      };
      const double w = line(6) < kLeastDepth ? kLeastDepth : line(6);
      for (int axis : {0, 1}) {
        const double moved = line(3 * axis) / w + half;
        if (corner == 0 || moved < row[axis]) row[axis] = moved;
        if (is_box && (corner == 0 || moved > row[axis + 2])) row[axis + 2] = moved;
      }
    }
    if (is_box) keep_line(row, x[0] == x[1] || y[0] == y[1]);
  }

  // A box that was cropped away is a line, whose hull must not bring it back.
  template <class T>
  static void keep_line(T* box, bool was_line) {
    if (!(was_line && box[0] < box[2] && box[1] < box[3])) return;
    for (int axis : {0, 1}) box[axis] = box[axis + 2] = (box[axis] + box[axis + 2]) / T(2);
  }

  Format format_;
};

}  // namespace augpad
