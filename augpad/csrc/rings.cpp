#include "rings.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

namespace augpad {
namespace {

using Ring = std::vector<Vertex>;

constexpr double kSquaredTolerance = 1e-6;
constexpr double kLongestEdge = 2, kMostParts = 4096;

// Replaces each ring by what `change` makes of it in place.
template <class Change>
void change_each(Rings& rings, Change change) {
  Ring all, ring;
  auto start = rings.vertices.begin();
  for (Index& end : rings.ends) {
    ring.assign(start, rings.vertices.begin() + end);
    start = rings.vertices.begin() + end;
    change(ring);
    all.insert(all.end(), ring.begin(), ring.end());
    end = static_cast<Index>(all.size());
  }
  rings.vertices = std::move(all);
}

double squared_distance(const Vertex& a, const Vertex& b) {
  return (b[0] - a[0]) * (b[0] - a[0]) + (b[1] - a[1]) * (b[1] - a[1]);
}

bool is_needless(const Vertex& a, const Vertex& b, const Vertex& c) {
  return std::min({squared_distance(a, b), squared_distance(b, c), squared_distance(c, a)}) <=
         kSquaredTolerance;
}

Ring without_spikes(const Ring& ring) {
  Ring kept;
  for (const Vertex& vertex : ring) {
    while (kept.size() > 1 && is_needless(kept.end()[-2], kept.back(), vertex)) kept.pop_back();
    kept.push_back(vertex);
  }
  std::size_t first = 0;
  while (kept.size() - first > 2) {
    if (is_needless(kept.end()[-2], kept.back(), kept[first])) {
      kept.pop_back();
    } else if (is_needless(kept.back(), kept[first], kept[first + 1])) {
      ++first;
    } else {
      return {kept.begin() + first, kept.end()};
    }
  }
  return {};
}

// Keeps the side of the line at `bound` on which `sign * (coordinate - bound)` is negative.
void cut_at(Ring& ring, int axis, double bound, double sign) {
  const auto beyond = [&](const Vertex& vertex) { return sign * (vertex[axis] - bound); };
  const auto outside =
      std::find_if(ring.begin(), ring.end(), [&](const Vertex& x) { return beyond(x) > 0; });
  if (outside == ring.end()) return;
  std::rotate(ring.begin(), outside, ring.end());

  std::vector<Ring> chains;
  std::vector<double> ends;
  const auto cross = [&](const Vertex& out, const Vertex& in) {
    const double share = (bound - out[axis]) / (in[axis] - out[axis]);
    Vertex crossing{bound, bound};
    crossing[1 - axis] = out[1 - axis] + (in[1 - axis] - out[1 - axis]) * share;
    chains.back().push_back(crossing), ends.push_back(crossing[1 - axis]);
  };
  for (std::size_t i = 0; i < ring.size(); ++i) {
    const Vertex &from = ring[i], &to = ring[(i + 1) % ring.size()];
    const bool was_inside = beyond(from) < 0, is_inside = beyond(to) < 0;
    if (is_inside && !was_inside) chains.emplace_back(), cross(from, to);
    if (is_inside) chains.back().push_back(to);
    if (was_inside && !is_inside) cross(to, from);
  }

  std::vector<std::size_t> order(ends.size()), mates(ends.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) { return ends[a] < ends[b]; });
  for (std::size_t i = 0; i < order.size(); ++i) mates[order[i]] = order[i ^ 1];

  ring.clear();
  for (std::size_t start = 0; start < ends.size(); start += 2) {
    Ring piece;
    for (std::size_t end = start; !chains[end / 2].empty(); end = mates[end ^ 1]) {
      Ring& chain = chains[end / 2];
      if (end % 2) std::reverse(chain.begin(), chain.end());
      piece.insert(piece.end(), chain.begin(), chain.end());
      chain.clear();
    }
    piece = without_spikes(piece);
    if (!ring.empty() && !piece.empty()) {
      piece.push_back(Vertex(piece[0]));
      ring.push_back(Vertex(ring[0]));
    }
    ring.insert(ring.end(), piece.begin(), piece.end());
  }
}

// The first pixel whose centre is not before this place. It is 0 for NaN.
Index first_pixel_from(double place, Index length) {
  const double pixel = std::ceil(place - 0.5);
  return pixel > 0 ? static_cast<Index>(std::min(pixel, static_cast<double>(length))) : 0;
}

}  // namespace

void cut(Rings& rings, const Vertex& low, const Vertex& high) {
  const auto is_inside = [&](const Vertex& x) {
    return x[0] >= low[0] && x[0] <= high[0] && x[1] >= low[1] && x[1] <= high[1];
  };
  if (std::all_of(rings.vertices.begin(), rings.vertices.end(), is_inside)) return;
  change_each(rings, [&](Ring& ring) {
    for (int axis : {0, 1}) cut_at(ring, axis, low[axis], -1), cut_at(ring, axis, high[axis], 1);
  });
}

void subdivide(Rings& rings) {
  change_each(rings, [](Ring& ring) {
    Ring finer;
    for (std::size_t i = 0; i < ring.size(); ++i) {
      const Vertex &from = ring[i], &to = ring[(i + 1) % ring.size()];
      const double wanted = std::ceil(std::sqrt(squared_distance(from, to)) / kLongestEdge);
      const double parts = wanted > 1 ? std::min(wanted, kMostParts) : 1;
      for (double part = 0; part < parts; ++part) {
        finer.push_back({from[0] + (to[0] - from[0]) * (part / parts),
                         from[1] + (to[1] - from[1]) * (part / parts)});
      }
    }
    ring = std::move(finer);
  });
}

void fill(const Rings& rings, const Index* owners, Byte* planes, Index height, Index width) {
  std::vector<Index> crossings;  // each is its row times `width + 1`, plus its column
  for (std::size_t ring = 0; ring < rings.ends.size(); ++ring) {
    const Index start = ring ? rings.ends[ring - 1] : 0, end = rings.ends[ring];
    crossings.clear();
    for (Index i = start; i < end; ++i) {
      Vertex top = rings.vertices[i], bottom = rings.vertices[i + 1 < end ? i + 1 : start];
      if (bottom[1] < top[1]) std::swap(top, bottom);
      const Index stop = first_pixel_from(bottom[1], height);
      for (Index row = first_pixel_from(top[1], height); row < stop; ++row) {
        const double share = (static_cast<double>(row) + 0.5 - top[1]) / (bottom[1] - top[1]);
        crossings.push_back(row * (width + 1) +
                            first_pixel_from(top[0] + (bottom[0] - top[0]) * share, width));
      }
    }
    std::sort(crossings.begin(), crossings.end());
    Byte* const plane = planes + owners[ring] * height * width;
    for (std::size_t i = 0; i + 1 < crossings.size(); i += 2) {
      const Index row = crossings[i] / (width + 1), left = crossings[i] - row * (width + 1);
      std::memset(plane + row * width + left, 1,
                  std::min(crossings[i + 1] - crossings[i], width - left));
    }
  }
}

}  // namespace augpad
