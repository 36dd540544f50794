"""Draws digits as an unsteady hand would: the data that the demo's model learns from."""

import numpy as np
from numpy.typing import NDArray

SIDE = 12

# Each digit is one stroke through (x, y) points of a box 2 wide and 4 high, y pointing down.
STROKES = [
    [(1, 0), (0, 1), (0, 3), (1, 4), (2, 3), (2, 1), (1, 0)],
    [(0.3, 0.9), (1.2, 0), (1.2, 4)],
    [(0, 0.7), (1, 0), (2, 0.7), (1.8, 1.8), (0, 4), (2, 4)],
    [(0, 0.2), (1.6, 0), (2, 1), (0.8, 2), (2, 3), (1.6, 4), (0, 3.8)],
    [(2.2, 2.8), (-0.2, 2.8), (1.6, 0), (1.6, 4)],
    [(2, 0), (0.1, 0), (0, 1.8), (1.6, 1.8), (2, 3), (1.4, 4), (0, 3.8)],
    [(1.7, 0), (0.4, 1), (0, 3), (1, 4), (2, 3.1), (1.3, 2), (0.2, 2.3)],
    [(0, 0), (2, 0), (0.7, 4)],
    [(1, 0), (0, 0.9), (2, 3.1), (1, 4), (0, 3.1), (2, 0.9), (1, 0)],
    [(1.8, 1.7), (0.7, 2), (0, 0.9), (1, 0), (2, 1), (1.6, 3), (0.3, 4)],
]


def draw(digit: int, rng: np.random.Generator) -> NDArray[np.float32]:
    """SIDE x SIDE pixels in a row, from 0 (paper) to 1 (ink)."""
    points = np.array(STROKES[digit], float) - (1, 2)
    points += rng.normal(0, 0.15, points.shape)
    slant = np.diag([2.6, 2.2]) + rng.normal(0, 0.25, (2, 2))
    points = points @ slant + (SIDE - 1) / 2 + rng.normal(0, 0.5, 2)

    pen = np.linspace(points[:-1], points[1:], 16).reshape(-1, 2)
    pixels = np.indices((SIDE, SIDE))[::-1].reshape(2, -1).T
    distance = np.linalg.norm(pixels[:, None] - pen, axis=2).min(axis=1)
    ink = np.exp(-((distance / rng.uniform(0.6, 0.9)) ** 2)) + rng.normal(0, 0.05, SIDE * SIDE)
    return np.asarray(ink.clip(0, 1), np.float32)


def sample(count: int, seed: int) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Images of 0, 1, ... 9, 0, 1, ..., and their labels."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % 10
    return np.stack([draw(int(digit), rng) for digit in labels]), labels
