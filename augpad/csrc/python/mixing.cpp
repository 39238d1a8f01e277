// Checks the arrays that ops/_mix.py hands to the mixing kernel.
#include "mix.h"
#include "passes/spec.h"
#include "pool.h"
#include "python/arrays.h"
#include "python/entries.h"

namespace augpad {

nb::object mix_batch(nb::handle source_array, nb::handle target_array, nb::handle scalar,
                     nb::handle table_array, nb::handle shift, nb::handle threads) {
  PyArrayObject *const source = as_array(source_array), *const target = as_array(target_array);
  PyArrayObject* const table = as_integers(table_array, 2);
  const Scalar type = scalar_named(nb::str(scalar).c_str());
  const Index size = PyDataType_ELSIZE(as_dtype(dtype_of(source)));
  require(PyArray_NDIM(source) == 6 && PyArray_SAMESHAPE(source, target) &&
              PyArray_ISCARRAY_RO(source) && PyArray_ISCARRAY(target) &&
              dtype_of(source).equal(dtype_of(target)),
          "expected two dense arrays of six axes");
  const npy_intp* const shape = PyArray_DIMS(source);
  const Index samples = shape[0];
  require(PyArray_DIM(table, 0) == 5 && PyArray_DIM(table, 1) == samples, "a bad table");
  // A copy, as another thread could change the table once it has been checked.
  const std::vector<Index> draws(integers_of(table), integers_of(table) + 5 * samples);
  const auto row = [&](Index i) { return draws.data() + i * samples; };
  const MixJob job{bytes_of(source),
                   bytes_of(target),
                   type,
                   size,
                   samples,
                   {shape[1], shape[2], shape[3], shape[4], shape[5]},
                   {row(0), row(1), row(2), row(3), row(4)},
                   integer_of(shift)};
  const int most = static_cast<int>(std::clamp<Index>(integer_of(threads), 1, kMaxThreads));
  without_gil([&] { mix(job, most); });
  return nb::none();
}

}  // namespace augpad
