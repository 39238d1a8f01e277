// Takes the words that a call's draws are made from, as `take_words` in run/_drawing.py does.
#pragma once

#include "python/interpreter.h"

namespace augpad {

// `next_words` has a function for each of a segment's sources, and `seeds` an int for each.
void take_next_words(nb::handle next_words, std::uint64_t* words);
void take_keyed_words(nb::handle next_words, nb::handle seeds, std::uint64_t* words);

}  // namespace augpad
