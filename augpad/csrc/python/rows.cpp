#include "python/rows.h"

#include "python/calls.h"

namespace augpad {
namespace {

constexpr Index kLargestCoordinate = Index{1} << 40;  // so that sums of ints are exact in a double

bool is_plain_sequence(nb::handle value) {
  return PyList_CheckExact(value.ptr()) || PyTuple_CheckExact(value.ptr());
}

template <class Make>
nb::object new_sequence(bool is_tuple, Index count, Make make) {
  nb::object sequence = checked(is_tuple ? PyTuple_New(count) : PyList_New(count));
  for (Index i = 0; i < count; ++i)
    PySequence_Fast_ITEMS(sequence.ptr())[i] = make(i).release().ptr();
  return sequence;
}

}  // namespace

Index ListedTable::read_lengths(nb::handle rows, Index* lengths) {
  const auto sequence = steady(rows);
  lengths[0] = PySequence_Fast_GET_SIZE(sequence.ptr());
  if (lengths[0] == 0) return 1;
  PyObject* const first = PySequence_Fast_GET_ITEM(sequence.ptr(), 0);
  if (PyLong_Check(first) || PyFloat_Check(first) || PyUnicode_Check(first)) return 1;
  lengths[1] = PyObject_Length(first);
  if (lengths[1] < 0) PyErr_Clear();  // it is a number of NumPy's or torch's
  return lengths[1] < 0 ? 1 : 2;
}

bool ListedTable::read(nb::handle rows, const Index* shape, int rank, Index coordinates,
                       Arena& arena) {
  if (!is_plain_sequence(rows) || rank < 1 || rank > 2) return false;
  shape_ = shape, rank_ = rank, count_ = rank == 1 ? 1 : shape[0], columns_ = shape[rank - 1];
  coordinates_ = std::min(coordinates, columns_), has_triples_ = coordinates > 4;
  is_tuple_ = has_tuples_ = PyTuple_CheckExact(rows.ptr());
  const nb::object outer = checked(PySequence_Tuple(rows.ptr()));
  if (length_of(outer) != shape[0]) return false;
  rows_ = outer;
  if (rank == 2) {
    for (Index row = 0; row < count_; ++row) {
      if (!is_plain_sequence(item(outer, row))) return false;
    }
    has_tuples_ = PyTuple_CheckExact(item(outer, 0).ptr());
    rows_ = new_sequence(
        true, count_, [&](Index row) { return checked(PySequence_Tuple(item(outer, row).ptr())); });
    for (Index row = 0; row < count_; ++row) {
      if (length_of(item(rows_, row)) != columns_) return false;
    }
  }
  values_ = arena.take<double>(count_ * columns_);
  are_integers_ = arena.take<Index>(count_);
  strides_ = arena.take<Index>(2);
  strides_[0] = columns_ * sizeof(double), strides_[rank - 1] = sizeof(double);
  for (Index row = 0, number = 0; row < count_; ++row) {
    const nb::handle cells = rank == 1 ? rows_ : item(rows_, row);
    are_integers_[row] = true;
    for (Index column = 0; column < columns_; ++column, ++number) {
      PyObject* const cell = item(cells, column).ptr();
      if (column >= coordinates_) {
        values_[number] = static_cast<double>(number);
      } else if (PyFloat_CheckExact(cell)) {
        values_[number] = PyFloat_AS_DOUBLE(cell), are_integers_[row] &= is_flag(column);
      } else {
        int overflow = 1;
        const Index whole =
            PyLong_CheckExact(cell) ? PyLong_AsLongLongAndOverflow(cell, &overflow) : 0;
        if (overflow || whole > kLargestCoordinate || whole < -kLargestCoordinate) return false;
        values_[number] = static_cast<double>(whole);
      }
    }
  }
  return true;
}

nb::handle ListedTable::cell(Index number) const {
  return rank_ == 1 ? item(rows_, number) : item(item(rows_, number / columns_), number % columns_);
}

nb::object ListedTable::rebuilt(const double* moved, bool keeps_integers) const {
  const auto make_row = [&](Index row) {
    return new_sequence(has_tuples_, columns_, [&](Index column) {
      const double value = moved[row * columns_ + column];
      if (column >= coordinates_) {
        require(value >= 0 && value < static_cast<double>(count_ * columns_),
                "a pass has changed a label");
        return nb::borrow(cell(static_cast<Index>(value)));
      }
      const bool may_be_integer = is_flag(column)
                                      ? PyLong_Check(cell(row * columns_ + column).ptr())
                                      : keeps_integers && are_integers_[row];
      const bool is_integer = may_be_integer && std::abs(value) < 0x1p53 &&
                              static_cast<double>(static_cast<Index>(value)) == value;
      return checked(is_integer ? PyLong_FromLongLong(static_cast<Index>(value))
                                : PyFloat_FromDouble(value));
    });
  };
  return rank_ == 1 ? make_row(0) : new_sequence(is_tuple_, count_, make_row);
}

Index count_rows(nb::handle value, nb::handle seen) {
  if (is_plain_sequence(value)) return PyObject_Length(value.ptr());
  const bool has_rows =
      seen.is_valid() && PyArray_Check(seen.ptr()) && PyArray_NDIM(as_array(seen)) > 0;
  return has_rows ? PyArray_DIM(as_array(seen), 0) : -1;
}

nb::object take_rows(nb::handle value, const Index* rows, Index count) {
  if (is_plain_sequence(value)) {
    const nb::object all = checked(PySequence_Tuple(value.ptr()));
    return new_sequence(PyTuple_CheckExact(value.ptr()), count,
                        [&](Index i) { return nb::borrow(item(all, rows[i])); });
  }
  PyArrayObject* const array = PyArray_CheckExact(value.ptr()) ? as_array(value) : nullptr;
  if (!array || !PyArray_IS_C_CONTIGUOUS(array) || PyDataType_REFCHK(PyArray_DESCR(array))) {
    const nb::object picks = new_integers(1, count);
    std::copy_n(rows, count, integers_of(as_array(picks)));
    return call(helpers.take_rows, value, nb::object(picks[nb::int_(0)]));
  }
  const int rank = PyArray_NDIM(array);
  require(rank > 0 && (count == 0 || rows[count - 1] < PyArray_DIM(array, 0)), "a row is missing");
  npy_intp shape[NPY_MAXDIMS];
  std::copy_n(PyArray_DIMS(array), rank, shape);
  shape[0] = count;
  nb::object taken = new_array(dtype_of(array), rank, shape, nullptr);
  const Index bytes = count == 0 ? 0 : PyArray_NBYTES(as_array(taken)) / count;
  for (Index i = 0; i < count && bytes > 0; ++i)
    std::memcpy(bytes_of(as_array(taken)) + i * bytes, bytes_of(array) + rows[i] * bytes, bytes);
  return taken;
}

}  // namespace augpad
