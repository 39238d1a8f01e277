// The Python module augpad._kernels. Every array is checked here before a kernel sees a pointer.
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <numeric>

#include "gather/kernel.h"
#include "python/arrays.h"
#include "python/fingerprint.h"
#include "sampler.h"

namespace augpad {
namespace {

constexpr Index kReleaseGilBytes = 64 << 10;  // below this, the hand-over costs more than it frees
constexpr Index kBytesPerThread = 512 << 10;  // below this, the work is done before a thread wakes

// Plans --------------------------------------------------------------------------------------

using MoveTuple = std::tuple<bool, Index, int, Index>;
using AxisTuple =
    std::tuple<int, Index, Index, Index, std::optional<std::string_view>, std::vector<MoveTuple>>;
using ConversionTuple =
    std::tuple<std::string_view, std::string_view, int, std::vector<float>, std::vector<float>>;
using HoleTuple = std::pair<std::vector<std::tuple<int, Index, MoveTuple>>, nb::handle>;
using DrawTuple = std::tuple<int, std::uint32_t, std::uint32_t, Index, Index, bool>;

template <class Enum>
Enum named(std::string_view name, std::initializer_list<std::string_view> names) {
  const auto found = std::find(names.begin(), names.end(), name);
  require(found != names.end(), "an unknown mode or type");
  return static_cast<Enum>(found - names.begin());
}

Scalar to_scalar(std::string_view name) {
  return named<Scalar>(name, {"bool", "uint8", "int8", "uint16", "int16", "uint32", "int32",
                              "uint64", "int64", "float16", "bfloat16", "float32", "float64"});
}

Move to_move(const MoveTuple& move) {
  const auto& [flip, offset, slot, scale] = move;
  return {flip, offset, slot, scale};
}

Fill to_fill(nb::handle object) {
  if (object.is_none()) return {};
  PyArrayObject* array = as_array(object);
  require(PyArray_IS_C_CONTIGUOUS(array), "the fill must be contiguous");
  return {{bytes_of(array), bytes_of(array) + PyArray_NBYTES(array)},
          {PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array)}};
}

Plan to_plan(const std::vector<AxisTuple>& axes, bool batched, nb::handle fill,
             const std::optional<ConversionTuple>& conversion,
             const std::optional<HoleTuple>& hole) {
  Plan plan{{}, batched, to_fill(fill), {}, {}};
  for (const auto& [source, size, first, extent, name, moves] : axes) {
    // A map that claims to stay inside still gets a rule, so that a false claim is harmless.
    const Mode mode =
        named<Mode>(name.value_or("edge"), {"constant", "edge", "reflect", "symmetric", "wrap"});
    plan.axes.push_back({source, size, first, extent, mode, {}});
    for (const MoveTuple& move : moves) plan.axes.back().moves.push_back(to_move(move));
  }
  if (conversion) {
    const auto& [from, to, axis, shift, scale] = *conversion;
    plan.conversion = Conversion{to_scalar(from), to_scalar(to), axis, shift, scale};
  }
  if (hole) {
    plan.hole = Hole{{}, to_fill(hole->second)};
    for (const auto& [axis, size, start] : hole->first) {
      plan.hole->spans.push_back({axis, size, to_move(start)});
    }
  }
  return plan;
}

Source to_source(PyArrayObject* array) {
  const int rank = PyArray_NDIM(array);
  return {{PyArray_DIMS(array), PyArray_DIMS(array) + rank},
          {PyArray_STRIDES(array), PyArray_STRIDES(array) + rank},
          PyDataType_ELSIZE(as_dtype(dtype_of(array)))};
}

// Kernels ------------------------------------------------------------------------------------

PyObject* thread_policy = nullptr;  // asked only when the work is large enough to share

class ArrayKernel {
 public:
  // The plan's axes are in memory order; `order` gives each one's place in the output's shape.
  ArrayKernel(nb::handle like, const std::vector<AxisTuple>& axes, std::vector<int> order,
              bool batched, nb::handle fill, const std::optional<ConversionTuple>& conversion,
              const std::optional<HoleTuple>& hole, nb::handle out_dtype)
      : kernel_(to_plan(axes, batched, fill, conversion, hole), to_source(as_array(like))),
        order_(std::move(order)),
        sample_axis_(batched ? kernel_.plan().axes[0].source : -1),
        dtype_(nb::borrow(dtype_of(as_array(like)))),
        out_dtype_(nb::borrow(out_dtype)) {
    std::vector<int> every(axes.size());
    std::iota(every.begin(), every.end(), 0);
    require(std::is_permutation(order_.begin(), order_.end(), every.begin(), every.end()),
            "the order must name each axis once");
    const PyArray_Descr* written = as_dtype(conversion ? out_dtype : dtype_);
    require(
        PyDataType_ELSIZE(written) == kernel_.out_itemsize() && !PyDataType_HASSUBARRAY(written),
        "the output has the wrong dtype");
  }

  const Kernel& kernel() const { return kernel_; }

  bool fits(PyArrayObject* array) const {
    const Source& source = kernel_.source();
    if (PyArray_NDIM(array) != static_cast<int>(source.shape.size())) return false;
    for (int i = 0; i < PyArray_NDIM(array); ++i) {
      if (i != sample_axis_ && (PyArray_DIM(array, i) != source.shape[i] ||
                                PyArray_STRIDE(array, i) != source.strides[i])) {
        return false;
      }
    }
    return has_dtype(array, dtype_) && PyArray_ITEMSIZE(array) == source.itemsize;
  }

  Index samples_in(PyArrayObject* array) const {
    return sample_axis_ < 0 ? 1 : PyArray_DIM(array, sample_axis_);
  }

  nb::object call(nb::handle source, nb::handle choices, nb::handle indices, nb::handle out) const {
    PyArrayObject* array = as_array(source);
    if (!fits(array)) return nb::none();
    Batch batch{nullptr, nullptr, samples_in(array), 0, nullptr, nullptr, 0};
    std::vector<Index> picked;  // a copy, as another thread could change what has been checked
    if (!indices.is_none()) {
      PyArrayObject* list = as_integers(indices, 1);
      picked.assign(integers_of(list), integers_of(list) + PyArray_DIM(list, 0));
      require(sample_axis_ >= 0, "only a batched plan takes indices");
      for (Index i : picked) require(i >= 0 && i < batch.samples, "an index is out of range");
      batch.samples = static_cast<Index>(picked.size());
      batch.indices = picked.data();
    }
    if (kernel_.slots() > 0) {
      PyArrayObject* table = as_integers(choices, 2);
      require(PyArray_DIM(table, 0) == batch.samples && PyArray_DIM(table, 1) >= kernel_.slots(),
              "the choices do not fit the plan");
      batch.choices = integers_of(table);
      batch.choices_stride = PyArray_DIM(table, 1);
    }
    return run(array, batch, out);
  }

  // `array` must fit, and `batch` hold its samples, indices and choices.
  nb::object run(PyArrayObject* array, Batch batch, nb::handle given) const {
    const Index bytes = checked_product(batch.samples, kernel_.out_sample_bytes());
    batch.source = bytes_of(array);
    batch.sample_stride = sample_axis_ < 0 ? 0 : PyArray_STRIDE(array, sample_axis_);
    nb::object out = output_for(array, batch.samples, given);
    batch.out = bytes_of(as_array(out));
    if (bytes < kReleaseGilBytes) {
      kernel_.run(batch, 1);
      return out;
    }
    Index threads = std::max<Index>(1, bytes / kBytesPerThread);
    if (threads > 1) {
      threads = std::min(threads, thread_policy ? nb::cast<Index>(nb::handle(thread_policy)()) : 1);
    }
    const nb::gil_scoped_release unlocked;
    kernel_.run(batch, static_cast<int>(std::clamp<Index>(threads, 1, 1024)));
    return out;
  }

 private:
  nb::object output_for(PyArrayObject* array, Index samples, nb::handle given) const {
    const int rank = static_cast<int>(order_.size());
    npy_intp shape[kMaxRank], strides[kMaxRank];
    Index stride = kernel_.out_itemsize();
    for (int i = rank; i--;) {
      const Index size = i == 0 && sample_axis_ >= 0 ? samples : kernel_.plan().axes[i].size;
      shape[order_[i]] = size;
      strides[order_[i]] = stride;
      stride = checked_product(stride, std::max<Index>(size, 1));
    }
    const nb::handle dtype = kernel_.plan().conversion ? nb::handle(out_dtype_) : dtype_of(array);
    if (given.is_none()) return new_array(dtype, rank, shape, strides);

    PyArrayObject* out = as_array(given);
    bool usable = PyArray_NDIM(out) == rank && PyArray_ISWRITEABLE(out) && has_dtype(out, dtype) &&
                  !kernel_.plan().conversion;
    for (int i = 0; usable && i < rank; ++i) {
      usable = PyArray_DIM(out, i) == shape[i] &&
               (shape[i] == 1 || PyArray_SIZE(out) == 0 || PyArray_STRIDE(out, i) == strides[i]);
    }
    require(usable, "out must be writable and dense, with the output's shape and dtype");
    return nb::borrow(given);
  }

  Kernel kernel_;
  std::vector<int> order_;
  int sample_axis_;
  nb::object dtype_, out_dtype_;
};

// Draws --------------------------------------------------------------------------------------

std::uint64_t to_word(nb::handle number) {
  const std::uint64_t word = PyLong_AsUnsignedLongLongMask(number.ptr());
  if (word == ~std::uint64_t{0} && PyErr_Occurred()) throw nb::python_error();
  return word;
}

void make_sampler(Sampler* self, const std::vector<DrawTuple>& tuples) {
  std::vector<Draw> draws;
  for (const auto& [source, salt, position, count, threshold, alternate] : tuples) {
    draws.push_back({source, salt, position, count, threshold, alternate});
  }
  new (self) Sampler(std::move(draws));
}

nb::object sample(const Sampler& sampler, nb::list numbers, nb::tuple parts, bool numbered,
                  Index samples) {
  std::vector<std::uint64_t> words;
  for (nb::handle number : numbers) words.push_back(to_word(number));
  require(words.size() >= sampler.sources(), "each source needs a word");
  std::vector<KeyPart> key;
  for (nb::handle part : parts) {
    if (PyArray_Check(part.ptr())) {
      require(PyArray_DIM(as_integers(part, 1), 0) == samples, "a key needs a value per sample");
      key.push_back({0, integers_of(as_array(part))});
    } else {
      key.push_back({to_word(part), nullptr});
    }
  }
  const npy_intp shape[] = {samples, sampler.slots()};
  const nb::object int64 = nb::steal(reinterpret_cast<PyObject*>(PyArray_DescrFromType(NPY_INT64)));
  nb::object choices = new_array(int64, 2, shape, nullptr);
  sampler.draw(words.data(), key, numbered, samples,
               static_cast<Index*>(PyArray_DATA(as_array(choices))));
  return choices;
}

// A whole call in one step: check the array, take a word, draw, run, and hand the result over.
struct Shortcut {
  // With a `cell`, `next_word` leaves the word there rather than return it, as torch's does.
  nb::object kernel_object, sampler_object, next_word, cell, finish;
  bool drawing = false;  // while it is set, torch may have let another thread in
  const ArrayKernel& kernel = nb::cast<const ArrayKernel&>(kernel_object);
  const Sampler& sampler = nb::cast<const Sampler&>(sampler_object);

  std::uint64_t take_word() {
    if (cell.is_none()) return to_word(next_word());
    drawing = true;
    const nb::object result = nb::steal(PyObject_CallNoArgs(next_word.ptr()));
    drawing = false;
    if (!result.is_valid()) throw nb::python_error();
    PyArrayObject* words = as_integers(cell, 1);
    require(PyArray_DIM(words, 0) == 1, "the cell must hold one word");
    return *integers_of(words);
  }

  nb::object call(nb::handle source) {
    PyArrayObject* array = as_array(source);
    if (drawing || !kernel.fits(array)) return nb::none();
    const std::uint64_t word = sampler.slots() > 0 ? take_word() : 0;
    if (!kernel.fits(array)) return nb::none();  // Python code has run, and may have reshaped it
    const Index samples = kernel.samples_in(array),
                count = checked_product(samples, sampler.slots());
    Index few[16];
    const std::unique_ptr<Index[]> many(count > 16 ? new Index[count] : nullptr);
    Index* const choices = many ? many.get() : few;
    sampler.draw(&word, {}, kernel.kernel().plan().batched, samples, choices);
    const Batch batch{nullptr, nullptr, samples, 0, nullptr, choices, sampler.slots()};
    nb::object out = kernel.run(array, batch, nb::none());
    return finish.is_none() ? out : finish(out);
  }
};

void make_shortcut(Shortcut* self, nb::object kernel, nb::object sampler, nb::object next_word,
                   nb::object cell, nb::object finish) {
  const Sampler& draws = nb::cast<const Sampler&>(sampler);
  require(draws.sources() <= 1 &&
              draws.slots() >= nb::cast<const ArrayKernel&>(kernel).kernel().slots(),
          "the sampler does not fit the kernel");
  new (self) Shortcut{kernel, sampler, next_word, cell, finish};
}

}  // namespace
}  // namespace augpad

NB_MODULE(_kernels, module) {
  using namespace augpad;
  if (!processor_runs_baseline()) throw nb::import_error("this processor lacks SSSE3");
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  // Caches hold kernels until the interpreter ends, which is no leak.
  nb::set_leak_warnings(false);
  const auto maybe = nb::arg().none();

  module.attr("simd") = uses_avx2() ? "avx2" : "baseline";
  module.def("fingerprint", fingerprint);
  module.def("set_thread_policy", [](nb::callable policy) {
    Py_XDECREF(std::exchange(thread_policy, policy.release().ptr()));
  });
  nb::class_<ArrayKernel>(module, "Kernel")
      .def(nb::init<nb::handle, const std::vector<AxisTuple>&, std::vector<int>, bool, nb::handle,
                    const std::optional<ConversionTuple>&, const std::optional<HoleTuple>&,
                    nb::handle>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), maybe, maybe, maybe, maybe)
      .def("run", &ArrayKernel::call, nb::arg(), maybe, maybe, maybe);
  nb::class_<Sampler>(module, "Sampler").def("__init__", make_sampler).def("draw", sample);
  nb::class_<Shortcut>(module, "Shortcut")
      .def("__init__", make_shortcut, nb::arg(), nb::arg(), maybe, maybe, maybe)
      .def("run", &Shortcut::call);
}
