"""The released results that were wrong, and so may differ.

A correction is a function of a `Call` and the released `Summary`. Its docstring gives the reason.
The rest of a case is not compared after a corrected call, whose draws may differ.
"""

import numpy as np

import augpad

from . import foreign
from .steps import Make
from .trial import describe


def coordinates_are_c_contiguous(call, released):
    """The manual promises it, but boxes and points in Fortran order came back in that order."""
    own = call.summary()
    return own._replace(types=released.types) == released and any(
        array.ndim > 1 and array.shape[-1] <= 6 and array.flags.fnc for array in _given(call)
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
    is_mended = released.error == "ValueError" and not isinstance(call.result, Exception)
    return is_mended and _converts_swapped_bytes(call)


def a_fill_is_not_swapped(call, released):
    """After converting an input in the other byte order, a fill of 1 could come out as 256."""
    options = [step.options for step in _steps(call) if isinstance(step, Make)]
    return (
        call.summary()._replace(values=released.values) == released
        and _converts_swapped_bytes(call)
        and any({"fill", "mask_fill"} & each.keys() for each in options)
    )


def either_of_two_faults_is_named(call, released):
    """A call with a key that is no integer, and a fault in its inputs too, may raise for either."""
    is_about_key = isinstance(call.result, TypeError) and "part of a key" in str(call.result)
    return is_about_key and released.error == "ValueError"


def a_loader_takes_ragged_masks(call, released):
    """An object array of instance masks had the batch's indices applied to each one's instances."""
    is_mended = released.error == "ValueError" and not isinstance(call.result, Exception)
    declared = [step.options.get("inputs", ()) for step in _steps(call) if isinstance(step, Make)]
    return is_mended and call.action == "epoch" and any("masks" in roles for roles in declared)


def a_device_leaves_the_layout_alone(call, released):
    """With `device`, a Loader read an array's axes as a tensor's, so its masks did not fit."""
    is_mended = released.error == "ValueError" and not isinstance(call.result, Exception)
    return is_mended and call.action == "epoch" and "device" in call.subject.options


def a_list_stays_a_batch(call, released):
    """If a later step declared a layout with N that lacked the C of `ToTensor`, each image of a
    list was read as a whole batch, with its channels for a spatial axis. Now that is an error."""
    is_refused = isinstance(call.result, ValueError) and "Give one letter" in str(call.result)
    steps = [step for step in _steps(call) if isinstance(step, Make)]
    layouts = [step.options.get("layout") or "" for step in steps]
    redeclares = sum("N" in layout and "C" not in layout for layout in layouts) > 1
    return is_refused and redeclares and augpad.ToTensor in {step.constructor for step in steps}


def global_draws_ignore_fixed_steps(call, released):
    """A step's place in its `Compose` no longer changes what it draws from the global generator."""
    steps = [step for step in _steps(call) if isinstance(step, Make)]
    is_unkeyed = call.options.get("key") is None and call.action in ("call", "sample", "repr")
    is_alike = call.summary().error == released.error or "not fit dtype" in str(call.result)
    has_random_step = any(getattr(step.constructor, "_is_random", False) for step in steps)
    is_seeded = isinstance(call.subject, Make) and "seed" in call.subject.options
    return is_unkeyed and is_alike and has_random_step and len(_steps(call)) > 2 and not is_seeded


def borders_of_masks(call, released):
    """With `mask_fill`, every instance owned the border. And "others" spared masks."""
    options = [step.options for step in _steps(call) if isinstance(step, Make)]
    types = " ".join(describe((call.arguments, call.options))[0])
    has_instances = "masks" in f"{options}{call.arguments}{call.options}" or "Mask" in types
    has_fill = has_instances and any(each.get("mask_fill") for each in options)
    has_others = "'others'" in str(options) and "mask" in f"{options}{call.options}{call.arguments}"
    return (has_fill or has_others) and not isinstance(call.result, Exception)


def an_item_is_one_sample(call, released):
    """A data set's clip got a draw for each frame."""
    first = next(iter(call.result.values())) if isinstance(call.result, dict) else call.result
    first = first[0] if isinstance(first, (tuple, list)) else first
    return call.action == "item" and getattr(first, "ndim", 0) == 4


def targets_in_lists_become_tensors(call, released):
    """Beside tensors, a Loader left labels and ragged targets as arrays."""
    return call.action == "epoch" and call.summary()._replace(types=released.types) == released


def a_doubtful_input_is_refused(call, released):
    """Random values and shapes often break the rules for roles and ranges, which were warnings."""
    error = call.result
    return isinstance(error, (TypeError, ValueError)) and any(x in str(error) for x in _REFUSALS)


_REFUSALS = (
    *("takes floats from 0 to 1", "scaled twice", "but white is", "got a palette image"),
    *("no role", "Cannot tell what the axes", "end before they start", "in the first pixel"),
    *("is a plain callable", "in eval mode", "fits the plan in several ways", "ends in CHW"),
    "images in a list",
)

CORRECTIONS = [
    global_draws_ignore_fixed_steps,
    a_doubtful_input_is_refused,
    borders_of_masks,
    an_item_is_one_sample,
    targets_in_lists_become_tensors,
    a_loader_takes_ragged_masks,
    a_device_leaves_the_layout_alone,
    a_list_stays_a_batch,
    coordinates_are_c_contiguous,
    invert_takes_a_whole_call,
    a_layout_outlasts_a_foreign_step,
    swapped_bytes_become_tensors,
    a_fill_is_not_swapped,
    either_of_two_faults_is_named,
]


def _steps(call):
    """Those of the transform that was called, or that a loader, data set or module holds."""
    if not isinstance(call.subject, Make):
        return []
    recipes = call.subject, *call.subject.arguments, *call.subject.options.values()
    return [step for recipe in recipes if isinstance(recipe, Make) for step in recipe.parts()]


def _converts_swapped_bytes(call):
    steps = {getattr(step, "constructor", step) for step in _steps(call)}
    is_swapped = any(not array.dtype.isnative for array in _given(call))
    return is_swapped and bool(steps & {augpad.ToTensor, augpad.Normalize})


def _given(call):
    """The arrays of the call, and those that a loader or data set holds."""
    return _arrays((call.arguments, call.options, getattr(call.subject, "arguments", ())))


def _arrays(value):
    is_ragged = isinstance(value, np.ndarray) and value.dtype.hasobject and value.ndim == 1
    if is_ragged or isinstance(value, (tuple, list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _arrays(item)
    elif isinstance(value, np.ndarray) or hasattr(value, "getbands"):
        yield np.asanyarray(value)
