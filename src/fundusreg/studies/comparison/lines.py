"""The centre lines of a mask, and their length."""

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fundusreg.arrays import Array

_SPUR_RADII = 2.0  # A side branch no longer than the lesion is wide is a bump in its outline.
_SMOOTHING_PASSES = (12, 600)
_THICK = 48  # Thinning takes a pass for each pixel of radius, so thicker parts are shrunk first.


def centre_lines(labels: Array, spacing: tuple[float, float]) -> tuple[Array, Array, Array]:
    """As `centre_line`, for parts numbered from 0 on a ground of -1, with each point's part."""
    rest = labels >= 0
    radius = cv2.distanceTransform(np.pad(rest, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    found = []
    for part in np.unique(labels[radius > _THICK]):
        own = labels == part
        rest &= ~own
        step = int(np.ceil(radius[own].max() / _THICK))
        left, top, width, height = cv2.boundingRect(own.view(np.uint8))
        box = np.pad(
            own[top : top + height, left : left + width], ((0, -height % step), (0, -width % step))
        )
        small = box.reshape(len(box) // step, step, -1, step).max(axis=(1, 3))
        points, lengths = centre_line(small, (spacing[0] * step, spacing[1] * step))
        found.append(
            ((points + 0.5) * step - 0.5 + (left, top), lengths, np.full(len(points), part))
        )
    points, lengths = centre_line(rest, spacing)
    found.append((points, lengths, labels[tuple(points.T[::-1])]))
    points, lengths, parts = map(np.concatenate, zip(*found, strict=True))
    return points, lengths, parts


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
