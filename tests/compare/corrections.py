"""The released results that were wrong, and so may differ.

A correction is a function of a `Call` and the released `Summary`. Its docstring gives the reason.
The rest of a case is not compared after a corrected call, whose draws may differ.
"""

import numpy as np

import augpad

from . import foreign
from .steps import Make


def coordinates_are_c_contiguous(call, released):
    """The manual promises it, but boxes and points in Fortran order came back in that order."""
    own = call.summary()
    given = call.arguments, call.options, getattr(call.subject, "arguments", ())
    return own._replace(types=released.types) == released and any(
        array.ndim > 1 and array.shape[-1] <= 6 and array.flags.fnc for array in _arrays(given)
    )


def invert_takes_a_whole_call(call, released):
    """Given all that `apply` returned, `invert` left lists of coordinates unmoved, and took arrays
    of them for images. Now the transform's `inputs` gives them their roles."""
    if call.action != "invert" or not isinstance(call.arguments[0], (tuple, list)):
        return False
    declared = [step.options.get("inputs", ()) for step in _steps(call) if isinstance(step, Make)]
    return not isinstance(call.result, Exception) and any(
        len(roles) == len(call.arguments[0]) and {"bboxes", "keypoints"} & set(roles)
        for roles in declared
    )


def a_layout_outlasts_a_foreign_step(call, released):
    """It was dropped when a step changed the kind, and kept when it changed the length of C. Now
    it holds while the rank and that length do, and follows channels that move to the other end."""
    reshaping = {foreign.as_tensor, foreign.last_axis_first, foreign.drop_first_entry}
    reshaping |= {foreign.forget_the_rest, foreign.PadTwice}
    steps = {getattr(step, "constructor", step) for step in _steps(call)}
    errors = {call.summary().error, released.error}
    return errors <= {"", "ValueError", "TypeError"} and bool(steps & reshaping)


def swapped_bytes_become_tensors(call, released):
    """Some arrays in the other byte order reached torch as they were, and torch refused them."""
    given = call.arguments, call.options, getattr(call.subject, "arguments", ())
    is_mended = released.error == "ValueError" and not isinstance(call.result, Exception)
    converts = any(getattr(step, "constructor", None) is augpad.ToTensor for step in _steps(call))
    return is_mended and converts and any(not array.dtype.isnative for array in _arrays(given))


def either_of_two_faults_is_named(call, released):
    """A call with a key that is no integer, and a fault in its inputs too, may raise for either."""
    is_about_key = isinstance(call.result, TypeError) and "part of a key" in str(call.result)
    return is_about_key and released.error == "ValueError"


CORRECTIONS = [
    coordinates_are_c_contiguous,
    invert_takes_a_whole_call,
    a_layout_outlasts_a_foreign_step,
    swapped_bytes_become_tensors,
    either_of_two_faults_is_named,
]


def _steps(call):
    """Those of the transform that was called, or that a loader, data set or module holds."""
    if not isinstance(call.subject, Make):
        return []
    recipes = call.subject, *call.subject.arguments, *call.subject.options.values()
    return [step for recipe in recipes if isinstance(recipe, Make) for step in recipe.parts()]


def _arrays(value):
    is_ragged = isinstance(value, np.ndarray) and value.dtype.hasobject and value.ndim == 1
    if is_ragged or isinstance(value, (tuple, list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _arrays(item)
    elif isinstance(value, np.ndarray):
        yield value
