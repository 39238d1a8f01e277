// Checks the arrays of batch/_polygons.py's `Rings`, for the functions that move and draw them.
#include "python/rings.h"

#include <cstring>

namespace augpad {

Rings read_rings(nb::handle vertex_array, nb::handle end_array) {
  PyArrayObject *const vertices = as_array(vertex_array), *const ends = as_integers(end_array, 1);
  require(PyArray_TYPE(vertices) == NPY_FLOAT64 && PyArray_ISCARRAY_RO(vertices) &&
              PyArray_NDIM(vertices) == 2 && PyArray_DIM(vertices, 1) == 2,
          "expected dense rows of two float64");
  const auto* const first = static_cast<const Vertex*>(PyArray_DATA(vertices));
  Rings rings{{first, first + PyArray_DIM(vertices, 0)},
              {integers_of(ends), integers_of(ends) + PyArray_DIM(ends, 0)}};
  require(std::is_sorted(rings.ends.begin(), rings.ends.end()) &&
              (rings.ends.empty() ||
               (rings.ends[0] >= 0 && rings.ends.back() == PyArray_DIM(vertices, 0))),
          "the rings do not end among the vertices");
  return rings;
}

nb::tuple arrays_of(const Rings& rings) {
  const auto copy_of = [](const auto& rows, int type, int rank) {
    const npy_intp shape[] = {static_cast<npy_intp>(rows.size()), 2};
    nb::object array = checked(PyArray_SimpleNew(rank, shape, type));
    if (!rows.empty())
      std::memcpy(bytes_of(as_array(array)), rows.data(), PyArray_NBYTES(as_array(array)));
    return array;
  };
  return nb::make_tuple(copy_of(rings.vertices, NPY_FLOAT64, 2), copy_of(rings.ends, NPY_INT64, 1));
}

void fill_rings(nb::handle vertices, nb::handle ends, nb::handle owner_array, nb::handle target) {
  const Rings rings = read_rings(vertices, ends);
  PyArrayObject *const given = as_integers(owner_array, 1), *const planes = as_array(target);
  const std::vector<Index> owners(integers_of(given), integers_of(given) + PyArray_DIM(given, 0));
  require(PyArray_TYPE(planes) == NPY_UINT8 && PyArray_ISCARRAY(planes) &&
              PyArray_NDIM(planes) == 3 && owners.size() == rings.ends.size(),
          "expected dense planes of uint8, and an owner for each ring");
  const Index count = PyArray_DIM(planes, 0), height = PyArray_DIM(planes, 1),
              width = PyArray_DIM(planes, 2);
  for (Index owner : owners) require(owner >= 0 && owner < count, "a ring has no plane");
  Byte* const pixels = bytes_of(planes);
  if (width > 0) without_gil([&] { fill(rings, owners.data(), pixels, height, width); });
}

}  // namespace augpad
