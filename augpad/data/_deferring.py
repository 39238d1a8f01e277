"""Finds the end of a transform that a GPU can run, so that images are uploaded as small integers.

The host keeps crops, resizes and flips, as it does those in one pass over a window of the file.
"""

from ..batch._layout import Frame
from ..ops._effect import Effect
from ..run._mixing import MixStage
from ..run._pipeline import Pipeline
from ..run._segment import Segment
from ..run._stage import Stage

_PHOTO = Frame("HWC", "array", {"H": 375, "W": 500}, None, 3)  # for which the steps are described


def split_for_gpu(pipeline: Pipeline) -> int | None:
    """Cut a segment of the pipeline in two, and give the number of the first stage for the GPU."""
    stages = pipeline.stages
    converting = (n for n, stage in enumerate(stages) if stage.makes_tensors)
    number = next(converting, len(stages) - 1)
    if not (stages and isinstance(segment := stages[number], Segment)):
        return None
    if not all(map(_suits_gpu, stages[number:])):
        return None
    try:
        program, _ = segment.programs.for_frame(_PHOTO)
    except (TypeError, ValueError):  # it is for other images, or will say what is wrong with it
        return None
    steps = list(zip(program.ops, program.effects, strict=True))
    first = max([step + 1 for op, (step, _) in steps if not op.suits_gpu], default=0)
    head, tail = segment.cut_before(first)
    if head.makes_tensors or any(
        _gives_floats(effect) for step, effect in program.effects if step < first
    ):
        return None
    stages[number : number + 1] = head, tail
    pipeline.entries.insert(number + 1, pipeline.entries[number]._replace(layout=None))
    return number + 1


def _suits_gpu(stage: Stage) -> bool:
    """Whether it runs on a batch there, and never waits for it."""
    is_own = isinstance(stage, (Segment, MixStage, Pipeline))
    waits = stage.reads_inputs or stage.changes_rows
    return is_own and not waits and all(map(_suits_gpu, stage.inner))


def _gives_floats(effect: Effect) -> bool:
    return bool(effect.to_float or effect.normalising or effect.gives)
