"""Writes the TIFF files that Pillow and OpenCV cannot, as the TIFF 6.0 specification lays down."""

import struct
import zlib

import numpy as np


def tiff(pixels, *, bits=16, photometric=None, planar=False, deflate=False, order="<", turn=1):
    """A file of HW or HWC pixels. With 12 bits the width must be even."""
    pixels = np.atleast_3d(pixels)
    height, width, channels = pixels.shape
    strips = []
    for plane in np.moveaxis(pixels, 2, 0) if planar else [pixels]:
        if bits == 12:
            strip = bytes.fromhex("".join(f"{value:03x}" for value in plane.ravel()))
        else:
            strip = plane.astype(f"{order}u{bits // 8}").tobytes()
        strips.append(zlib.compress(strip) if deflate else strip)
    lengths = [len(strip) for strip in strips]
    tags = {
        256: [width],
        257: [height],
        258: [bits] * channels,
        259: [8 if deflate else 1],
        262: [(1 if channels == 1 else 2) if photometric is None else photometric],
        273: [8 + sum(lengths[:n]) for n in range(len(strips))],
        274: [turn],
        277: [channels],
        278: [height],
        279: lengths,
        284: [2 if planar else 1],
    } | ({338: [2]} if channels == 4 and photometric is None else {})
    body, entries = b"".join(strips) + bytes(sum(lengths) % 2), b""
    for tag, values in tags.items():
        packed = struct.pack(f"{order}{len(values)}H", *values)
        if len(packed) > 4:
            body, packed = body + packed, struct.pack(f"{order}I", 8 + len(body))
        entries += struct.pack(f"{order}HHI4s", tag, 3, len(values), packed)
    head = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(body))
    return head + body + struct.pack(f"{order}H", len(tags)) + entries + bytes(4)
