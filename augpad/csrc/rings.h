// The closed rings of polygons: cut at an image's edges, and drawn. This mirrors ops/_cutting.py
// and ops/_draw.py, which explain the methods.
#pragma once

#include <array>
#include <vector>

#include "basics.h"

namespace augpad {

using Vertex = std::array<double, 2>;

struct Rings {
  std::vector<Vertex> vertices;
  std::vector<Index> ends;  // of each ring, among the vertices
};

// Keeps what lies from `low` to `high` on both axes. A ring may become empty.
void cut(Rings& rings, const Vertex& low, const Vertex& high);

// Adds vertices along the edges, so that they can bend.
void subdivide(Rings& rings);

// Sets to 1 the pixels whose centres lie inside a ring, in the plane that `owners` names for it.
void fill(const Rings& rings, const Index* owners, Byte* planes, Index height, Index width);

}  // namespace augpad
