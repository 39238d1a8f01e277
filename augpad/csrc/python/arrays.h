// NumPy arrays, for bindings.cpp alone. NumPy's C API costs half as much per call as nb::ndarray.
#pragma once

#include <nanobind/nanobind.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include "gather/plan.h"

namespace nb = nanobind;

namespace augpad {
namespace {

PyArrayObject* as_array(nb::handle object) {
  if (!PyArray_Check(object.ptr())) throw nb::type_error("expected a NumPy array");
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

PyArray_Descr* as_dtype(nb::handle object) {
  if (!PyArray_DescrCheck(object.ptr())) throw nb::type_error("expected a NumPy dtype");
  auto* dtype = reinterpret_cast<PyArray_Descr*>(object.ptr());
  require(PyDataType_ISLEGACY(dtype) && !PyDataType_REFCHK(dtype), "the dtype holds references");
  return dtype;
}

nb::handle dtype_of(PyArrayObject* array) {
  return reinterpret_cast<PyObject*>(PyArray_DESCR(array));
}

bool has_dtype(PyArrayObject* array, nb::handle dtype) {
  return dtype_of(array).is(dtype) || dtype_of(array).equal(dtype);
}

Byte* bytes_of(PyArrayObject* array) { return static_cast<Byte*>(PyArray_DATA(array)); }

nb::object new_array(nb::handle dtype, int rank, const npy_intp* shape, const npy_intp* strides) {
  PyObject* array =
      PyArray_NewFromDescr(&PyArray_Type, reinterpret_cast<PyArray_Descr*>(dtype.inc_ref().ptr()),
                           rank, shape, strides, nullptr, 0, nullptr);
  if (!array) throw nb::python_error();
  return nb::steal(array);
}

PyArrayObject* as_integers(nb::handle object, int rank) {
  PyArrayObject* array = as_array(object);
  require(PyArray_NDIM(array) == rank && PyArray_ISSIGNED(array) && PyArray_ITEMSIZE(array) == 8 &&
              PyArray_ISCARRAY_RO(array),
          "expected a contiguous int64 array of another rank");
  return array;
}

const Index* integers_of(PyArrayObject* array) { return static_cast<Index*>(PyArray_DATA(array)); }

}  // namespace
}  // namespace augpad
