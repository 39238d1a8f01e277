// Routes as Python holds them. Every array is checked here before a kernel sees a pointer.
#pragma once

#include "python/images.h"
#include "route.h"

namespace augpad {

struct ArrayRoute {
  Route route;
  int sample_axis;    // of the source, or -1 for one sample
  nb::object dtype;   // of the output, or None for the source's
  nb::object finish;  // None, or as in run/_route.py
  nb::object write;
  // For a table that comes as lists: how many columns hold coordinates, and whether ints stay ints.
  Index listed_coordinates = 0;
  bool keeps_integers = false;
};

// An array's memory, as it was before any Python code could reshape the array.
struct Source {
  View view;
  nb::object dtype;
  const WindowReader* reader = nullptr;  // as in `Task`
  Region window{};

  Source() : view{} {}
  Source(PyArrayObject* array, Arena& arena);
  Source(const NativeReader& native, const Region& window, Arena& arena);
};

struct Indices {
  const Index* values = nullptr;
  Index count = 0;

  // Copies them, as another thread could change what has been checked. `array` may be None.
  Indices(nb::handle array, Arena& arena);
  Indices() = default;
};

// Memory that the caller offers for the output: an array, or row `row` of one.
struct Offer {
  nb::handle array = Py_None;
  Index row = -1;
};

// Runs routes, a few at a time, so that small ones can share the threads too.
class Tasks {
 public:
  explicit Tasks(Arena& arena) : arena_(arena) {}

  // How many samples the route would run, or -1 if the source does not suit it.
  static Index count_samples(const ArrayRoute& route, const Source& source, const Indices& indices);
  Parameters evaluate(const Code& code, Value* registers, const Randomness& randomness,
                      Index samples);
  // Returns the output, or the offer if that is taken. It is written by the next `run`, until which
  // the source's memory must be kept.
  nb::object add(const ArrayRoute& route, const Source& source, const Indices& indices,
                 const Parameters& parameters, const Offer& offer);
  // Sources that are not read yet take no memory, so any number of those may wait.
  bool is_full() const { return sources_held_ == kMost; }
  void run();

 private:
  static constexpr std::size_t kMost = 16;

  Arena& arena_;
  SmallVector<Task, kMost> tasks_;
  std::size_t sources_held_ = 0;
  Index effort_ = 0;
};

template <class Native>
nb::handle class_of() {
  static std::atomic<PyObject*> known{nullptr};
  return remembered(known, [] { return nb::type<Native>().inc_ref().ptr(); });
}

template <class Native>
const Native& unwrapped(nb::handle object) {
  if (!object.type().is(class_of<Native>()) || !nb::inst_ready(object))
    throw nb::type_error("expected another class");
  return *nb::inst_ptr<Native>(object);
}

// The first of a list of programs or routes whose guards hold.
template <class Native>
struct Found {
  nb::object variant, owner;  // null if there is none
  const Native* native = nullptr;
  Value* registers = nullptr;
};

inline const Code& code_of(const Code& code) { return code; }
inline const Code& code_of(const ArrayRoute& route) { return route.route.code(); }

template <class Native>
Found<Native> find_variant(nb::handle variants, const Index* inputs, Index count, Arena& arena) {
  require(PyList_Check(variants.ptr()), "expected a list");
  const nb::handle type = class_of<Native>();
  const auto list = steady(variants);
  for (Index i = 0; i < Py_SIZE(list.ptr()); ++i) {
    nb::object variant = nb::borrow(kHasGil ? PyList_GET_ITEM(list.ptr(), i) : item(list, i));
    nb::object owner = attribute(variant, AUGPAD_NAME("native"));
    if (!owner.type().is(type)) continue;
    const Native* const native = nb::inst_ptr<Native>(owner);
    Value* const registers = arena.take<Value>(code_of(*native).registers());
    if (code_of(*native).start(inputs, count, registers)) {
      return {std::move(variant), std::move(owner), native, registers};
    }
  }
  return {};
}

void set_thread_policy(nb::callable policy);

}  // namespace augpad
