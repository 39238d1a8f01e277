// Runs a pad function whose work `Dispatcher` in padding/_dispatch.py has prepared.
#include "python/entries.h"
#include "python/tasks.h"

namespace augpad {
namespace {

constexpr int kMaxFunctionDepth = 6;
constexpr std::size_t kMaxWords = 512;

// Spells out arguments, types included: 1, 1.0 and True hash alike but do not pad alike.
struct Fingerprint {
  Text text;
  SmallVector<Index, 16> integers;

  // False if it cannot be spelled out. Among `numbers`, integers go to `integers` instead.
  bool add(PyObject* value, bool is_numbers, int depth = 0) {
    if (depth > kMaxFunctionDepth || text.size() > kMaxWords) return false;
    if (is_numbers && (PyLong_CheckExact(value) ||
                       (PyArray_IsScalar(value, Integer) && !PyArray_IsScalar(value, Timedelta)))) {
      int overflow;
      integers.add(PyLong_AsLongLongAndOverflow(value, &overflow));
      text.put(Py_Ellipsis);
      return !overflow;
    }
    if (PyTuple_CheckExact(value) || PyList_CheckExact(value)) {
      const auto sequence = steady(value);
      const Py_ssize_t count = PySequence_Fast_GET_SIZE(sequence.ptr());
      PyObject** const items = PySequence_Fast_ITEMS(sequence.ptr());
      text.put(Py_TYPE(value), count);
      return std::all_of(items, items + count,
                         [&](PyObject* item) { return add(item, is_numbers, depth + 1); });
    }
    if (PyDict_CheckExact(value)) {
      const auto dict = steady(value);
      text.put(Py_TYPE(value), PyDict_GET_SIZE(dict.ptr()));
      PyObject *key, *item;
      for (Py_ssize_t at = 0; PyDict_Next(dict.ptr(), &at, &key, &item);) {
        if (!add(key, false, depth + 1) || !add(item, false, depth + 1)) return false;
      }
      return true;
    }
    if (PyFloat_CheckExact(value)) {
      const double real = PyFloat_AS_DOUBLE(value);
      return text.put(Py_TYPE(value)), text.put_bytes(&real, sizeof real), true;
    }
    if (PyArray_CheckExact(value)) return add_array(as_array(value), is_numbers);
    if (value == Py_None || PyLong_Check(value) || PyUnicode_Check(value))
      return text.put_plain(value);
    if (!PyArray_CheckAnyScalarExact(value)) return false;
    text.put(Py_TYPE(value));
    return add_array(as_array(checked(PyArray_FROM_O(value))), false);
  }

  bool add_array(PyArrayObject* array, bool is_numbers) {
    if (!PyArray_ISNUMBER(array) || !PyArray_ISCARRAY_RO(array) ||
        PyArray_SIZE(array) > Index{kMaxWords})
      return false;
    text.put(&PyArray_Type, PyArray_TYPE(array));
    text.put_bytes(PyArray_DIMS(array), PyArray_NDIM(array) * sizeof(npy_intp));
    if (is_numbers && holds_integers(array, 1)) {
      for (Index i = 0; i < PyArray_SIZE(array); ++i) integers.add(integers_of(array)[i]);
    } else {
      text.put_bytes(bytes_of(array), PyArray_NBYTES(array));
    }
    return true;
  }
};

bool may_overlap(PyArrayObject* a, PyArrayObject* b) {
  const auto bounds = [](PyArrayObject* array) {
    auto low = reinterpret_cast<std::uintptr_t>(bytes_of(array)),
         high = low + PyArray_ITEMSIZE(array);
    for (int i = 0; i < PyArray_NDIM(array); ++i) {
      (PyArray_STRIDE(array, i) < 0 ? low : high) +=
          (PyArray_DIM(array, i) - 1) * PyArray_STRIDE(array, i);
    }
    return std::pair(low, high);
  };
  return bounds(a).first < bounds(b).second && bounds(b).first < bounds(a).second;
}

}  // namespace

nb::object fingerprint(nb::handle numbers, nb::handle arguments, nb::handle rank,
                       nb::handle order) {
  Fingerprint print;
  if (!print.add(numbers.ptr(), true) || !print.add(arguments.ptr(), false)) return nb::none();
  print.text.put(integer_of(rank));
  for (Index i = 0; !order.is_none() && i < length_of(order); ++i)
    print.text.put(integer_of(item(order, i)));
  return nb::make_tuple(print.text.bytes(),
                        tuple_of(print.integers.begin(), print.integers.size()));
}

nb::object apply_function(nb::handle state, nb::handle source, nb::handle numbers,
                          nb::handle arguments, nb::handle out, nb::handle kind) {
  PyArrayObject* const array = as_array(source);
  if (!out.is_none() && !(PyArray_CheckExact(out.ptr()) && PyArray_IS_C_CONTIGUOUS(as_array(out)) &&
                          !may_overlap(array, as_array(out)))) {
    return nb::none();
  }
  Arena arena;
  const Source memory(array, arena);
  const int rank = memory.view.rank;
  Fingerprint print;
  for (int i = 0; i < rank; ++i) print.integers.add(memory.view.shape[i]);
  if (!print.add(numbers.ptr(), true) || !print.add(arguments.ptr(), false)) return nb::none();
  print.text.put(rank);
  if (out.is_none() && kind.is_none() && PyArray_ISFORTRAN(array)) {
    for (int i = rank; i--;) print.text.put(i);
  } else if (!kind.is_none() && is_channels_last(array)) {
    for (int i = 0; i < rank; ++i) print.text.put(i == rank - 1 ? 1 : i == 0 ? 0 : i + 1);
  }
  const nb::handle second = kind.is_none() ? nb::handle(memory.dtype) : kind;
  const nb::object variants = print.text.look_up(item(state, 0), item(state, 1), second);
  if (!variants.is_valid()) return nb::none();
  const auto found =
      find_variant<ArrayRoute>(variants, print.integers.begin(), print.integers.size(), arena);
  if (!found.native || found.native->route.code().slots() > 0) return nb::none();
  if (!found.native->route.has_passes()) {
    if (!out.is_none() || !kind.is_none()) return nb::none();
    return call(attribute(found.variant, AUGPAD_NAME("run_procedure")), source,
                tuple_of(print.integers.begin(), print.integers.size()));
  }

  const ArrayRoute& route = *found.native;
  Tasks tasks(arena);
  const Parameters parameters = tasks.evaluate(route.route.code(), found.registers, {}, 1);
  nb::object result = tasks.add(route, memory, {}, parameters, {out, -1});
  if (!out.is_none() && !result.is(out)) return nb::none();  // Python says what is wrong with it
  tasks.run();
  return route.finish.is_none() ? result : call(route.finish, result);
}

}  // namespace augpad
