// Polygons, between NumPy's arrays and `Rings`.
#pragma once

#include "../rings.h"
#include "python/interpreter.h"

namespace augpad {

// A copy, which no other thread can change once it has been checked.
Rings read_rings(nb::handle vertices, nb::handle ends);
nb::tuple arrays_of(const Rings& rings);

void fill_rings(nb::handle vertices, nb::handle ends, nb::handle owners, nb::handle planes);

}  // namespace augpad
