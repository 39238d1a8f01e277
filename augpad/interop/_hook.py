"""All that `run` and `steps` ask of this folder. They reach it through `run._stage.interop`."""

from ..run._stage import Entry, Stage, is_own
from ._albumentations_roles import with_their_roles as with_their_roles
from ._recognition import LIBRARY_MODULES, AnyStep, held_by as held_by, library_class
from ._stages import AnyCallable
from ._unadapted import ARRAY_IGNORED, ignores_arrays

_STEP_CLASSES = ("torchvision.transforms.", "albumentations.")


def stage_for(entry: Entry, place: int) -> Stage:
    step = entry.step
    if isinstance(step, type) and step.__module__.startswith(_STEP_CLASSES):
        name = step.__name__
        raise TypeError(f"Step {place} is the class {name}. Pass an instance, {name}(...).")
    if is_own(step) or library_class(step, *LIBRARY_MODULES, "monai."):
        from ._adapted import adapted_stage  # here, as a plain function needs no adapters

        return adapted_stage(entry, place)
    return AnyCallable(entry, place)


def check_took_array(step: AnyStep) -> None:
    """For a step that has returned the very NumPy array that it was given."""
    if ignores_arrays(step):
        raise TypeError(f"{type(step).__name__} got an array. {ARRAY_IGNORED}")
