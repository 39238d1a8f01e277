#include "python/words.h"

#include "python/calls.h"

namespace augpad {
namespace {

using std::uint64_t;

// A call into a generator costs as much as a hundred words, so this many are taken at a time.
constexpr Index kMostAtOnce = 32;

void take_from_numpy(Index count, uint64_t* words) {
  static std::atomic<PyObject*> slot{nullptr};
  PyObject* const random = remembered(slot, [] {
    const nb::object numpy_random = checked(PyImport_ImportModule("numpy.random"));
    return PyObject_GetAttrString(numpy_random.ptr(), "random");
  });
  const nb::object drawn = call(random, nb::int_(count));
  PyArrayObject* const array = as_array(drawn);
  require(PyArray_TYPE(array) == NPY_DOUBLE && PyArray_SIZE(array) == count, "bad random numbers");
  const double* const fractions = static_cast<const double*>(PyArray_DATA(array));
  for (Index i = 0; i < count; ++i) words[i] = static_cast<uint64_t>(fractions[i] * 0x1p53);
}

// False if it has taken none, as another thread may be using the same cells.
bool take_from_torch(Index count, uint64_t* words) {
  static PyObject* by_count[kMostAtOnce + 1] = {};  // what `torch_word` returned for each count
  static bool is_drawing = false;  // while it is set, torch may have let another thread in
  if (!kHasGil) return false;
  if (!by_count[count]) {
    nb::object made = call(helpers.torch_word, nb::int_(count));
    if (!made.is_none()) by_count[count] = made.release().ptr();
  }
  if (!by_count[count] || is_drawing) return false;
  const nb::handle pair = by_count[count];
  struct Drawing {
    Drawing() { is_drawing = true; }
    ~Drawing() { is_drawing = false; }
  } drawing;
  call(item(pair, 0));
  PyArrayObject* const cells = as_integers(item(pair, 1), 1);
  require(PyArray_SIZE(cells) == count, "each word needs a cell");
  std::copy_n(integers_of(cells), count, words);
  return true;
}

// The words that so many calls of `global_word` would give.
void take_global_words(Index count, uint64_t* words) {
  if (!entry(PyImport_GetModuleDict(), AUGPAD_NAME("torch"))) return take_from_numpy(count, words);
  if (take_from_torch(count, words)) return;
  for (Index i = 0; i < count; ++i) words[i] = word_of(call(helpers.global_word));
}

}  // namespace

void take_next_words(nb::handle next_words, uint64_t* words) {
  const Index total = length_of(next_words);
  for (Index done = 0; done < total;) {
    Index count = 0;  // of the next sources, how many in a row are the global generator
    while (count < std::min(kMostAtOnce, total - done) &&
           item(next_words, done + count).is(helpers.global_word))
      ++count;
    if (count > 0) take_global_words(count, words + done);
    if (count == 0) words[done] = word_of(call(item(next_words, done)));
    done += std::max<Index>(count, 1);
  }
}

void take_keyed_words(nb::handle next_words, nb::handle seeds, uint64_t* words) {
  if (length_of(seeds) == 0) return;
  PyObject* found;
  if (PyContextVar_Get(helpers.outer_seed, nullptr, &found) < 0) throw nb::python_error();
  const uint64_t outer_seed = found ? word_of(nb::steal(found)) : 0;
  for (Index i = 0; i < length_of(seeds); ++i) {
    const bool is_unseeded = item(next_words, i).is(helpers.global_word);
    words[i] = word_of(item(seeds, i)) ^ (is_unseeded ? outer_seed : 0);
  }
}

}  // namespace augpad
