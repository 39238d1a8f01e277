"""Warps by the definitions, in float64. It shares no code with augpad."""

import numpy as np

INTERPOLATIONS = ["nearest", "bilinear", "bicubic"]


def cubic(x):
    """Keys's kernel with the parameter -1, as Pillow's warps have it."""
    x = abs(x)
    return np.where(x < 1, x**3 - 2 * x**2 + 1, -(x**3) + 5 * x**2 - 8 * x + 4)


def shift(x, y):
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


def affine(center, angle=0, translate=(0, 0), scale=1, shear=(0, 0)):
    """From input points to output points. `center` is on pixel edges, and `angle` is clockwise."""
    sin, cos = np.sin(np.radians(angle)), np.cos(np.radians(angle))
    along_x, along_y = np.tan(np.radians(shear))
    linear = np.eye(3)
    linear[:2, :2] = scale * np.array([[cos, -sin], [sin, cos]])
    linear[:2, :2] = linear[:2, :2] @ [[1, 0], [-along_y, 1]] @ [[1, -along_x], [0, 1]]
    x, y = np.subtract(center, 0.5)
    return shift(*translate) @ shift(x, y) @ linear @ shift(-x, -y)


def positions(matrix, size):
    """The x and the y in the input of each output pixel's centre."""
    rows, columns = np.indices(size)
    return np.tensordot(np.linalg.inv(matrix), [columns, rows, np.ones(size)], 1)[:2]


def is_tie(matrix, size):
    """The output pixels that have two nearest input pixels, as far as float64 can tell."""
    return (abs(positions(matrix, size) % 1 - 0.5) < 1e-6).any(0)


def _look_up(image, x, y, mode, fill):
    reach = int(max(abs(x).max(), abs(y).max())) + 1
    rows, columns = (
        np.pad(np.arange(n), reach, "edge" if mode == "constant" else mode) for n in image.shape[:2]
    )
    pixels = image[rows[y + reach], columns[x + reach]]
    if mode == "constant":
        pixels[(x < 0) | (x >= image.shape[1]) | (y < 0) | (y >= image.shape[0])] = fill
    return pixels


def warp(image, matrix, size, interpolation="nearest", mode="constant", fill=0):
    """Of an image with H and W first. Blends come back as float64, neither rounded nor clamped."""
    x, y = positions(matrix, size)
    if interpolation == "nearest":
        return _look_up(image, *np.floor([x + 0.5, y + 0.5]).astype(int), mode, fill)
    weigh, steps = (
        (cubic, (-1, 0, 1, 2)) if interpolation == "bicubic" else (lambda d: 1 - abs(d), (0, 1))
    )
    left, top = np.floor([x, y]).astype(int)
    return sum(
        _look_up(image, left + u, top + v, mode, fill).astype(float).T
        * (weigh(x - left - u) * weigh(y - top - v)).T
        for u in steps
        for v in steps
    ).T


def assert_matches(result, image, matrix, interpolation="nearest", mode="constant", fill=0):
    size = result.shape[:2]
    expected = warp(image, matrix, size, interpolation, mode, fill)
    assert result.shape == expected.shape
    if interpolation == "nearest":
        clear = ~is_tie(matrix, size)
        np.testing.assert_array_equal(result[clear], expected[clear])
        return
    most = max(abs(image.astype(float)).max(), np.max(np.abs(np.array(fill, float))), 1)
    # Positions are kept to 2**-32 of a pixel for each pixel from the corner.
    slack = most * (1e-3 if image.dtype.itemsize == 2 and image.dtype.kind == "f" else 2e-6)
    if image.dtype.kind in "biu":
        limits = (
            (0, 1)
            if image.dtype.kind == "b"
            else (np.iinfo(image.dtype).min, np.iinfo(image.dtype).max)
        )
        expected, slack = np.clip(expected, *map(float, limits)), slack + 0.53
    assert abs(result.astype(float) - expected).max() <= slack


def points(xy, matrix):
    return np.asarray(xy, float) @ matrix[:2, :2].T + matrix[:2, 2]


def boxes(xyxy, matrix, size):
    corners = (
        points(np.asarray(xyxy, float)[:, [[0, 1], [2, 1], [0, 3], [2, 3]]] - 0.5, matrix) + 0.5
    )
    return np.clip(np.hstack([corners.min(1), corners.max(1)]), 0, np.tile(size[::-1], 2))
