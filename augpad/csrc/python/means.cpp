// Blends a tile's prediction into a running mean, as `Blender` in tools/_means.py does.
#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "gather/gather.h"
#include "loops/mean_loops.h"
#include "python/arrays.h"
#include "python/entries.h"

namespace augpad {
namespace {

constexpr Index kRowsAhead = 4;
constexpr Index kMaxFetchedRowBytes = 4096;  // the processor follows a longer row by itself

// It works out one row of shares at a time, from the curves, and uses it for all channels.
template <class Real>
class Blender {
 public:
  Blender(PyArrayObject* means, PyArrayObject* values, nb::handle curves, nb::handle neighbours,
          Real least, const MeanRowLoops<Real>& loops)
      : least_(least), loops_(loops) {
    const int rank = PyArray_NDIM(means);
    require(PyArray_SAMESHAPE(means, values) && PyArray_ISBEHAVED(means) &&
                PyArray_ISBEHAVED_RO(values) && PyArray_TYPE(values) == PyArray_TYPE(means),
            "expected two arrays of one shape and dtype");
    const Index spatial = length_of(curves);
    require(spatial > 0 && spatial <= rank && length_of(neighbours) == spatial,
            "expected a curve and neighbours for each spatial axis");
    for (int i = 0; i < rank; ++i) {
      Axis axis{PyArray_DIM(means, i), PyArray_STRIDE(means, i), PyArray_STRIDE(values, i)};
      if (i < spatial - 1 || i == rank - 1) {
        const Index place = std::min<Index>(i, spatial - 1);
        read_spatial(axis, as_array(item(curves, place)), item(neighbours, place), means);
      }
      axes_.push_back(std::move(axis));
    }
    const Axis& row = axes_.back();
    require(row.length < 2 || (row.to == sizeof(Real) && row.from == sizeof(Real)),
            "the rows must be dense");
    outer_ = spatial - 1;
    earlier_.resize(spatial);
    Index most = 1;
    for (Index i = 0; i < outer_; ++i) earlier_[i + 1].reserve(most *= axes_[i].offsets.size());
    shares_.resize(row.length);
    ahead_ = outer_ ? kRowsAhead * axes_[outer_ - 1].to : 0;
  }

  // `scale` is the product of this tile's curves on the axes before `place`.
  void run(Byte* means, const Byte* values, Index place = 0, Real scale = 1) {
    if (place == outer_) return blend_rows(means, values, place, make_shares(scale));
    const Axis& axis = axes_[place];
    for (Index i = 0; i < axis.length; ++i) {
      std::vector<Real>& scales = earlier_[place + 1];
      scales.clear();
      for_earlier_tiles(place, scale, [&](Real theirs, Index offset) {
        const Index at = i - offset;
        if (at >= 0 && at < axis.length) scales.push_back(theirs * axis.curve[at]);
      });
      if (place == outer_ - 1) has_rows_ahead_ = i + kRowsAhead < axis.length;
      run(means + i * axis.to, values + i * axis.from, place + 1, scale * axis.curve[i]);
    }
  }

 private:
  struct Axis {
    Index length, to, from;  // the last two are the strides of the means and the values
    const Real* curve = nullptr;
    std::vector<Index> offsets = {};  // of the tiles that overlap this one, and its own 0
  };

  static void read_spatial(Axis& axis, PyArrayObject* curve, nb::handle offsets,
                           PyArrayObject* means) {
    require(PyArray_NDIM(curve) == 1 && PyArray_DIM(curve, 0) == axis.length &&
                PyArray_ISCARRAY_RO(curve) && PyArray_TYPE(curve) == PyArray_TYPE(means),
            "a bad curve");
    axis.curve = static_cast<const Real*>(PyArray_DATA(curve));
    for (Index i = 0; i < length_of(offsets); ++i) {
      const Index offset = integer_of(item(offsets, i));
      require(offset > -axis.length && offset < axis.length, "a neighbour does not overlap");
      axis.offsets.push_back(offset);
    }
  }

  // Visits, in reading order, the tiles before this one that cover the place reached so far. Each
  // has a scale, as in `run`, and an offset on the spatial axis number `place`.
  template <class Visit>
  void for_earlier_tiles(Index place, Real scale, Visit visit) const {
    const std::vector<Index>& offsets = (place == outer_ ? axes_.back() : axes_[place]).offsets;
    for (const Real theirs : earlier_[place]) {
      for (const Index offset : offsets) visit(theirs, offset);
    }
    for (const Index offset : offsets) {
      if (offset < 0) visit(scale, offset);
    }
  }

  // Returns how many elements, from the row's start, earlier tiles cover. Only those get a share.
  Index make_shares(Real scale) {
    const Axis& row = axes_.back();
    Real* const sums = shares_.data();
    Index covered = 0;
    for_earlier_tiles(outer_, scale, [&](Real theirs, Index offset) {
      const Index first = std::max<Index>(offset, 0),
                  stop = row.length + std::min<Index>(offset, 0);
      if (stop > covered) std::fill(sums + std::exchange(covered, stop), sums + stop, Real{0});
      loops_.add_weights(sums + first, row.curve + (first - offset), theirs, least_, stop - first);
    });
    loops_.to_shares(sums, row.curve, scale, least_, covered);
    return covered;
  }

  void blend_rows(Byte* means, const Byte* values, Index place, Index covered) const {
    const Axis& axis = axes_[place];
    if (&axis != &axes_.back()) {
      for (Index i = 0; i < axis.length; ++i) {
        blend_rows(means + i * axis.to, values + i * axis.from, place + 1, covered);
      }
      return;
    }
    const Index bytes = axis.length * sizeof(Real), done = covered * sizeof(Real);
    if (has_rows_ahead_)
      Footprint{means + ahead_, bytes}.prefetch(std::min(bytes, kMaxFetchedRowBytes));
    loops_.approach(reinterpret_cast<Real*>(means), reinterpret_cast<const Real*>(values),
                    shares_.data(), covered);
    std::memcpy(means + done, values + done, bytes - done);
  }

  const Real least_;
  const MeanRowLoops<Real>& loops_;
  std::vector<Axis> axes_;
  Index outer_;                             // how many spatial axes lie before the rows
  std::vector<std::vector<Real>> earlier_;  // by spatial axis, the scales of the earlier tiles
  std::vector<Real> shares_;
  Index ahead_;  // bytes from a row of the means to the one to prefetch
  bool has_rows_ahead_ = false;
};

}  // namespace

nb::object blend_tile(nb::handle means, nb::handle values, nb::handle curves, nb::handle neighbours,
                      nb::handle least) {
  PyArrayObject *const to = as_array(means), *const from = as_array(values);
  const auto blend = [&](auto floor, const auto& loops) {
    Blender<decltype(floor)> blender(to, from, curves, neighbours, floor, loops);
    without_gil([&] { blender.run(bytes_of(to), bytes_of(from)); });
  };
  if (PyArray_TYPE(to) == NPY_FLOAT) {
    blend(static_cast<float>(nb::cast<double>(least)), pick_mean_loops().floats);
  } else {
    require(PyArray_TYPE(to) == NPY_DOUBLE, "expected float32 or float64");
    blend(nb::cast<double>(least), pick_mean_loops().doubles);
  }
  return nb::none();
}

}  // namespace augpad
