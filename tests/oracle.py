"""What each transform should give, from numpy.pad, slicing and the documented draws alone."""

import zlib

import numpy as np

MODES = ("constant", "edge", "reflect", "symmetric", "wrap")
MEAN, STD = (0.4914, 0.4822, 0.4465), (0.2470, 0.2435, 0.2616)


def threefry(key, counter):
    """Threefry-2x32-20 (Salmon et al., 2011), on pairs of words that are packed low word first."""
    words = [key % 2**32, key >> 32]
    words.append(words[0] ^ words[1] ^ 0x1BD11BDA)
    a, b = (counter + words[0]) % 2**32, ((counter >> 32) + words[1]) % 2**32
    for turn in range(20):
        bits = (13, 15, 26, 6, 17, 29, 16, 24)[turn % 8]
        a = (a + b) % 2**32
        b = (b << bits | b >> 32 - bits) % 2**32 ^ a
        if turn % 4 == 3:
            n = turn // 4 + 1
            a, b = (a + words[n % 3]) % 2**32, (b + words[(n + 1) % 3] + n) % 2**32
    return a | b << 32


def draw(seed, key, name, place, axis, count):
    state = seed % 2**64
    for part in key:
        state = threefry(state, int(part) % 2**64)
    bits = threefry(state, zlib.crc32(name.encode()) | 4 * place + "DHW?".index(axis) << 32)
    return (bits >> 33 << 31 | bits % 2**32 >> 1) * count >> 62


def source_index(position, length, mode):
    """The index formula of the five modes, or None for the constant."""
    if 0 <= position < length:
        return position
    if mode == "constant":
        return None
    if mode == "edge" or length == 1:
        return min(max(position, 0), length - 1)
    lap = list(range(length))
    lap += {"wrap": [], "reflect": lap[-2:0:-1], "symmetric": lap[::-1]}[mode]
    return lap[position % len(lap)]


def window(array, axis, start, size, mode="constant", fill=0):
    """`fill` broadcasts against the array."""
    before, after = max(-start, 0), max(start + size - array.shape[axis], 0)
    widths = [(before, after) if a == axis else (0, 0) for a in range(array.ndim)]
    kept = np.arange(size) + start + before
    result = np.pad(array, widths, mode).take(kept, axis)
    if mode == "constant":
        outside = ~np.pad(np.ones(array.shape, bool), widths).take(kept, axis)
        result[outside] = np.broadcast_to(np.asarray(fill, array.dtype), result.shape)[outside]
    return result


def recipe(image, key, seed=0, mode="constant", padding=4):
    """PadCrop and a horizontal flip, at places 0 and 1, on an HWC image."""
    top, left = (draw(seed, key, "PadCrop", 0, axis, 2 * padding + 1) for axis in "HW")
    padded = np.pad(image, ((padding, padding), (padding, padding), (0, 0)), mode)
    crop = padded[top : top + image.shape[0], left : left + image.shape[1]]
    flips = draw(seed, key, "RandomHorizontalFlip", 1, "W", 2**32) < 2**31
    return crop[:, ::-1] if flips else crop


def normalised(image):
    return np.moveaxis((image / 255 - MEAN) / STD, -1, -3)


def run_step(name, args, array, layout, drawn, is_mask=False):
    """One step on one sample. `drawn(axis, count)` gives its draws. Paddings are dicts of pairs."""
    spatial = [axis for axis in "DHW" if axis in layout]

    def by_channel(values):
        return np.reshape(values, [-1 if axis == "C" else 1 for axis in layout])

    mode, fill = (
        args.get("padding_mode", "constant"),
        by_channel(args.get("fill", 0)) if not is_mask else 0,
    )
    if is_mask and args.get("mask_fill") is not None:
        mode, fill = "constant", args["mask_fill"]
    sizes = dict(zip(spatial, np.broadcast_to(args.get("size") or 0, len(spatial)), strict=True))
    if name in ("Normalize", "Cutout") and is_mask:
        return array
    if name == "Normalize":
        scale = np.iinfo(array.dtype).max if array.dtype.kind == "u" else 1
        values = (array / scale - by_channel(args["mean"])) / by_channel(args["std"])
        return values.astype(array.dtype if array.dtype.kind == "f" else "f4")
    if name == "Cutout":
        array, box = array.copy(), [slice(None)] * array.ndim
        for axis in spatial:
            start = drawn(axis, array.shape[layout.index(axis)]) - sizes[axis] // 2
            box[layout.index(axis)] = slice(max(start, 0), start + sizes[axis])
        if drawn("?", 2**32) < args["p"] * 2**32:
            array[tuple(box)] = fill
        return array
    for letter in spatial:
        axis, size = layout.index(letter), int(sizes[letter])
        length = array.shape[axis]
        if "Flip" in name:
            flipped = args.get("axes", "W" if "Horizontal" in name else "H")
            if letter in flipped and drawn(letter, 2**32) < args["p"] * 2**32:
                array = np.flip(array, axis)
        elif name == "CenterCrop":
            start = round((length - size) / 2) if size < length else -((size - length) // 2)
            array = window(array, axis, start, size, mode, fill)
        elif name == "PadTo":
            size = -(-max(size, length) // args["multiple"]) * args["multiple"]
            spare = size - length
            befores = {"center": spare // 2, "start": 0, "end": spare}
            before = befores.get(args["anchor"], spare - drawn(letter, spare + 1))
            array = window(array, axis, -before, size, mode, fill)
        else:
            before, after = args["padding"][letter]
            array = array.take(range(max(-before, 0), length + min(after, 0)), axis)
            padded = length + before + after
            array = window(array, axis, -max(before, 0), padded, mode, fill)
            if name != "Pad":
                size = size or length
                array = window(array, axis, drawn(letter, padded - size + 1), size)
    return array


def run_chain(chain, array, layout, seed, key, is_mask=False):
    """A list of (name, arguments) on one sample or, if the layout has N, on each of a batch."""
    if "N" in layout:
        axis, single = layout.index("N"), layout.replace("N", "")
        samples = enumerate(np.moveaxis(array, axis, 0))
        return np.stack(
            [run_chain(chain, x, single, seed, (*key, i), is_mask) for i, x in samples], axis
        )
    for place, (name, args) in enumerate(chain):

        def drawn(axis, count, name=name, place=place):
            return draw(seed, key, name, place, axis, count)

        array = run_step(name, args, array, layout, drawn, is_mask)
    return array


def assert_same(actual, expected):
    """Equal values, shape and dtype."""
    np.testing.assert_array_equal(actual, expected, strict=True)
