"""Arrays, tensors and PIL images, in memory of every sort."""

import numpy as np

NUMBERS = ("u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8", "?", "c8")
NOT_NUMBERS = ("O", "U3", "M8[s]", "u1,i2")
PIL_MODES = {
    1: ("L", "L", "P", "1", "I", "F", "I;16", "I;16B"),
    2: ("LA", "PA", "La"),
    3: ("RGB", "RGB", "RGB", "RGB", "HSV", "YCbCr", "LAB"),
    4: ("RGBA", "RGBA", "CMYK", "RGBX", "RGBa"),
}
_PIL_DTYPES = {"I": "i4", "F": "f4", "I;16": "<u2", "I;16B": ">u2", "1": "?"}


def any_dtype(dice):
    if dice.chance(0.7):
        return dice.pick("u1", "u1", "u1", "f4")
    return dice.pick(*NUMBERS, *NUMBERS, "bfloat16", "bfloat16", *NOT_NUMBERS)


def any_memory(dice):
    awkward = "fortran", "planar", "planar", "reversed", "strided", "broadcast"
    return dice.mostly("plain", *awkward, "swapped", "unaligned", "read-only", p=0.65)


def array(dice, shape, dtype, memory="plain"):
    values = dice.values(shape, "f4" if dtype == "bfloat16" else dtype)
    if values.ndim == 0:
        return values
    if memory == "fortran":
        return np.asfortranarray(values)
    if memory == "planar" and values.ndim > 2:
        return np.moveaxis(np.moveaxis(values, -1, -3).copy(), -3, -1)
    if memory == "reversed":
        return np.flip(values, dice.between(0, values.ndim - 1))
    if memory == "strided":
        return np.repeat(values, 2, -1)[..., ::2]
    if memory == "broadcast" and len(values):
        return np.broadcast_to(values[:1], shape)
    if memory == "swapped":
        return values.astype(values.dtype.newbyteorder())
    if memory == "unaligned" and not values.dtype.hasobject:
        return np.ndarray(shape, values.dtype, bytearray(b"\0" + values.tobytes()), 1)
    values.flags.writeable = memory != "read-only"
    return values


def tensor(dice, shape, dtype, memory="plain"):
    import torch

    result = torch.from_numpy(dice.values(shape, dtype if dtype in NUMBERS else "f4"))
    result = result.bfloat16() if dtype == "bfloat16" else result
    if memory == "planar" and result.ndim > 2:  # channels last
        return result.movedim(-3, -1).contiguous().movedim(-1, -3)
    if memory == "fortran" and result.ndim > 1:
        return result.mT.contiguous().mT
    if memory == "strided" and result.ndim:
        return torch.stack([result, result], -1)[..., 0]
    if memory == "broadcast" and result.ndim and len(result):
        return result[:1].expand(shape)
    return result


def picture(dice, height, width, mode):
    from PIL import Image

    bands = Image.getmodebands(mode)
    shape = (height, width, bands) if bands > 1 else (height, width)
    pixels = dice.values(shape, _PIL_DTYPES.get(mode, "u1"))
    source = dice.pick("bytes", "buffer", "array", "crop")
    if not pixels.size:
        image = Image.new(mode, (width, height))
    elif mode == "1" or (source == "array" and mode in ("L", "LA", "RGB", "RGBA", "I", "F")):
        image = Image.fromarray(pixels)
    elif source == "buffer":  # in some modes it maps the buffer, which may have its last row first
        rows = dice.pick(1, -1)
        image = Image.frombuffer(mode, (width, height), pixels.tobytes(), "raw", mode, 0, rows)
    else:
        image = Image.frombytes(mode, (width, height), pixels.tobytes())
        image = image.crop((0, 0, width, height)) if source == "crop" else image
    if mode in ("P", "PA") and dice.chance(0.9):
        image.putpalette(dice.values((768,), "u1").tobytes())
    if dice.chance(0.2):
        image.info["dpi"] = (72, 96)
    return image


def of_kind(dice, kind, shape, dtype, memory="plain"):
    """`kind` is "array", "masked", "tensor", "leaf" (of autograd) or a class of `tv_tensors`."""
    if kind == "array":
        return array(dice, shape, dtype, memory)
    if kind == "masked":
        return np.ma.array(array(dice, shape, dtype, memory), mask=dice.values(shape, "?"))
    result = tensor(dice, shape, dtype, memory)
    if kind in ("tensor", "leaf"):
        return result.requires_grad_(kind == "leaf" and result.is_floating_point())
    from torchvision import tv_tensors

    return result.as_subclass(getattr(tv_tensors, kind))
