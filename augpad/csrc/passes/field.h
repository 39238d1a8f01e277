// A field of shifts whose nodes are keyed noise: for the pixels of a warp, and for points.
#pragma once

#include "passes/keyed_noise.h"
#include "pixels/field.h"

namespace augpad {

// Axes and components are in the order x, y, z.
class Field {
 public:
  static constexpr int kParameters = 11;  // reals, as `FieldMap.parameters` lists them

  Field(const Parameters& given, int dimensions, const std::vector<float>& quantiles);

  int dimensions() const { return dimensions_; }
  Index cells(int axis) const { return cells_[axis]; }
  double cell_length(int axis) const { return lengths_[axis] / static_cast<double>(cells_[axis]); }

  template <class Real>
  SplineTap<Real> tap(int axis, double pixel) const {
    return spline_tap<Real>(pixel, lengths_[axis], cells_[axis]);
  }
  // One component of `count` nodes, from this one on.
  void read_nodes(float* to, int component, Index z, Index y, Index x, Index count) const;

 private:
  int dimensions_;
  double lengths_[3];
  Index cells_[3];
  float amplitudes_[3];
  NoiseKey key_;
  const float* quantiles_;
};

// The field over a window of a warp's output.
class FieldWindow {
 public:
  // `corners` are where the output's window starts, and then the source's.
  FieldWindow(const Field& field, const Index (&corners)[6], const Index (&size)[3]);

  // It lasts as long as this and `memory`.
  FieldMap slice(Index z, std::vector<float>& memory) const;

 private:
  int dimensions_, origin_[3];
  std::vector<SplineTap<float>> taps_[3];  // their nodes count from the first that is needed
  Index nodes_[3] = {1, 1, 1}, line_length_;
  std::vector<float> lines_;  // by component, and by slice and row of nodes
};

// Moves points as the field moves the pixels under them, or with `undoes` the other way.
class FieldMover {
 public:
  FieldMover(const Field& field, bool undoes);

  void move_point(double* point) const;
  // To the hull of its outline. It holds x1, y1, x2, y2.
  void move_box(double* box) const;

 private:
  void shift_at(const double* point, double* shift) const;

  const Field field_;
  const bool undoes_;
  std::vector<float> nodes_;
};

}  // namespace augpad
