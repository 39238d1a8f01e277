// NumPy arrays. NumPy's C API costs half as much per call as nb::ndarray.
#pragma once

#include <nanobind/nanobind.h>

// NumPy's table of functions is static, so this relies on the module being compiled as one file.
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include "basics.h"

namespace nb = nanobind;

namespace augpad {

inline PyArrayObject* as_array(nb::handle object) {
  if (!PyArray_Check(object.ptr())) throw nb::type_error("expected a NumPy array");
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

inline PyArray_Descr* as_dtype(nb::handle object) {
  if (!PyArray_DescrCheck(object.ptr())) throw nb::type_error("expected a NumPy dtype");
  auto* dtype = reinterpret_cast<PyArray_Descr*>(object.ptr());
  require(PyDataType_ISLEGACY(dtype) && !PyDataType_REFCHK(dtype) && !PyDataType_HASSUBARRAY(dtype),
          "the dtype holds references");
  return dtype;
}

inline nb::handle dtype_of(PyArrayObject* array) {
  return reinterpret_cast<PyObject*>(PyArray_DESCR(array));
}

inline Byte* bytes_of(PyArrayObject* array) { return static_cast<Byte*>(PyArray_DATA(array)); }

// With `data`, a read-only view of it.
inline nb::object new_array(nb::handle dtype, int rank, const npy_intp* shape,
                            const npy_intp* strides, void* data = nullptr) {
  PyObject* array =
      PyArray_NewFromDescr(&PyArray_Type, reinterpret_cast<PyArray_Descr*>(dtype.inc_ref().ptr()),
                           rank, shape, strides, data, 0, nullptr);
  if (!array) throw nb::python_error();
  return nb::steal(array);
}

inline nb::object new_integers(npy_intp rows, npy_intp columns) {
  const npy_intp shape[] = {rows, columns};
  return new_array(nb::steal(reinterpret_cast<PyObject*>(PyArray_DescrFromType(NPY_INT64))), 2,
                   shape, nullptr);
}

inline bool holds_integers(PyArrayObject* array, int rank) {
  return PyArray_NDIM(array) == rank && PyArray_ISSIGNED(array) && PyArray_ITEMSIZE(array) == 8 &&
         PyArray_ISCARRAY_RO(array);
}

inline PyArrayObject* as_integers(nb::handle object, int rank) {
  require(holds_integers(as_array(object), rank), "expected a contiguous int64 array");
  return as_array(object);
}

inline Index* integers_of(PyArrayObject* array) { return static_cast<Index*>(PyArray_DATA(array)); }

// As `memory_order` in arrays/_arrays.py tells it of a tensor.
inline bool is_channels_last(PyArrayObject* array) {
  const int rank = PyArray_NDIM(array);
  if (rank < 4 || rank > 5 || PyArray_IS_C_CONTIGUOUS(array)) return false;
  Index stride = PyArray_ITEMSIZE(array);
  for (int i = rank; i--;) {
    const int axis = i == rank - 1 ? 1 : i == 0 ? 0 : i + 1;
    if (PyArray_DIM(array, axis) != 1 && PyArray_STRIDE(array, axis) != stride) return false;
    stride *= PyArray_DIM(array, axis);
  }
  return true;
}

}  // namespace augpad
