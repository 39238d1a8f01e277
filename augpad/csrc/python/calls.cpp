#include "python/calls.h"

namespace augpad {

Helpers helpers{};

namespace {

constexpr int kMaxDepth = 32;
constexpr Index kListed = 2;           // the place of that flag in a `Layout`
constexpr Index kMaxValues = 1 << 22;  // past which support/_limits.py refuses the call

bool is_sequence(PyObject* value) { return PyList_Check(value) || PyTuple_Check(value); }

bool is_number(PyObject* value) {
  return PyLong_Check(value) || PyFloat_Check(value) || PyArray_IsScalar(value, Integer) ||
         PyArray_IsScalar(value, Floating);
}

bool is_scalar(PyObject* value) { return is_number(value) || PyUnicode_Check(value); }

struct ScalarRow {
  Index length = 0;  // or 0 for anything but a sequence of scalars
  bool starts_with_number = false;
};

ScalarRow as_row(PyObject* value) {
  if (!is_sequence(value)) return {};
  const auto sequence = steady(value);
  PyObject** const items = PySequence_Fast_ITEMS(sequence.ptr());
  const Index length = PySequence_Fast_GET_SIZE(sequence.ptr());
  if (length == 0 || !std::all_of(items, items + length, is_scalar)) return {};
  return {length, is_number(items[0])};
}

// A container like `model`. `next` gives its values in turn.
template <class Next>
nb::object refill(nb::handle model, Index count, Next next) {
  const bool is_tuple = PyTuple_CheckExact(model.ptr());
  nb::object values = checked(is_tuple ? PyTuple_New(count) : PyList_New(count));
  for (Index i = 0; i < count; ++i) PySequence_Fast_ITEMS(values.ptr())[i] = next().release().ptr();
  return is_tuple || PyList_CheckExact(model.ptr()) ? values
                                                    : call(helpers.refilled, model, values);
}

nb::object copy_lists(nb::handle value, int depth) {
  if (!is_sequence(value.ptr()) || depth > kMaxDepth) return nb::borrow(value);
  const nb::object items = checked(PySequence_Tuple(value.ptr()));
  Index i = 0;
  return refill(value, length_of(items), [&] { return copy_lists(item(items, i++), depth + 1); });
}

}  // namespace

bool Walk::read(nb::handle call, nb::handle layout, bool is_indexed, nb::handle unread_names) {
  require(PyDict_Check(unread_names.ptr()), "expected a dict");
  if (PyDict_GET_SIZE(unread_names.ptr()) > 0) unread_names_ = unread_names;
  lists_are_samples_ = length_of(layout) > kListed && item(layout, kListed).is(Py_True);
  if (!add_fields(layout)) return false;
  text_.put(is_indexed);
  return add(call.ptr(), nullptr, 0);
}

// Those of a `Layout`, or of the `History` in one.
// Most are None or a bool, and those share one word.
bool Walk::add_fields(nb::handle fields) {
  const Index count = length_of(fields);
  std::uint64_t kinds = 1;
  for (Index i = 0; i < count; ++i) {
    PyObject* const field = PyTuple_GET_ITEM(fields.ptr(), i);
    const int kind = field == Py_None ? 0 : field == Py_False ? 1 : field == Py_True ? 2 : 3;
    if (kinds >> 60) text_.put(std::exchange(kinds, 1));
    kinds = kinds << 2 | kind;
    if (kind < 3) continue;
    if (PyFloat_CheckExact(field)) {
      text_.put(Py_TYPE(field), bit_cast<Index>(PyFloat_AS_DOUBLE(field)));
    } else if (!(PyTuple_Check(field) ? add_fields(field) : text_.put_plain(field))) {
      return false;
    }
  }
  text_.put(kinds);
  return true;
}

void Walk::name(PyObject* object) {
  text_.put(object);
  if (named_ && PyList_Append(named_, object) < 0) throw nb::python_error();
}

bool Walk::add(PyObject* value, PyObject* key, int depth) {
  const std::size_t node = nodes_.size();
  nodes_.add(nb::borrow(value), nb::borrow(key), nb::object(), node + 1);
  if (const nb::object unread = key && unread_names_ ? entry(unread_names_, key) : nb::object()) {
    if (unread.is(Py_False)) return true;
    if (PyList_CheckExact(value)) return add_polygons(node, lists_are_samples_);
  }
  // Annotations have ints in some places and floats in others, which no rule tells apart.
  name(reinterpret_cast<PyObject*>(PyFloat_CheckExact(value) ? &PyLong_Type : Py_TYPE(value)));
  if (PyArray_CheckExact(value)) {
    nodes_[node].seen = nb::borrow(value);
    return add_array(as_array(value));
  }
  if (is_sequence(value) || PyDict_Check(value)) {
    if (depth > 0 && !PyDict_Check(value) && add_table(value)) return !is_too_large();
    if (depth > kMaxDepth || is_too_large() || !add_children(value, depth + 1)) return false;
    nodes_[node].end = nodes_.size();
    return true;
  }
  return value == Py_None || is_scalar(value) || add_other(node);
}

bool Walk::add_children(PyObject* container, int depth) {
  // Looking at a child may run Python code, so sizes are read anew, and the end is marked.
  if (PyDict_Check(container)) {
    const nb::object plain = PyDict_CheckExact(container)
                                 ? nb::borrow(steady(container))
                                 : call(reinterpret_cast<PyObject*>(&PyDict_Type), container);
    PyObject *key, *value;
    for (Py_ssize_t at = 0; PyDict_Next(plain.ptr(), &at, &key, &value);) {
      if (!text_.put_plain(key) || !add(value, key, depth)) return false;
    }
  } else {
    const auto sequence = steady(container);
    const bool outside = lists_are_samples_;
    lists_are_samples_ &= !PyList_Check(container);
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(sequence.ptr()); ++i) {
      if (!add(PySequence_Fast_GET_ITEM(sequence.ptr(), i), nullptr, depth)) return false;
    }
    lists_are_samples_ = outside;
  }
  text_.put(Py_Ellipsis);
  return true;
}

bool Walk::add_polygons(std::size_t node, bool is_batch) {
  text_.put(Py_NotImplemented);
  nodes_[node].seen = nb::tuple();  // they have no shape
  if (!is_batch) return true;
  for (nb::handle sample : nb::tuple(nodes_[node].value)) {
    if (!PyList_CheckExact(sample.ptr())) return false;
    nodes_.add(nb::borrow(sample), nb::object(), nb::object(), nodes_.size() + 1);
    add_polygons(nodes_.size() - 1, false);
  }
  nodes_[node].end = nodes_.size();
  text_.put(Py_Ellipsis);
  return true;
}

// A row or a table of numbers is one node. So any count of boxes has one form, and so has any count
// of labels from four on. A shorter row cannot be a box, which the rules for roles ask.
bool Walk::add_table(PyObject* sequence) {
  const auto rows = steady(sequence);
  const ScalarRow whole = as_row(rows.ptr());
  const bool is_flat = whole.length > 0;
  const Index count = is_flat ? 1 : PySequence_Fast_GET_SIZE(rows.ptr());
  if (count == 0) return false;
  Index width = 4, cells = 0;
  for (Index i = 0; i < count && cells <= kMaxValues; ++i) {
    const ScalarRow row = is_flat ? whole : as_row(PySequence_Fast_GET_ITEM(rows.ptr(), i));
    if (row.length == 0) return false;
    width = std::min(width, row.starts_with_number ? row.length : 0);
    cells += row.length;
  }
  cells_ += cells + (is_flat ? 0 : count);
  text_.put(is_flat ? Py_True : Py_False, width);
  return true;
}

bool Walk::is_too_large() const { return static_cast<Index>(nodes_.size()) + cells_ > kMaxValues; }

bool Walk::add_array(PyArrayObject* array) {
  const PyArray_Descr* const dtype = PyArray_DESCR(array);
  const int rank = PyArray_NDIM(array);
  // The last length tells whether `boxes` holds boxes, and whether `masks` is empty.
  const Index last = rank > 0 ? std::min<Index>(PyArray_DIM(array, rank - 1), 4) : 0;
  text_.put(rank | last << 8 | is_channels_last(array) << 12 | PyArray_ISBYTESWAPPED(array) << 13 |
            Index{dtype->type_num} << 16 | static_cast<Index>(PyArray_ITEMSIZE(array)) << 32);
  return dtype->type_num >= 0 && dtype->type_num < NPY_NTYPES_LEGACY &&
         dtype->type_num != NPY_VOID && !PyArray_ISDATETIME(array);
}

bool Walk::add_other(std::size_t node) {
  const nb::handle value = nodes_[node].value;
  nb::object reader = entry(helpers.readers, value.type());
  if (!reader.is_valid()) reader = call(helpers.reader_for, value);
  if (PyBool_Check(reader.ptr())) return reader.is(Py_True);
  const nb::object found = call(reader, value);
  if (found.is_none()) return false;
  const nb::handle tag = item(found, 0), seen = item(found, 1);
  PyUnicode_CheckExact(tag.ptr()) ? static_cast<void>(text_.put_plain(tag.ptr())) : name(tag.ptr());
  nodes_[node].seen = nb::borrow(seen);
  if (PyArray_Check(seen.ptr())) return add_array(as_array(seen));
  text_.put(length_of(seen));
  return length_of(seen) <= kMaxRank;
}

void Walk::find_slots(nb::handle pattern, std::size_t node, Index* slots, Index count) const {
  if (PyLong_Check(pattern.ptr())) {
    const Index number = integer_of(pattern);
    require(number >= 0 && number < count, "a bad form");
    slots[number] = static_cast<Index>(node);
  } else if (PyTuple_Check(pattern.ptr())) {
    Index i = 0;
    for (std::size_t child = node + 1; child < nodes_[node].end; child = nodes_[child].end) {
      find_slots(item(pattern, i++), child, slots, count);
    }
    require(i == length_of(pattern), "a bad form");
  }
}

nb::object Walk::rebuild(nb::handle pattern, std::size_t node) const {
  const nb::object& model = nodes_[node].value;
  if (!PyTuple_Check(pattern.ptr())) return pattern.is(Py_Ellipsis) ? copy_lists(model, 0) : model;
  std::size_t child = node + 1;
  Index i = 0;
  const auto next = [&] {
    return rebuild(item(pattern, i++), std::exchange(child, nodes_[child].end));
  };
  if (!PyDict_CheckExact(model.ptr())) return refill(model, length_of(pattern), next);
  nb::object dict = checked(PyDict_New());
  while (child < nodes_[node].end) {
    PyObject* const key = nodes_[child].key.ptr();
    if (PyDict_SetItem(dict.ptr(), key, next().ptr()) < 0) throw nb::python_error();
  }
  return dict;
}

}  // namespace augpad
