"""augpad as `torch.nn` modules. Importing this imports torch."""

from collections.abc import Callable as _Callable
from typing import Any as _Any

import torch as _torch

# `_traced` and `_operators` define the operators that an exported program may name.
from .expr import _traced as _traced
from .interop._recognition import held_by as _held_by
from .padding import _arguments, _pad
from .run import _operators as _operators
from .storage import _format_1, _pickles

__all__ = ["Augment", "Pad"]

_CHANGE_UNITS = {
    *("ConvertImageDtype", "Normalize", "PILToTensor", "ToDtype", "ToFloat", "ToImage", "ToTensor"),
    "ToTensorV2",
}


class Pad(_torch.nn.Module):
    """`augpad.pad` as a module, with its arguments. It compiles, and exports to ONNX.

    Args:
        pad_width: One width for all sides, a pair (before, after), or one for each axis.
        mode: Any mode of `augpad.pad`, such as `"constant"` or `"reflect"`.
        axes: The axes to pad, such as `(-2, -1)`. By default all, the batch's too.
        fill: The value of a constant border.
        **kwargs: The mode's further arguments, as in `numpy.pad`.

    >>> import torch
    >>> Pad(2, "reflect", axes=(-2, -1))(torch.zeros(8, 3, 32, 32)).shape
    torch.Size([8, 3, 36, 36])
    """

    def __init__(
        self,
        pad_width: _arguments.PadWidth,
        mode: _pad.Mode = "constant",
        *,
        axes: _arguments.Axes | None = None,
        fill: _Any = None,
        **kwargs: _Any,
    ) -> None:
        super().__init__()
        # As plain Python values, which a compiled graph holds as constants.
        arguments = {"pad_width": pad_width, "mode": mode, "axes": axes, "fill": fill, **kwargs}
        self._arguments = {
            name: value.tolist() if hasattr(value, "tolist") else value
            for name, value in arguments.items()
        }
        _pad.check_mode(mode, fill, kwargs)

    def forward(self, input: _torch.Tensor) -> _torch.Tensor:
        return _pad.pad(input, **self._arguments)

    def extra_repr(self) -> str:
        return ", ".join(f"{k}={v!r}" for k, v in self._arguments.items() if v is not None)


class Augment(_torch.nn.Module):
    """Apply a transform in training mode, and pass the inputs on untouched in eval mode.

    Args:
        transform: One transform, such as a `Compose`. It gets the module's inputs and keywords.
            Steps that a model needs in eval mode too, such as `Normalize`, belong outside.

    >>> import torch, augpad
    >>> augment, batch = Augment(augpad.PadCrop(4)), torch.rand(8, 3, 32, 32)
    >>> augment(batch).shape, augment.eval()(batch) is batch
    (torch.Size([8, 3, 32, 32]), True)
    """

    _is_checked = False  # as in one that has been unpickled, which must always open

    def __init__(self, transform: _Callable[..., _Any]) -> None:
        super().__init__()
        if not callable(transform):
            raise TypeError(f"Augment takes one transform, but got {transform!r}. Use Compose.")
        self.transform = transform
        self._check()

    def _check(self) -> None:
        steps = _changing_units(self.transform)
        if steps and not _cancel_out(steps):
            raise ValueError(
                f"Augment skips its transform in eval mode, but the model needs {steps[0]!r} then "
                "too. Put that step outside: before the model, or in its forward."
            )
        self._is_checked = True

    def forward(self, *inputs: _Any, **named: _Any) -> _Any:
        if not self._is_checked:
            self._check()
        if self.training:
            return self.transform(*inputs, **named)
        if not inputs:
            return {name: value for name, value in named.items() if name != "key"}
        return inputs[0] if len(inputs) == 1 else inputs

    def extra_repr(self) -> str:
        return "" if isinstance(self.transform, _torch.nn.Module) else repr(self.transform)


def _changing_units(step: _Any) -> list[_Any]:
    """The steps in it, of any library, that change the dtype or the range of values."""
    names = {cls.__name__ for cls in type(step).__mro__}
    if names & _CHANGE_UNITS:
        return [step]
    inner = step.children() if isinstance(step, _torch.nn.Sequential) else _held_by(step)
    return [found for each in inner for found in _changing_units(each)]


def _cancel_out(steps: list[_Any]) -> bool:
    """Whether one Normalize undoes another, so that a colour step can stand between them."""
    if not all(hasattr(step, "mean") and getattr(step, "scale", None) is None for step in steps):
        return False
    ends = before = _torch.tensor([[0.0], [1.0]], device="cpu")
    for step in steps:
        mean, std = (_torch.as_tensor(x, device="cpu").flatten() for x in (step.mean, step.std))
        ends = (ends - mean) / std
    return len(steps) > 1 and bool((ends - before).abs().max() < 0.01)


# Loading these runs only augpad's own constructors, which check their arguments.
if hasattr(_torch.serialization, "add_safe_globals"):  # from torch 2.4
    _torch.serialization.add_safe_globals(
        [Augment, Pad, _pickles.restore, _format_1.restore_transform]
    )
