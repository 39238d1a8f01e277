#include "python/tasks.h"

#include "pool.h"
#include "python/outputs.h"

namespace augpad {
namespace {

constexpr Index kReleaseGilBytes = 64 << 10;  // below this, the hand-over costs more than it frees

// The same as in run/_route.py.
constexpr const char* kRaggedBatch =
    "The samples of this batch would come out in different sizes, so they cannot stay stacked. "
    "Pass them as a list, with a layout that has N, or end with a crop or resize to one size.";

PyObject* thread_policy = nullptr;  // asked only when the work is large enough to share

// Null unless the offer is writable, aligned, and has this dtype, shape and strides.
Byte* take_offer(const Offer& offer, nb::handle dtype, int rank, const npy_intp* shape,
                 const npy_intp* strides) {
  if (!PyArray_CheckExact(offer.array.ptr())) return nullptr;
  PyArrayObject* const out = as_array(offer.array);
  const int skip = offer.row >= 0;
  bool fits = PyArray_NDIM(out) == rank + skip && PyArray_ISWRITEABLE(out) &&
              PyArray_ISALIGNED(out) && (!skip || offer.row < PyArray_DIM(out, 0)) &&
              (dtype_of(out).is(dtype) || dtype_of(out).equal(dtype));
  for (int i = 0; fits && i < rank; ++i) {
    fits = PyArray_DIM(out, i + skip) == shape[i] &&
           (shape[i] == 1 || PyArray_STRIDE(out, i + skip) == strides[i]);
  }
  return fits ? bytes_of(out) + (skip ? offer.row * PyArray_STRIDE(out, 0) : 0) : nullptr;
}

}  // namespace

void set_thread_policy(nb::callable policy) {
  Py_XDECREF(std::exchange(thread_policy, policy.release().ptr()));
}

Source::Source(PyArrayObject* array, Arena& arena) : dtype(nb::borrow(dtype_of(array))) {
  const int rank = PyArray_NDIM(array);
  Index* const copy = arena.take<Index>(2 * rank);
  for (int i = 0; i < rank; ++i)
    copy[i] = PyArray_DIM(array, i), copy[rank + i] = PyArray_STRIDE(array, i);
  view = {bytes_of(array), rank, copy, copy + rank};
}

Source::Source(const NativeReader& native, const Region& window, Arena& arena)
    : dtype(native.dtype), reader(native.reader.get()), window(window) {
  Index* const numbers = arena.take<Index>(6);
  native.describe(window, numbers, numbers + 3);
  view = {nullptr, native.rank(), numbers, numbers + 3};
}

Indices::Indices(nb::handle array, Arena& arena) {
  if (array.is_none()) return;
  PyArrayObject* const list = as_integers(array, 1);
  count = PyArray_DIM(list, 0);
  values = std::copy_n(integers_of(list), count, arena.take<Index>(count)) - count;
}

Index Tasks::count_samples(const ArrayRoute& route, const Source& source, const Indices& indices) {
  if (route.sample_axis >= source.view.rank || (indices.values && route.sample_axis < 0)) return -1;
  return indices.values          ? indices.count
         : route.sample_axis < 0 ? 1
                                 : source.view.shape[route.sample_axis];
}

Parameters Tasks::evaluate(const Code& code, Value* registers, const Randomness& randomness,
                           Index samples) {
  // A cell more for each sample, so that `Parameters::later` stays inside a table without rows.
  Value* const table =
      arena_.take<Value>(checked_product(std::max<Index>(code.rows(), 1), samples));
  code.finish(registers, randomness, samples, table);
  return {code.outputs().data(), registers, table, samples};
}

nb::object Tasks::add(const ArrayRoute& route, const Source& source, const Indices& indices,
                      const Parameters& parameters, const Offer& offer) {
  require(route.route.has_passes() &&
              PyDataType_ELSIZE(as_dtype(source.dtype)) == route.route.source_size() &&
              count_samples(route, source, indices) == parameters.samples &&
              !(source.reader && route.sample_axis >= 0),
          "the array does not suit the route");
  const nb::handle dtype = route.dtype.is_none() ? source.dtype : route.dtype;
  require(PyDataType_ELSIZE(as_dtype(dtype)) == route.route.target_size(),
          "the output has the wrong dtype");
  Dense output;
  require(route.route.describe_output(parameters, output), kRaggedBatch);

  View sample = source.view;
  SampleRun batch{parameters.samples, 0, output.bytes, indices.values};
  const int is_batch = route.sample_axis >= 0;
  if (is_batch) {
    const Index length = sample.shape[route.sample_axis];
    for (Index i = 0; i < indices.count; ++i) {
      require(indices.values[i] >= 0 && indices.values[i] < length, "an index is out of range");
    }
    batch.source_stride = sample.strides[route.sample_axis];
    Index* const rest = arena_.take<Index>(2 * --sample.rank);
    for (int i = 0; i < sample.rank; ++i) {
      rest[i] = sample.shape[i + (i >= route.sample_axis)];
      rest[sample.rank + i] = sample.strides[i + (i >= route.sample_axis)];
    }
    sample.shape = rest;
    sample.strides = rest + sample.rank;
  }
  npy_intp shape[kMaxRank + 1], strides[kMaxRank + 1];
  shape[0] = batch.samples;
  strides[0] = output.bytes;
  for (int i = 0; i < output.rank; ++i)
    shape[i + is_batch] = output.shape[i], strides[i + is_batch] = output.strides[i];
  const Index bytes = checked_product(batch.samples, output.bytes);

  const int rank = output.rank + is_batch;
  Byte* target = take_offer(offer, dtype, rank, shape, strides);
  nb::object result =
      target ? nb::borrow(offer.array) : new_output(dtype, rank, shape, strides, bytes);
  if (!target) target = bytes_of(as_array(result));
  sources_held_ += !source.reader;
  effort_ += route.route.effort(
      tasks_.add(&route.route, sample, batch, target, parameters, source.reader, source.window));
  return result;
}

void Tasks::run() {
  const Index effort = std::exchange(effort_, 0);
  if (effort < kReleaseGilBytes) {
    run_tasks(tasks_.begin(), tasks_.size(), 1);
  } else {
    Index threads = effort / kBytesPerThread;
    if (threads > 1)
      threads = std::min(threads, thread_policy ? integer_of(call(thread_policy)) : 1);
    without_gil([&] {
      run_tasks(tasks_.begin(), tasks_.size(),
                static_cast<int>(std::clamp<Index>(threads, 1, kMaxThreads)));
    });
  }
  tasks_.clear();
  sources_held_ = 0;
}

}  // namespace augpad
