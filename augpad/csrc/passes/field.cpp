// It mirrors ops/_field.py.
#include "passes/field.h"

#include <array>
#include <cmath>

#include "loops/warp_loops.h"

namespace augpad {
namespace {

constexpr double kMaxFieldLength = 1 << 29,
                 kMaxAmplitude = 1 << 26;  // so that positions fit 32 bits
constexpr int kRounds = 48;
constexpr double kProbe = 1.0 / 256;  // of a cell: the step over which a slope is measured
constexpr double kTolerance = 1e-6;   // of a pixel

using Vector = std::array<double, 3>;

double determinant(const std::array<Vector, 3>& columns) {
  const auto& [a, b, c] = columns;
  return (a[0] * b[1] - a[1] * b[0]) * c[2] + (a[1] * b[2] - a[2] * b[1]) * c[0] +
         (a[2] * b[0] - a[0] * b[2]) * c[1];
}

}  // namespace

Field::Field(const Parameters& given, int dimensions, const std::vector<float>& quantiles)
    : dimensions_(dimensions), quantiles_(quantiles.data()) {
  const auto within = [&](int place, double least, double most) {
    const double value = given.real(place);
    require(value >= least && value <= most, "the image is too large for a field of shifts");
    return value;
  };
  for (int axis = 0; axis < 3; ++axis) {
    lengths_[axis] = within(axis, 1, kMaxFieldLength);
    cells_[axis] = static_cast<Index>(within(3 + axis, 1, 2 * kMaxFieldLength));
    amplitudes_[axis] = static_cast<float>(within(6 + axis, -kMaxAmplitude, kMaxAmplitude));
  }
  checked_product(checked_product(cells_[0], cells_[1]), 16 * cells_[2]);
  key_ = {static_cast<Bits32>(within(9, 0, 0xffffffff)),
          static_cast<Bits32>(within(10, 0, 0xffffffff))};
}

void Field::read_nodes(float* to, int component, Index z, Index y, Index x, Index count) const {
  const Index first = ((component * cells_[2] + z) * cells_[1] + y) * cells_[0] + x;
  pick_noise_loops().pick(to, key_, first, count, quantiles_);
  const float amplitude = amplitudes_[component];
  for (Index i = 0; i < count; ++i) to[i] *= amplitude;
}

FieldWindow::FieldWindow(const Field& field, const Index (&corners)[6], const Index (&size)[3])
    : dimensions_(field.dimensions()), origin_{}, line_length_(std::max(size[0], WarpLoops::kRun)) {
  Index firsts[3] = {};
  for (int axis = 0; axis < dimensions_; ++axis) {
    for (const Index place : {corners[axis], corners[3 + axis], size[axis]})
      require(std::abs(place) <= kMaxFieldLength, "the image is too large for a field of shifts");
    origin_[axis] = static_cast<int>(corners[axis] - corners[3 + axis]);
    Index first = kMaxPosition, last = 0;
    for (Index i = 0; i < size[axis]; ++i) {
      taps_[axis].push_back(field.tap<float>(axis, static_cast<double>(corners[axis] + i)));
      for (const Index node : taps_[axis].back().nodes)
        first = std::min(first, node), last = std::max(last, node);
    }
    for (SplineTap<float>& tap : taps_[axis]) {
      for (Index& node : tap.nodes) node -= first;
    }
    firsts[axis] = first, nodes_[axis] = last + 1 - first;
  }
  lines_.resize(checked_product(checked_product(nodes_[2], nodes_[1]), dimensions_ * line_length_));
  std::vector<float> row(nodes_[0]);
  float* line = lines_.data();
  for (int component = 0; component < dimensions_; ++component) {
    for (Index z = 0; z < nodes_[2]; ++z) {
      for (Index y = 0; y < nodes_[1]; ++y, line += line_length_) {
        field.read_nodes(row.data(), component, firsts[2] + z, firsts[1] + y, firsts[0], nodes_[0]);
        for (Index x = 0; x < size[0]; ++x)
          line[x] = blend_nodes(taps_[0][x], [&](Index node) { return row[node]; });
      }
    }
  }
}

FieldMap FieldWindow::slice(Index z, std::vector<float>& memory) const {
  FieldMap map{{},         line_length_, taps_[1].data(),
               origin_[0], origin_[1],   origin_[2] + static_cast<int>(z)};
  const Index plane = nodes_[1] * line_length_;
  if (dimensions_ == 3) memory.resize(3 * plane);
  for (int component = 0; component < dimensions_; ++component) {
    const float* const own = map.lines[component] = &lines_[component * nodes_[2] * plane];
    if (dimensions_ == 2) continue;
    float* const blended = &memory[component * plane];
    const SplineTap<float> tap = taps_[2][z];
    for (Index i = 0; i < plane; ++i) blended[i] = shift_of(own, plane, tap, i);
    map.lines[component] = blended;
  }
  return map;
}

FieldMover::FieldMover(const Field& field, bool undoes) : field_(field), undoes_(undoes) {
  const Index count = field.cells(0) * field.cells(1) * field.cells(2);
  nodes_.resize(field.dimensions() * count);
  for (int component = 0; component < field.dimensions(); ++component)
    field.read_nodes(&nodes_[component * count], component, 0, 0, 0, count);
}

void FieldMover::shift_at(const double* point, double* shift) const {
  SplineTap<double> taps[3];
  for (int axis = 0; axis < field_.dimensions(); ++axis)
    taps[axis] = field_.tap<double>(axis, point[axis]);
  for (int component = 0; component < field_.dimensions(); ++component) {
    const auto slice = [&](Index z) {
      return blend_nodes(taps[1], [&](Index y) {
        const float* const row =
            &nodes_[((component * field_.cells(2) + z) * field_.cells(1) + y) * field_.cells(0)];
        return blend_nodes(taps[0], [&](Index x) { return double{row[x]}; });
      });
    };
    shift[component] = field_.dimensions() == 3 ? blend_nodes(taps[2], slice) : slice(0);
  }
}

// The field says where each output pixel reads, so the output that reads a point is searched for.
// This is Newton's method, reversed inside a fold so that it gets across.
void FieldMover::move_point(double* point) const {
  const int n = field_.dimensions();
  Vector given{};
  std::copy_n(point, n, given.begin());
  const auto miss_at = [&](const Vector& place) {
    Vector miss{};
    shift_at(place.data(), miss.data());
    for (int i = 0; i < n; ++i) miss[i] += place[i] - given[i];
    return miss;
  };
  Vector place = given;
  double best = INFINITY;
  for (int round = 0; round < kRounds; ++round) {
    const Vector miss = miss_at(place);
    for (int i = 0; undoes_ && i < n; ++i) point[i] += miss[i];
    const double size = miss[0] * miss[0] + miss[1] * miss[1] + miss[2] * miss[2];
    if (undoes_ || !std::isfinite(size)) return;
    if (size < best) best = size, std::copy_n(place.begin(), n, point);
    if (best <= kTolerance * kTolerance) return;
    std::array<Vector, 3> slopes{{{}, {}, {0, 0, 1}}};
    for (int k = 0; k < n; ++k) {
      Vector near = place;
      near[k] += kProbe * field_.cell_length(k);
      slopes[k] = miss_at(near);
      for (int i = 0; i < n; ++i)
        slopes[k][i] = (slopes[k][i] - miss[i]) / (kProbe * field_.cell_length(k));
    }
    Vector step{};
    double divisor = std::max(std::abs(determinant(slopes)), 1e-9);
    for (int k = 0; k < n; ++k) {  // by Cramer's rule, but at most half a cell
      std::array<Vector, 3> columns = slopes;
      columns[k] = miss, step[k] = determinant(columns);
      divisor = std::max(divisor, std::abs(step[k]) * (2 / field_.cell_length(k)));
    }
    for (int k = 0; k < n; ++k) place[k] -= step[k] / divisor;
  }
}

void FieldMover::move_box(double* box) const {
  const double given[] = {box[0], box[1], box[2], box[3]};
  if (!std::isfinite(given[0] + given[1] + given[2] + given[3])) return;
  box[0] = box[1] = INFINITY, box[2] = box[3] = -INFINITY;
  for (int axis : {0, 1}) {
    const double length = given[axis + 2] - given[axis];
    const double cells = std::min(std::abs(length) / field_.cell_length(axis),
                                  static_cast<double>(field_.cells(axis)));
    const double pieces = std::floor(cells * std::min(field_.cell_length(axis), 4.0)) + 4;
    for (double i = 0; i <= pieces; ++i) {
      for (int side : {0, 2}) {
        double point[3] = {};  // a box's edges lie half a pixel before the centres
        point[axis] = given[axis] + length * (i / pieces) - 0.5;
        point[1 - axis] = given[1 - axis + side] - 0.5;
        move_point(point);
        for (int k : {0, 1})
          box[k] = std::min(box[k], point[k] + 0.5),
          box[k + 2] = std::max(box[k + 2], point[k] + 0.5);
      }
    }
  }
}

}  // namespace augpad
