// Moves rotated boxes and polygons, with the arithmetic of ops/_outlines.py.
#include <limits>

#include "passes/moves.h"
#include "rings.h"

namespace augpad {
namespace {

// Vertices lie on pixel edges, so they are moved as the points half a pixel before them.
void shift(Vertex* first, Vertex* end, double by) {
  for (Vertex* vertex = first; vertex < end; ++vertex) (*vertex)[0] += by, (*vertex)[1] += by;
}

Rows<double> as_rows(Vertex* first, Vertex* end) {
  return {reinterpret_cast<double*>(first), reinterpret_cast<double*>(end), 2};
}

Vertex far_corner(const Parameters& clip) {
  return {static_cast<double>(clip.integer(0)) - 0.5, static_cast<double>(clip.integer(1)) - 0.5};
}

class PolygonPass : public Pass {
 public:
  explicit PolygonPass(const PassSpec& spec) : moves_(spec, Format::keypoints, true) {}

  void run(const Work&) const override { require(false, "polygons are no array"); }

  void move_rings(Rings& rings, const Parameters& parameters) const override {
    std::vector<Vertex>& all = rings.vertices;
    shift(all.data(), all.data() + all.size(), -0.5);
    for (const Move& move : moves_.all) {
      const Parameters own = parameters.from(move.parameter);
      if (move.kind == MoveKind::clip && own.integer(2)) cut(rings, {-0.5, -0.5}, far_corner(own));
      if (move.kind == MoveKind::field && own.real(Field::kParameters) != 0) subdivide(rings);
      moves_.apply(move, as_rows(all.data(), all.data() + all.size()), 0, own);
    }
    shift(all.data(), all.data() + all.size(), 0.5);
  }

 private:
  Moves moves_;
};

using Corners = std::array<Vertex, 4>;

// The least and the greatest of the corners' places along a direction.
Vertex reach_of(const Corners& corners, double x, double y) {
  Vertex reach{};
  for (int i = 0; i < 4; ++i) {
    const double place = corners[i][0] * x + corners[i][1] * y;
    reach = {i ? std::min(reach[0], place) : place, i ? std::max(reach[1], place) : place};
  }
  return reach;
}

void make_rectangle(Corners& box) {
  const Corners old = box;
  const double turn = (old[2][0] - old[0][0]) * (old[3][1] - old[1][1]) -
                      (old[2][1] - old[0][1]) * (old[3][0] - old[1][0]);
  const double side = turn < 0 ? -1 : 1;
  double least = std::numeric_limits<double>::infinity();
  for (int edge = 0; edge < 4; ++edge) {
    const Vertex &from = old[edge], &to = old[(edge + 1) % 4];
    const double dx = to[0] - from[0], dy = to[1] - from[1], length = std::sqrt(dx * dx + dy * dy);
    if (!(length > 0)) continue;
    const double x = dx / length, y = dy / length;
    const Vertex along = reach_of(old, x, y), across = reach_of(old, -y * side, x * side);
    const double area = (along[1] - along[0]) * (across[1] - across[0]);
    if (!(area < least * (1 - 1e-6))) continue;
    least = area;
    for (int i = 0; i < 4; ++i) {
      const double u = along[i == 1 || i == 2], v = across[i > 1] * side;
      box[(edge + i) % 4] = {u * x - v * y, u * y + v * x};
    }
  }
}

void collapse_if_outside(Corners& box, const Vertex& far) {
  const Corners image{{{-0.5, -0.5}, {far[0], -0.5}, far, {-0.5, far[1]}}};
  const auto is_gap_along = [&](double x, double y) {
    const Vertex own = reach_of(box, x, y), other = reach_of(image, x, y);
    return other[0] < other[1] && (own[1] <= other[0] || other[1] <= own[0]);
  };
  bool is_outside = is_gap_along(1, 0) || is_gap_along(0, 1);
  for (int i = 0; i < 4; ++i)
    is_outside |= is_gap_along(box[i][1] - box[(i + 1) % 4][1], box[(i + 1) % 4][0] - box[i][0]);
  if (!is_outside) return;
  const auto middle = [&](int axis) {
    return std::min(std::max((box[0][axis] + box[2][axis]) / 2, -0.5), far[axis]);
  };
  box.fill({middle(0), middle(1)});
}

class RotatedBoxPass : public Pass {
 public:
  explicit RotatedBoxPass(const PassSpec& spec)
      : from_(spec.source.type),
        to_(spec.target.type),
        moves_(spec, Format::keypoints, true),
        stretch_ends_(spec.integers("stretch ends", 0, 1)) {
    require(std::is_sorted(spec.order.begin(), spec.order.end()) && is_table_type(from_) &&
                (to_ == Scalar::float32 || to_ == Scalar::float64) &&
                stretch_ends_.size() == moves_.all.size() + 1,
            "a bad pass over rotated boxes");
  }

  bool needs_own_order() const override { return true; }

  void run(const Work& work) const override {
    const View& source = work.source;
    require(work.target.rank == source.rank &&
                std::equal(source.shape, source.shape + source.rank, work.target.shape),
            "the shapes differ");
    Arena arena;
    const Rows<double> rows = read_rows(source, from_, arena, to_ == Scalar::float64);
    require(rows.width >= 8, "too few columns");
    std::vector<Corners> boxes;
    rows.each([&](double* row) { std::memcpy(&boxes.emplace_back(), row, sizeof(Corners)); });
    move(boxes, work.parameters);
    const Corners* box = boxes.data();
    rows.each([&](double* row) { std::memcpy(row, box++, sizeof(Corners)); });
    if (to_ == Scalar::float64) {
      std::copy(rows.first, rows.end, reinterpret_cast<double*>(work.target.data));
    } else {
      std::transform(rows.first, rows.end, reinterpret_cast<float*>(work.target.data),
                     [](double x) { return static_cast<float>(x); });
    }
  }

 private:
  void move(std::vector<Corners>& boxes, const Parameters& parameters) const {
    Vertex *const first = reinterpret_cast<Vertex*>(boxes.data()), *end = first + 4 * boxes.size();
    shift(first, end, -0.5);
    auto stretch_ends = stretch_ends_.begin();
    for (const Move& move : moves_.all) {
      const Parameters own = parameters.from(move.parameter);
      moves_.apply(move, as_rows(first, end), 0, own);
      const bool is_stretched = *stretch_ends++;
      if (move.kind != MoveKind::clip || !own.integer(2)) continue;
      for (Corners& box : boxes) {
        if (is_stretched) make_rectangle(box);
        collapse_if_outside(box, far_corner(own));
      }
    }
    if (*stretch_ends) std::for_each(boxes.begin(), boxes.end(), make_rectangle);
    shift(first, end, 0.5);
  }

  Scalar from_, to_;
  Moves moves_;
  std::vector<Index> stretch_ends_;  // after each move and at the end, whether to make rectangles
};

[[maybe_unused]] const bool outline_is_registered =
    register_pass<PolygonPass>("polygons") && register_pass<RotatedBoxPass>("obb");

}  // namespace
}  // namespace augpad
