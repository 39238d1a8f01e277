"""The roles that an albumentations step has been told of, which its neighbours need too."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..batch._fields import FOREIGN_FORMATS
from ..run._members import Members
from ..run._stage import Entry
from ._functions import FunctionStage
from ._recognition import held_by
from ._stages import AnyCallable
from ._unadapted import is_albumentations

ROLE_OF_FORMAT = {"pascal_voc": "bboxes", "coco": "xywh", "yolo": "yolo"}


def format_of(processor: Any) -> str:
    """AlbumentationsX has renamed the attribute."""
    return getattr(processor.params, "coord_format", None) or processor.params.format


def roles_of(step: Any) -> dict[str, str | None]:
    """Those that the steps inside it give count too."""
    roles: dict[str, str | None] = {}
    step = step.step if isinstance(step, Members) else step
    for member in reversed(held_by(step)):
        roles |= roles_of(member)
    if not is_albumentations(step):
        return roles
    targets = step._additional_targets.items()
    roles |= {name: target for name, target in targets if target in ("image", "mask", "masks")}
    if name := vars(step).get("metadata_key"):  # further samples, which must stay as they are
        roles[name] = None
    for target, processor in step.processors.items() if held_by(step) else ():
        given = format_of(processor)
        if role := ROLE_OF_FORMAT.get(given, given if given in FOREIGN_FORMATS else None):
            roles |= dict.fromkeys(("bboxes", "boxes") if target == "bboxes" else (target,), role)
    return roles


def with_their_roles(entries: list[Entry]) -> Iterator[Entry]:
    """A function on the whole call may change a format, so no role reaches back past one."""
    declared = [entry.inputs for entry in entries if entry.inputs]
    if not all(isinstance(inputs, Mapping) for inputs in declared):
        return iter(entries)
    taken = {name for inputs in declared for name in inputs}
    roles: dict[str, str | None] = {}
    found = []
    for place, entry in reversed(list(enumerate(entries))):
        if roles and _is_function(entry, place):
            roles = {}
        roles |= {name: role for name, role in roles_of(entry.step).items() if name not in taken}
        found.append(entry._replace(inputs={**roles, **(entry.inputs or {})}) if roles else entry)
    return reversed(found)


def _is_function(entry: Entry, place: int) -> bool:
    return isinstance(
        entry.make_stage and entry.make_stage(entry, place), (AnyCallable, FunctionStage)
    )
