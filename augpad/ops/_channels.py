"""Gather, along C: shuffles an image's channels, or replaces some of them.

The channels are ranked by keyed noise, so one draw serves any number of them.
"""

import dataclasses

from ..arrays._arrays import backend_of, constant, select
from ..arrays._types import Array, Host
from ..cuda._forms import CudaForm
from ..expr._draws import threefry
from ..expr._symbols import Number
from ..expr._values import Values
from ._effect import Effect
from ._gather import as_bytes
from ._indexing import Indexing
from ._keyed import NoiseKey, key_words
from ._lowering import Fill, Passes
from ._pass import NativeForm, PointwisePass, has_kernel_type
from ._value_op import ValueOp

_MAX_CHANNELS_ON_CUDA = 256  # as each block ranks them anew


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class ChannelPass(PointwisePass):
    key: NoiseKey
    dropped: Number | None  # so many of the first in rank take the fill; None puts them in rank
    fill: Host

    is_local = True

    def native_form(self) -> NativeForm | None:
        if not has_kernel_type(self.dtype):
            return None
        return NativeForm(
            "channels",
            {"key": self.key, "dropped": [0 if self.dropped is None else self.dropped]},
            {"shuffles": self.dropped is None, "fill": as_bytes(self.fill, self.dtype, None)},
        )

    def cuda_form(self) -> CudaForm | None:
        form, channels = self.native_form(), self.shape[self.letters.index("C")]
        return form and CudaForm(*form, suits=channels <= _MAX_CHANNELS_ON_CUDA)

    def run(self, array: Array, values: Values) -> Array:
        indexing, axis = Indexing(array, values), self.letters.index("C")
        xp, channels = indexing.xp, indexing.arange(array.shape[axis])[None, :]
        bits, _ = threefry(key_words(self.key, indexing, 2), (channels, xp.zeros_like(channels)))
        ranked = xp.argsort(bits >> 1, stable=True)
        if self.dropped is None:
            return backend_of(array).moved(
                lambda own: indexing.take(own, ranked, axis, self.batched), array
            )
        is_dropped = indexing.spread(xp.argsort(ranked) < indexing.column(self.dropped), axis)
        return select(is_dropped, constant(self.fill, array, array.dtype), array)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class ShuffleChannels(ValueOp):
    key: NoiseKey

    def lower(self, passes: Passes) -> None:
        if passes.is_image:
            self.check_numbers(passes)
        if passes.is_image and passes.channels > 1:
            passes.make_source()
            passes.add(
                ChannelPass, when=self.when, key=self.key, dropped=None, fill=passes.pixel(0)
            )


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class DropChannels(ValueOp):
    key: NoiseKey
    count: Number
    greatest_count: Number
    fill: Fill

    def effect(self) -> Effect:
        return Effect(spares_masks=True, fill=self.fill)

    def lower(self, passes: Passes) -> None:
        if not passes.is_image:
            return
        self.check_numbers(passes)
        if self.greatest_count >= passes.channels:
            raise ValueError(
                f"{self.step} may drop {self.greatest_count} of the channels, but the input, read "
                f"as {passes.letters}, has {passes.channels}, so nothing would be left. Use a "
                "lower count. If the axes were misread, pass layout."
            )
        passes.make_source()
        if "C" in passes.letters:
            fill = passes.along_channels(passes.pixel(self.fill))
            passes.add(ChannelPass, when=self.when, key=self.key, dropped=self.count, fill=fill)
