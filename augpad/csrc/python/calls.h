// The structure of a call: spelled out, to look its form up, and rebuilt around the results.
#pragma once

#include "python/interpreter.h"

namespace augpad {

// The Python functions of run/_forms.py.
struct Helpers {
  PyObject *readers, *reader_for, *refilled, *host_key, *global_word, *torch_word, *read_picture;
  PyObject *lazy_image, *take_rows;
  PyObject* outer_seed;  // a ContextVar
};
extern Helpers helpers;

class Walk {
 public:
  struct Node {
    nb::object value, key;  // the key that a dict has it under
    nb::object seen;        // for what has a shape: an array of its elements, or only that shape
    std::size_t end;        // the node after its last descendant
  };

  // `named` is null, or a list that receives what the signature names by address.
  explicit Walk(PyObject* named = nullptr) : named_(named) {}

  // False if the call holds something that only Python can handle.
  // `unread_names` is a dict. What lies under a name that has False there is not read. Under one
  // that has True, each sample's list of polygons is one node, so that any count has one form.
  bool read(nb::handle call, nb::handle layout, bool is_indexed, nb::handle unread_names);
  const Text& signature() const { return text_; }

  // Sets `slots[number]` to each slot's node. The pattern is that of run/_forms.py.
  void find_slots(nb::handle pattern, std::size_t node, Index* slots, Index count) const;
  const Node& operator[](std::size_t node) const { return nodes_[node]; }
  void replace(std::size_t node, nb::object value) { nodes_[node].value = std::move(value); }
  nb::object rebuild(nb::handle pattern, std::size_t node) const;

 private:
  bool add(PyObject* value, PyObject* key, int depth);
  bool add_fields(nb::handle fields);
  bool add_children(PyObject* container, int depth);
  bool add_polygons(std::size_t node, bool is_batch);
  bool add_table(PyObject* sequence);
  bool is_too_large() const;
  bool add_array(PyArrayObject* array);
  bool add_other(std::size_t node);
  void name(PyObject* object);

  SmallVector<Node, 12> nodes_;
  Index cells_ = 0;                 // the values inside tables, which have no nodes
  bool lists_are_samples_ = false;  // so that the outermost list around any value is the batch
  Text text_;
  nb::handle unread_names_;  // null if there are none
  PyObject* named_;
};

}  // namespace augpad
