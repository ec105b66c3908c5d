"""A drawn vessel tree, grown from the disc towards the retina that no vessel yet serves.

The arcades are laid first, and branch by space colonisation. Lengths are degrees from the fovea.
"""

import cv2
import numpy as np
from scipy.spatial import KDTree

from fundusreg.arrays import Array

_STEP = 0.6
_REACH = 46.0
_AVASCULAR = 1.8


def draw_vessels(rng: np.random.Generator, disc: Array, size: int, degree: float) -> list[Array]:
    """The veins and the arteries, as 8-bit squares with `degree` pixels to a degree."""
    layers = []
    for calibre, spread in zip((0.42, 0.32), rng.permutation([0.8, 1.25]), strict=True):
        nodes, parents = _grow(rng, *_trunks(rng, disc, spread))
        served = np.ones(len(nodes))
        for child in range(len(nodes) - 1, 0, -1):
            served[parents[child]] += served[child]
        widths = calibre * degree * (served / served[1:].max()) ** 0.26
        for _ in range(2):
            nodes = _smooth(nodes, parents, served)
        ends = np.rint(16 * (nodes * degree + size / 2)).astype(int).tolist()
        layer = np.zeros((size, size), np.uint8)
        for child in np.argsort(widths)[:-1]:
            width = widths[child]
            ink = 255 * min(1, 0.2 + width / 6)
            line = ends[parents[child]], ends[child]
            cv2.line(layer, *line, (ink,), max(1, round(width)), cv2.LINE_AA, 4)
        layers.append(layer)
    return layers


def _trunks(rng: np.random.Generator, disc: Array, spread: float) -> tuple[Array, Array]:
    """The two arcades around the macula and the nasal vessels: nodes, and each one's parent."""
    nodes, parents = [disc + rng.normal(0, 0.25, 2)], [0]
    for side in (-1, 1):
        for start, end, bend in ((92, 200, 13), (70, 100, 14), (45, 20, 8)):
            along = np.arange(0, 30, _STEP)
            start, end = rng.normal((start, end), 9)
            heading = np.radians(end + (start - end) * np.exp(-along / (bend * spread)))
            for period in (4.5, 11):
                heading += 0.2 * np.sin(rng.uniform(5, 8) * along / period + rng.uniform(0, 7))
            steps = _STEP * np.stack([np.cos(heading), side * np.sin(heading)], -1)
            parents += [0, *range(len(nodes), len(nodes) + len(steps) - 1)]
            nodes.extend(nodes[0] + np.cumsum(steps, 0))
    return np.array(nodes), np.array(parents)


def _grow(rng: np.random.Generator, nodes: Array, parents: Array) -> tuple[Array, Array]:
    """Branch towards scattered targets: a few first, for long branches, and then many."""
    outward = nodes - nodes[parents]
    for count in (160, 500, 1500):
        targets = rng.uniform(-_REACH, _REACH, (count, 2))
        targets = np.concatenate([targets, rng.normal(0, 6, (count // 30, 2))])
        targets = targets[np.hypot(*targets.T) > _AVASCULAR]
        for _ in range(30):
            distance, nearest = KDTree(nodes).query(targets)
            targets, nearest = targets[distance > 1], nearest[distance > 1]
            tips, first = np.unique(nearest, return_index=True)
            step = _unit(targets[first] - nodes[tips]) + 1.6 * outward[tips]
            step = _STEP * _unit(step + rng.normal(0, 0.3, step.shape))
            free = np.hypot(*(nodes[tips] + step).T) > _AVASCULAR
            nodes = np.concatenate([nodes, (nodes[tips] + step)[free]])
            parents = np.concatenate([parents, tips[free]])
            outward = np.concatenate([outward, step[free]])
    return nodes, parents


def _smooth(nodes: Array, parents: Array, served: Array) -> Array:
    """Round the corners, by moving each node towards its parent and its largest child."""
    heirs, order = np.arange(len(nodes)), np.argsort(served)
    heirs[parents[order]] = order
    return (2 * nodes + nodes[parents] + nodes[heirs]) / 4


def _unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
