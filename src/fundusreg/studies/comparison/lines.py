"""The centre lines of a mask, and their length."""

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fundusreg.arrays import Array

_SPUR_RADII = 2.0  # A side branch no longer than the lesion is wide is a bump in its outline.
_SMOOTHING_PASSES = (12, 600)


def centre_line(mask: Array, spacing: tuple[float, float]) -> tuple[Array, Array]:
    """The (N, 2) pixels (x, y) of the skeleton, and the (N,) length that each stands for.

    A skeleton's staircase makes an oblique line up to 8% too long, and a rough outline adds spurs
    and wobble. So spurs are cut, and the rest is smoothed along the line with its ends held.
    """
    from skimage.morphology import skeletonize

    padded = np.pad(mask, 1)
    y, x = np.nonzero(skeletonize(padded))  # type: ignore[no-untyped-call]
    pixels = np.c_[x, y] - 1
    if not len(pixels):
        return pixels, np.empty(0)
    radius = cv2.distanceTransform(padded.astype(np.uint8), cv2.DIST_L2, 5)[y, x]
    graph = _links(x, y, padded.shape)
    kept = np.flatnonzero(~_spurs(graph, radius))
    pixels, graph = pixels[kept], graph[kept][:, kept]
    degree, places = graph.sum(axis=1)[:, None], pixels * np.array(spacing, float)
    passes = np.clip(2 * radius[kept, None] ** 2, *_SMOOTHING_PASSES)
    for done in range(int(passes.max())):
        smoothed = (places + graph @ places / degree.clip(1)) / 2
        places = np.where((degree > 1) & (done < passes), smoothed, places)
    first, second = graph.nonzero()
    halves = np.linalg.norm(places[first] - places[second], axis=1) / 2
    return pixels, np.bincount(first, halves, len(pixels))


def _links(x: Array, y: Array, shape: tuple[int, ...]) -> sparse.csr_array:
    """Which pixels touch. A diagonal beside two straight steps would count that corner twice."""
    index = np.full(shape, -1, np.int32)
    index[y, x] = np.arange(len(x))
    links = []
    for dx, dy in (1, 0), (0, 1), (1, 1), (-1, 1):
        other = index[y + dy, x + dx]
        linked = other >= 0
        if dx and dy:
            linked &= (index[y + dy, x] < 0) & (index[y, x + dx] < 0)
        links.append(np.stack([np.flatnonzero(linked), other[linked]]))
    first, second = np.hstack(links)
    one_way = sparse.csr_array((np.ones(len(first)), (first, second)), shape=(len(x), len(x)))
    return one_way + one_way.T


def _spurs(graph: sparse.csr_array, radius: Array) -> Array:
    """Which pixels lie on a short branch from a junction to a free end."""
    degree = graph.sum(axis=1)
    plain = np.flatnonzero(degree <= 2)
    _, branch = connected_components(graph[plain][:, plain], directed=False)
    is_free = np.bincount(branch, degree[plain] == 1) > 0
    root = np.bincount(branch, (graph @ (radius * (degree > 2)))[plain])
    spurs = np.zeros(len(radius), bool)
    spurs[plain] = (is_free & (np.bincount(branch) <= _SPUR_RADII * root))[branch]
    return spurs
