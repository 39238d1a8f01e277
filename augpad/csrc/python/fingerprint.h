// Cache keys for a function's arguments, for bindings.cpp alone.
#pragma once

#include <algorithm>
#include <cstring>

#include "python/arrays.h"

namespace augpad {
namespace {

// Spells out arguments, types included: 1, 1.0 and True hash alike but do not pad alike.
class Fingerprint {
 public:
  bool add(PyObject* value, int depth = 0) {
    if (depth > 6 || !put(Py_TYPE(value))) return false;
    if (value == Py_None || PyBool_Check(value)) return put(value);
    if (PyLong_CheckExact(value)) {
      int overflow;
      return put(PyLong_AsLongLongAndOverflow(value, &overflow)) && !overflow;
    }
    if (PyFloat_CheckExact(value)) return put(PyFloat_AS_DOUBLE(value));
    if (PyUnicode_CheckExact(value)) {
      return PyUnicode_IS_ASCII(value) && put(PyUnicode_DATA(value), PyUnicode_GET_LENGTH(value));
    }
    if (PyTuple_CheckExact(value) || PyList_CheckExact(value)) {
      const Py_ssize_t count = PySequence_Fast_GET_SIZE(value);
      PyObject** items = PySequence_Fast_ITEMS(value);
      return put(count) && std::all_of(items, items + count,
                                       [&](PyObject* item) { return add(item, depth + 1); });
    }
    if (PyDict_CheckExact(value)) {
      PyObject *key, *item;
      for (Py_ssize_t at = 0; PyDict_Next(value, &at, &key, &item);) {
        if (!add(key, depth + 1) || !add(item, depth + 1)) return false;
      }
      return put(Py_Ellipsis);
    }
    if (PyArray_CheckAnyScalarExact(value) && !PyBytes_Check(value)) {
      const nb::object array = nb::steal(PyArray_FROM_O(value));
      if (!array.is_valid()) throw nb::python_error();
      return add(array.ptr(), depth + 1);
    }
    if (!PyArray_CheckExact(value)) return false;
    PyArrayObject* array = as_array(value);
    return PyArray_ISNUMBER(array) && PyArray_ISCARRAY_RO(array) && put(PyArray_TYPE(array)) &&
           add_layout(array) && put(bytes_of(array), PyArray_NBYTES(array));
  }

  bool add_layout(PyArrayObject* array) {
    const Py_ssize_t bytes = PyArray_NDIM(array) * sizeof(npy_intp);
    return put(PyArray_DIMS(array), bytes) && put(PyArray_STRIDES(array), bytes);
  }

  nb::bytes bytes() const { return nb::bytes(text_, length_); }

 private:
  template <class Value>
  bool put(Value value) {
    if (length_ + sizeof value > sizeof text_) return false;
    std::memcpy(text_ + length_, &value, sizeof value);
    length_ += sizeof value;
    return true;
  }

  bool put(const void* data, Py_ssize_t bytes) {
    if (!put(bytes) || length_ + bytes > sizeof text_) return false;
    if (bytes > 0) std::memcpy(text_ + length_, data, bytes);
    length_ += bytes;
    return true;
  }

  char text_[2048];
  std::size_t length_ = 0;
};

nb::object fingerprint(nb::handle array, nb::handle arguments) {
  Fingerprint print;
  if (!print.add_layout(as_array(array)) || !print.add(arguments.ptr())) return nb::none();
  return nb::make_tuple(print.bytes(), dtype_of(as_array(array)));
}

}  // namespace
}  // namespace augpad
