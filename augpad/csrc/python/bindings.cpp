// The Python module augpad._kernels.
#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "loops/loops.h"
#include "python/calls.h"
#include "python/entries.h"
#include "python/forms.h"
#include "python/rings.h"
#include "python/tasks.h"

namespace augpad {
namespace {

using Integers = std::vector<Index>;
using Names = std::vector<std::string>;
using CodeTuple = std::tuple<Integers, Integers, Integers, Integers, Names>;

// Code ---------------------------------------------------------------------------------------

// Null if the guards do not hold, or if an input is too large.
Value* start(const Code& code, nb::handle inputs, Arena& arena) {
  Integers integers;
  Value* const registers = arena.take<Value>(code.registers());
  const bool holds =
      read_inputs(inputs, integers) && code.start(integers.data(), integers.size(), registers);
  return holds ? registers : nullptr;
}

bool holds(const Code& code, nb::handle inputs) {
  Arena arena;
  return start(code, inputs, arena) != nullptr;
}

constexpr const char* kTooBig = "a size or position is too big: the limit is 2**61";

nb::object draw(const Code& code, nb::handle inputs, nb::sequence numbers, nb::tuple parts,
                bool numbered, Index samples) {
  Arena arena;
  Value* const registers = start(code, inputs, arena);
  require(registers != nullptr, kTooBig);
  std::vector<std::uint64_t> words;
  for (nb::handle number : numbers) words.push_back(word_of(number));
  require(static_cast<Index>(words.size()) >= code.sources() && code.slots() == 0,
          "each source needs a word");
  std::vector<KeyPart> key;
  for (nb::handle part : parts) {
    if (PyArray_Check(part.ptr())) {
      require(PyArray_DIM(as_integers(part, 1), 0) == samples, "a key needs a value per sample");
      key.push_back({0, integers_of(as_array(part))});
    } else {
      key.push_back({word_of(part), nullptr});
    }
  }
  nb::object table = new_integers(code.rows(), samples);
  code.finish(registers, {words.data(), key.data(), key.size(), numbered}, samples,
              reinterpret_cast<Value*>(integers_of(as_array(table))));
  return table;
}

// Routes -------------------------------------------------------------------------------------

Element to_element(nb::handle name_and_size) {
  const auto [name, size] = nb::cast<std::pair<std::string, Index>>(name_and_size);
  return {scalar_named(name), size};
}

// From one value, or from a list or tuple of them.
Setting to_setting(nb::handle given) {
  const bool is_several = PyList_Check(given.ptr()) || PyTuple_Check(given.ptr());
  Setting setting;
  for (nb::handle value : is_several ? nb::tuple(given) : nb::make_tuple(given)) {
    if (nb::bytes blob; nb::try_cast(value, blob)) {
      setting.texts.emplace_back(blob.c_str(), blob.size());
    } else if (PyUnicode_Check(value.ptr())) {
      setting.texts.push_back(nb::cast<std::string>(value));
    } else if (PyFloat_Check(value.ptr())) {
      setting.reals.push_back(nb::cast<double>(value));
    } else {
      setting.integers.push_back(integer_of(value));
    }
  }
  return setting;
}

// Each pass is a dict, as `route_arguments` in ops/_pass.py makes it.
void make_route(ArrayRoute* self, const CodeTuple& code, const std::vector<nb::dict>& described,
                int sample_axis, bool is_ragged, nb::object dtype) {
  std::vector<Route::Description> passes;
  for (const nb::dict& given : described) {
    Route::Description pass{nb::cast<std::string>(given["name"]),
                            {nb::cast<std::string>(given["letters"]),
                             to_element(given["source"]),
                             to_element(given["target"]),
                             nb::cast<std::vector<int>>(given["order"]),
                             {},
                             {}},
                            integer_of(given["first"]),
                            {}};
    for (const auto& [name, count] : nb::cast<nb::dict>(given["parameters"]))
      pass.parameters.emplace_back(nb::cast<std::string>(name), integer_of(count));
    for (const auto& [name, value] : nb::cast<nb::dict>(given["settings"]))
      pass.spec.settings[nb::cast<std::string>(name)] = to_setting(value);
    passes.push_back(std::move(pass));
  }
  new (self) ArrayRoute{Route(std::make_from_tuple<Code>(code), std::move(passes), is_ragged),
                        std::max(sample_axis, -1), dtype, nb::none(), nb::none()};
}

// The code's outputs for so many samples, each of which has a column of the choices.
Parameters evaluate(const Code& code, nb::handle inputs, nb::handle choices, Index samples,
                    Arena& arena) {
  Value* const registers = start(code, inputs, arena);
  require(registers != nullptr, kTooBig);
  Randomness made;
  nb::object table;
  if (code.slots() > 0) {
    table = checked(PyArray_FROMANY(choices.ptr(), NPY_INT64, 2, 2, NPY_ARRAY_CARRAY_RO));
    made.choices = integers_of(as_array(table));
    made.choices_stride = PyArray_DIM(as_array(table), 1);
    require(made.choices_stride == samples && PyArray_DIM(as_array(table), 0) >= code.slots(),
            "the choices do not fit the route");
  }
  return Tasks(arena).evaluate(code, registers, made, samples);
}

// For a GPU: the outputs that no draw changes, and a table with a row for each of the others.
nb::tuple tabulate(const Code& code, nb::handle inputs, nb::handle choices, Index samples) {
  require(code.sources() == 0 && samples >= 0, "the draws must have been made");
  Arena arena;
  const Parameters outputs = evaluate(code, inputs, choices, samples, arena);
  Integers shared;
  for (std::size_t i = 0; i < code.outputs().size(); ++i) {
    if (!code.outputs()[i].is_drawn) shared.push_back(outputs.integer(i));
  }
  nb::object table = new_integers(code.rows(), samples);
  std::memcpy(bytes_of(as_array(table)), outputs.table, code.rows() * samples * sizeof(Value));
  return nb::make_tuple(tuple_of(shared.data(), shared.size()), table);
}

nb::tuple move_rings(const ArrayRoute& route, nb::handle vertices, nb::handle ends,
                     nb::handle inputs, nb::handle choices) {
  Arena arena;
  Rings rings = read_rings(vertices, ends);
  route.route.move_rings(rings, evaluate(route.route.code(), inputs, choices, 1, arena));
  return arrays_of(rings);
}

nb::object run_route(const ArrayRoute& route, nb::handle array, nb::handle inputs,
                     nb::handle choices, nb::handle picks, nb::handle out) {
  Arena arena;
  const Source source(as_array(array), arena);
  const Indices indices(picks, arena);
  const Index samples = Tasks::count_samples(route, source, indices);
  require(samples >= 0, "the array does not suit the route");
  const Parameters parameters = evaluate(route.route.code(), inputs, choices, samples, arena);
  Tasks tasks(arena);
  nb::object result = tasks.add(route, source, indices, parameters, {out, -1});
  tasks.run();
  return result;
}

// Pillow -------------------------------------------------------------------------------------

// The start of the Arrow C data interface's ArrowArray.
struct ArrowArray {
  Index length, null_count, offset, buffer_count, child_count;
  void** buffers;
  ArrowArray** children;
};

// A view of an image that Pillow has exported, with dense rows of `pixel_bytes` a pixel.
nb::object view_arrow(nb::handle capsule, nb::handle shape, nb::handle dtype,
                      nb::handle pixel_bytes, nb::handle band_bytes) {
  const auto* array =
      static_cast<const ArrowArray*>(PyCapsule_GetPointer(capsule.ptr(), "arrow_array"));
  if (!array) throw nb::python_error();
  const int rank = static_cast<int>(length_of(shape));
  const npy_intp lengths[] = {integer_of(item(shape, 0)), integer_of(item(shape, 1)),
                              rank == 3 ? integer_of(item(shape, 2)) : 1};
  const npy_intp pixel = integer_of(pixel_bytes), band = integer_of(band_bytes);
  const npy_intp strides[] = {lengths[1] * pixel, pixel, band};
  require(rank <= 3 && array->length == checked_product(lengths[0], lengths[1]) &&
              array->offset == 0 &&
              (lengths[2] - 1) * band + PyDataType_ELSIZE(as_dtype(dtype)) <= pixel,
          "the export does not have this shape");
  if (array->child_count == 1) array = array->children[0];
  require(array->buffer_count == 2 && array->buffers[1], "the export has no pixels");
  nb::object view = new_array(dtype, rank, lengths, strides, array->buffers[1]);
  if (PyArray_SetBaseObject(as_array(view), capsule.inc_ref().ptr()) < 0) throw nb::python_error();
  return view;
}

// Functions that are called for each image skip nanobind's dispatch, which takes 50 ns. -------

template <class Body>
PyObject* translating_errors(Body body) {
  try {
    return body().release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const nb::builtin_exception& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  } catch (const Unreadable& error) {
    raise_os_error(error);
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  }
  return nullptr;
}

template <auto Function, std::size_t... Places>
PyObject* enter(PyObject*, PyObject* const* arguments, Py_ssize_t count) {
  return translating_errors([&] {
    if (count != sizeof...(Places)) throw nb::type_error("the wrong number of arguments");
    return Function(arguments[Places]...);
  });
}

// Runs a transform that is one segment without the Python frames, a quarter of a small call.
PyObject* call_transform(PyObject* self, PyObject* inputs, PyObject* keywords) {
  return translating_errors([&] {
    const nb::object segment = attribute(self, AUGPAD_NAME("_segment"));
    nb::object state = segment.is_none() ? segment : attribute(segment, AUGPAD_NAME("state"));
    if (state.is_none() && !segment.is_none())
      state = call(attribute(segment, AUGPAD_NAME("make_state")));
    nb::object named = nb::borrow(keywords), key;
    if (keywords && (key = entry(keywords, AUGPAD_NAME("key")))) {
      named = PyDict_GET_SIZE(keywords) > 1 ? checked(PyDict_Copy(keywords)) : nb::object();
      if (named && PyDict_DelItem(named.ptr(), AUGPAD_NAME("key")) < 0) throw nb::python_error();
    }
    if (!state.is_none()) {
      nb::object result = call_segment(state, inputs, named, key ? key.ptr() : Py_None);
      if (!result.is_none()) return result;
    }
    const nb::object method = attribute(self, AUGPAD_NAME("__call__"));
    return checked(
        without_unwinding([&] { return PyObject_Call(method.ptr(), inputs, keywords); }));
  });
}

template <auto Function, std::size_t... Places>
PyMethodDef fast(const char* name) {
  return {name,
          reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(enter<Function, Places...>)),
          METH_FASTCALL, nullptr};
}

}  // namespace
}  // namespace augpad

NB_MODULE(_kernels, module) {
  using namespace augpad;
  if (const char* lack = what_the_processor_lacks()) throw nb::import_error(lack);
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  // Caches hold routes until the interpreter ends, which is no leak.
  nb::set_leak_warnings(false);
  const auto maybe = nb::arg().none();

  static PyMethodDef functions[] = {
      fast<run_segment, 0, 1, 2, 3, 4, 5>("run"),      fast<signature, 0, 1, 2, 3>("signature"),
      fast<apply_function, 0, 1, 2, 3, 4, 5>("apply"), fast<fingerprint, 0, 1, 2, 3>("fingerprint"),
      fast<mix_batch, 0, 1, 2, 3, 4, 5>("mix"),        fast<blend_tile, 0, 1, 2, 3, 4>("blend"),
      fast<view_arrow, 0, 1, 2, 3, 4>("view_arrow"),   {}};
  if (PyModule_AddFunctions(module.ptr(), functions) < 0) throw nb::python_error();
  module.attr("simd") = kLevelNames[static_cast<int>(level())];
  module.attr("narrowest_simd") = kLevelNames[static_cast<int>(Level::AUGPAD_FOR_BASELINE)];
  module.def("set_thread_policy", set_thread_policy);
  module.def("cut_rings", [](nb::handle vertices, nb::handle ends, double left, double top,
                             double right, double bottom) {
    Rings rings = read_rings(vertices, ends);
    cut(rings, {left, top}, {right, bottom});
    return arrays_of(rings);
  });
  module.def("fill_rings", fill_rings);
  module.def("prepare_for_exit", prepare_for_exit);
  // `__call__` stays in Python, where torch.compile and subclasses find it. Python resets the slot
  // if that is ever replaced.
  module.def("call_natively", [](nb::type_object cls) {
    reinterpret_cast<PyTypeObject*>(cls.ptr())->tp_call = call_transform;
  });
  module.def("set_helpers", [](nb::kwargs given) {
    const auto kept = [&](const char* name) { return nb::object(given[name]).release().ptr(); };
    helpers = {kept("readers"),     kept("reader_for"), kept("refilled"),     kept("host_key"),
               kept("global_word"), kept("torch_word"), kept("read_picture"), kept("lazy_image"),
               kept("take_rows"),   kept("outer_seed")};
  });

  add_image_files(module);
  nb::class_<Form>(module, "Form").def(nb::init<nb::handle>()).def_ro("source", &Form::source);
  using Object = nb::object;
  nb::class_<SegmentState>(module, "SegmentState")
      .def(nb::init<Object, Object, Object, Object, Object, Object, Object>(), nb::arg("forms"),
           nb::arg("layout"), nb::arg("unread_names"), nb::arg("checked_forms"),
           nb::arg("next_words"), nb::arg("seeds"), nb::arg("numbers"));
  nb::class_<Code>(module, "Code")
      .def(nb::init<const Integers&, const Integers&, const Integers&, const Integers&,
                    const Names&>())
      .def("holds", holds)
      .def("draw", draw)
      .def("tabulate", tabulate, nb::arg(), maybe, nb::arg());
  nb::class_<ArrayRoute>(module, "Route")
      .def("__init__", make_route, nb::arg(), nb::arg(), nb::arg(), nb::arg(), maybe)
      .def("holds", [](const ArrayRoute& route,
                       nb::handle inputs) { return holds(route.route.code(), inputs); })
      .def("run", run_route, nb::arg(), nb::arg(), maybe, maybe, maybe)
      .def("move_rings", move_rings, nb::arg(), nb::arg(), nb::arg(), maybe)
      .def_prop_ro("has_passes", [](const ArrayRoute& route) { return route.route.has_passes(); })
      .def(
          "set_endings",
          [](ArrayRoute& route, nb::object finish, nb::object write, Index listed_coordinates,
             bool keeps_integers) {
            route.finish = finish;
            route.write = write;
            route.listed_coordinates = listed_coordinates;
            route.keeps_integers = keeps_integers;
          },
          nb::arg("finish").none(), nb::arg("write").none(), nb::arg("listed_coordinates"),
          nb::arg("keeps_integers"));
}
