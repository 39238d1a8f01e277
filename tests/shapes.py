"""Random polygons, and what is known of them by other means than augpad's."""

import numpy as np


def area(ring):
    x, y = np.reshape(np.asarray(ring, float), (-1, 2)).T
    return abs(np.sum(x * np.roll(y, -1) - y * np.roll(x, -1))) / 2


def star(rng, centre, radius, corners=12, least=0.25):
    """A simple polygon, which is seldom convex."""
    angles = (np.arange(corners) + rng.uniform(0.1, 0.9, corners)) * (2 * np.pi / corners)
    rays = np.stack([np.cos(angles), np.sin(angles)], 1) * rng.uniform(least, 1, (corners, 1))
    return centre + rays * radius


def holds(ring, xs, ys):
    """Whether each point is inside, by the parity of the ring's winding number around it."""
    ring = np.reshape(np.asarray(ring, float), (-1, 2)) @ (1, 1j)
    rays = ring - (np.asarray(xs) + 1j * np.asarray(ys))[..., None]
    turns = np.angle(np.roll(rays, -1, -1) * rays.conj()).sum(-1) / (2 * np.pi)
    return turns.round() % 2 == 1


def mask_of(ring, height, width):
    """The pixels' centres are nudged off any edge that ties two pieces together."""
    ys, xs = np.mgrid[:height, :width]
    return holds(ring, xs + 0.5 + 1e-7, ys + 0.5 + 3e-8)


def hull(mask):
    ys, xs = np.nonzero(mask)
    return [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1] if len(ys) else [0, 0, 0, 0]


def rectangle(x1, y1, x2, y2):
    return np.array([[x1, y1], [x2, y1], [x2, y2], [x1, y2]], float)
