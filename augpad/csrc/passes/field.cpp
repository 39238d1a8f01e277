// It mirrors ops/_field.py.
#include "passes/field.h"

#include <cmath>

#include "loops/warp_loops.h"

namespace augpad {
namespace {

constexpr double kMaxLength = 1 << 29, kMaxAmplitude = 1 << 26;  // so that positions fit 32 bits
constexpr int kRounds = 40;
constexpr double kTolerance = 1e-6;  // of a pixel

}  // namespace

Field::Field(const Parameters& given, int dimensions, const std::vector<float>& quantiles)
    : dimensions_(dimensions), quantiles_(quantiles.data()) {
  const auto within = [&](int place, double least, double most) {
    const double value = given.real(place);
    require(value >= least && value <= most, "the image is too large for a field of shifts");
    return value;
  };
  for (int axis = 0; axis < 3; ++axis) {
    lengths_[axis] = within(axis, 1, kMaxLength);
    cells_[axis] = static_cast<Index>(within(3 + axis, 1, 2 * kMaxLength));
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
      require(std::abs(place) <= kMaxLength, "the image is too large for a field of shifts");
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
          line[x] = taps_[0][x].blend([&](Index node) { return row[node]; });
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
      return taps[1].blend([&](Index y) {
        const float* const row =
            &nodes_[((component * field_.cells(2) + z) * field_.cells(1) + y) * field_.cells(0)];
        return taps[0].blend([&](Index x) { return double{row[x]}; });
      });
    };
    shift[component] = field_.dimensions() == 3 ? taps[2].blend(slice) : slice(0);
  }
}

// The field says where each output pixel reads, so the output that reads a point is searched for.
// Each round steps against the miss, by a factor that the round before suggests.
void FieldMover::move_point(double* point) const {
  const int n = field_.dimensions();
  double given[3] = {}, place[3] = {}, miss[3] = {}, shift[3] = {};
  std::copy_n(point, n, given), std::copy_n(point, n, place);
  shift_at(given, miss);
  for (int i = 0; undoes_ && i < n; ++i) point[i] += miss[i];
  const auto size_of = [](const double* v) { return v[0] * v[0] + v[1] * v[1] + v[2] * v[2]; };
  double best = size_of(miss), factor = 1;
  for (int round = 0; !undoes_ && round < kRounds && best > kTolerance * kTolerance; ++round) {
    double step[3] = {}, change[3] = {}, longest = 1, agreement = 0;
    for (int i = 0; i < n; ++i)  // no step is longer than half a cell
      longest = std::max(longest, std::abs(miss[i] * factor) * (2 / field_.cell_length(i)));
    for (int i = 0; i < n; ++i) place[i] += step[i] = miss[i] * -(factor / longest);
    shift_at(place, shift);
    for (int i = 0; i < n; ++i) {
      change[i] = place[i] + shift[i] - given[i] - miss[i];
      miss[i] += change[i], agreement += step[i] * change[i];
    }
    factor = agreement > 0 ? std::clamp(agreement / size_of(change), 0.1, 8.0) : 1;
    if (size_of(miss) < best) best = size_of(miss), std::copy_n(place, n, point);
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
    const double pieces = std::floor(cells * 4) + 4;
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
