// Calls into the interpreter, and leaves it.
#pragma once

#include <atomic>
#include <chrono>
#include <cstring>
#include <exception>
#include <thread>

#include "memory.h"
#include "python/arrays.h"

namespace augpad {

// Without a GIL, another thread may drop an item of a list or a dict at any moment. So nothing is
// borrowed from one but through `entry`, `steady` and `Text::look_up`.
#if defined(Py_GIL_DISABLED)
constexpr bool kHasGil = false;
#else
constexpr bool kHasGil = true;
#endif

[[noreturn]] inline void sleep_for_ever() {
  for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
}

// Once Python is exiting, it ends a daemon thread that asks for the GIL by unwinding its stack,
// which would run our destructors without the GIL. Such a thread sleeps until the end instead.
template <class Body>
auto without_unwinding(Body body) {
  struct Sleeper {
    bool is_armed = true;
    ~Sleeper() {
      if (is_armed) sleep_for_ever();
    }
  } sleeper;
  const auto result = body();
  sleeper.is_armed = false;
  return result;
}

inline nb::object checked(PyObject* result) {
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

template <class... Arguments>
nb::object call(nb::handle function, const Arguments&... arguments) {
  PyObject* const stack[] = {nullptr, nb::handle(arguments).ptr()...};
  return checked(without_unwinding([&] {
    return PyObject_Vectorcall(function.ptr(), stack + 1, sizeof...(arguments), nullptr);
  }));
}

template <class Body>
void without_gil(Body body) {
  std::exception_ptr error;
  PyThreadState* const state = PyEval_SaveThread();
  try {
    body();
  } catch (...) {
    error = std::current_exception();
  }
  without_unwinding([state] { return PyEval_RestoreThread(state), 0; });
  if (error) std::rethrow_exception(error);
}

// For an object that lives for ever, and that `make` gives again. A static's own initialiser would
// make other threads wait where Python's collector cannot stop them, which is a deadlock.
template <class Make>
PyObject* remembered(std::atomic<PyObject*>& slot, Make make) {
  PyObject* object = slot.load(std::memory_order_acquire);
  if (!object) slot.store(object = checked(make()).release().ptr(), std::memory_order_release);
  return object;
}

// An attribute's name, interned at its first use.
#define AUGPAD_NAME(text)                                                     \
  [] {                                                                        \
    static std::atomic<PyObject*> name{nullptr};                              \
    return remembered(name, [] { return PyUnicode_InternFromString(text); }); \
  }()

inline nb::object attribute(nb::handle object, PyObject* name) {
  return checked(PyObject_GetAttr(object.ptr(), name));
}

// Null if the dict has no such key.
inline nb::object entry(nb::handle dict, nb::handle key) {
  require(PyDict_Check(dict.ptr()), "expected a dict");
#if defined(Py_GIL_DISABLED)
  PyObject* value;
  if (PyDict_GetItemRef(dict.ptr(), key.ptr(), &value) < 0) throw nb::python_error();
  return nb::steal(value);
#else
  PyObject* const value = PyDict_GetItemWithError(dict.ptr(), key.ptr());
  if (!value && PyErr_Occurred()) throw nb::python_error();
  return nb::borrow(value);
#endif
}

// The items of a tuple, list or dict, in a container that no other thread changes.
#if defined(Py_GIL_DISABLED)
inline nb::object steady(nb::handle container) {
  PyObject* const shared = container.ptr();
  if (PyTuple_Check(shared)) return nb::borrow(shared);
  return checked(PyList_Check(shared) ? PyList_AsTuple(shared) : PyDict_Copy(shared));
}
#else
inline nb::handle steady(nb::handle container) { return container; }
#endif

inline Index length_of(nb::handle tuple) {
  require(PyTuple_Check(tuple.ptr()), "expected a tuple");
  return PyTuple_GET_SIZE(tuple.ptr());
}

inline nb::handle item(nb::handle tuple, Index i) {
  require(i < length_of(tuple), "the tuple is too short");
  return PyTuple_GET_ITEM(tuple.ptr(), i);
}

inline Index integer_of(nb::handle number) {
  const Index value = PyLong_AsLongLong(number.ptr());
  if (value == -1 && PyErr_Occurred()) throw nb::python_error();
  return value;
}

// An int's low 64 bits.
inline std::uint64_t word_of(nb::handle number) {
  const std::uint64_t word = PyLong_AsUnsignedLongLongMask(number.ptr());
  if (word == ~std::uint64_t{0} && PyErr_Occurred()) throw nb::python_error();
  return word;
}

inline nb::object tuple_of(const Index* integers, Index count) {
  nb::object tuple = checked(PyTuple_New(count));
  for (Index i = 0; i < count; ++i) {
    PyTuple_SET_ITEM(tuple.ptr(), i, checked(PyLong_FromLongLong(integers[i])).release().ptr());
  }
  return tuple;
}

// By identity, or for two pairs by that of their items.
inline bool are_same(nb::handle a, nb::handle b) {
  const auto is_pair = [](nb::handle x) {
    return PyTuple_CheckExact(x.ptr()) && length_of(x) == 2;
  };
  return a.is(b) ||
         (is_pair(a) && is_pair(b) && item(a, 0).is(item(b, 0)) && item(a, 1).is(item(b, 1)));
}

// Spells out what a cache is keyed by.
class Text {
 public:
  template <class... Words>
  void put(Words... words) {
    (words_.add(to_word(words)), ...);
  }
  void put_bytes(const void* data, Index bytes) {
    put(bytes);
    for (Index at = 0; at < bytes; at += 8) {
      std::uint64_t& word = words_.add();
      const Byte* const next = static_cast<const Byte*>(data) + at;
      for (Index i = 0; i < std::min<Index>(8, bytes - at); ++i)
        word |= std::uint64_t{next[i]} << 8 * i;
    }
  }
  // False unless it is None, a bool, an int of 64 bits or a str.
  bool put_plain(PyObject* value) {
    if (value == Py_None || PyBool_Check(value)) return put(value), true;
    put(Py_TYPE(value));
    if (PyUnicode_CheckExact(value)) {
      put(PyUnicode_KIND(value));
      return put_bytes(PyUnicode_DATA(value), PyUnicode_GET_LENGTH(value) * PyUnicode_KIND(value)),
             true;
    }
    int overflow = 1;
    if (PyLong_CheckExact(value)) put(PyLong_AsLongLongAndOverflow(value, &overflow));
    return !overflow;
  }

  // Looks the text up in a `Cache`, paired with `second` if there is one. Null if it is not there.
  // `recent` holds the last key and value, which under a GIL usually spares making a key.
  nb::object look_up(nb::handle cache, nb::handle recent, nb::handle second = {}) const {
    require(PyList_Check(recent.ptr()) && PyList_GET_SIZE(recent.ptr()) == 3, "expected a list");
    PyObject** const last = PySequence_Fast_ITEMS(recent.ptr());
    const Py_ssize_t length = 8 * words_.size();
    if (kHasGil && PyBytes_CheckExact(last[0]) && PyBytes_GET_SIZE(last[0]) == length &&
        std::memcmp(PyBytes_AS_STRING(last[0]), words_.begin(), length) == 0 &&
        (!second || are_same(second, last[1]))) {
      return nb::borrow(last[2]);
    }
    const nb::object text = bytes();
    const nb::object value =
        entry(cache, second ? checked(PyTuple_Pack(2, text.ptr(), second.ptr())) : text);
    if (!kHasGil || !value.is_valid() || PyList_GET_SIZE(recent.ptr()) != 3) return value;
    const nb::handle now[] = {text, second ? second : Py_None, value};
    nb::object before[3];  // let go of last, as that may run Python code
    for (int i = 0; i < 3; ++i) {
      before[i] =
          nb::steal(std::exchange(PySequence_Fast_ITEMS(recent.ptr())[i], now[i].inc_ref().ptr()));
    }
    return value;
  }

  std::size_t size() const { return words_.size(); }
  nb::object bytes() const {
    return checked(PyBytes_FromStringAndSize(reinterpret_cast<const char*>(words_.begin()),
                                             8 * words_.size()));
  }

 private:
  template <class Word>
  static std::uint64_t to_word(Word word) {
    if constexpr (std::is_pointer_v<Word>) {
      return reinterpret_cast<std::uintptr_t>(word);
    } else {
      return static_cast<std::uint64_t>(word);
    }
  }

  SmallVector<std::uint64_t, 64> words_;
};

}  // namespace augpad
