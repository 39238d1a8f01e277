// The functions that Python calls for each transform or pad. _kernels.pyi describes them.
#pragma once

#include "python/interpreter.h"

namespace augpad {

nb::object run_segment(nb::handle state, nb::handle batch, nb::handle key, nb::handle indices,
                       nb::handle out, nb::handle log);
nb::object call_segment(nb::handle state, nb::handle inputs, nb::handle named, nb::handle key);
nb::object signature(nb::handle call, nb::handle layout, nb::handle is_indexed,
                     nb::handle unread_names);

nb::object apply_function(nb::handle state, nb::handle array, nb::handle numbers,
                          nb::handle arguments, nb::handle out, nb::handle kind);
nb::object fingerprint(nb::handle numbers, nb::handle arguments, nb::handle rank, nb::handle order);

nb::object mix_batch(nb::handle source, nb::handle target, nb::handle scalar, nb::handle table,
                     nb::handle shift, nb::handle threads);

nb::object blend_tile(nb::handle means, nb::handle values, nb::handle curves, nb::handle neighbours,
                      nb::handle least);

void prepare_for_exit();

}  // namespace augpad
