"""Two prepared images laid over one another, and the blocks in which they are compared."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from fundusreg.arrays import Array
from fundusreg.geometry import Linear, Transform
from fundusreg.geometry.regression import Box
from fundusreg.geometry.resample import densify, grid, node_positions
from fundusreg.parallel import both
from fundusreg.registration.blocks import correlate
from fundusreg.registration.describe import Describe, vessels
from fundusreg.registration.prepare import Level, Prepared

_NODE_STEP = 8


@dataclass(frozen=True)
class Comparison:
    """Blocks of the fixed image, each correlated with the moving image round `transform`."""

    transform: Transform
    points: Array
    """(N, 2) centres, in fixed pixels."""
    surfaces: Array
    """(N, S, S) correlations, by shift in pixels of the level."""
    weights: Array
    """(N,) how much there is to see in each block, whether or not it matches."""
    step: float
    """Fixed pixels to one pixel of the level."""
    side: int
    describe: Describe

    @cached_property
    def trust(self) -> Array:
        """The weights as shares of a typical vessel's, which no lesion's border can exceed."""
        return np.minimum(self.weights / np.quantile(self.weights, 0.9), 1)

    def partners(self, shifts: Array) -> Array:
        """The moving points that the blocks' (N, 2) shifts lead to."""
        return self.transform.to_moving(self.points + shifts * self.step)


class Pair:
    """Two images under a first guess, which sets the scales at which they are compared."""

    def __init__(self, fixed: Prepared, moving: Prepared, start: Transform) -> None:
        self.fixed, self.moving = fixed, moving
        self.guess = guess = _tangent(start, fixed, moving)
        self.zoom = float(np.sqrt(abs(np.linalg.det(guess.matrix[:, :2]))))
        """Moving pixels to one fixed pixel."""
        small, large = sorted([fixed.diameter, moving.diameter / self.zoom])
        self.finest = max(fixed.step, 0.9 * moving.step / self.zoom)
        """The smallest step at which both images hold detail."""
        self.step = fixed.level(max(small**0.35 * large**0.65 / 480, self.finest)).step
        """The step at which vessels are a few pixels wide, and the result is judged."""

        self._moving_is_smaller = small < fixed.diameter
        self._lattice = (moving if self._moving_is_smaller else fixed).field_points()
        shared, share = self.overlap(start)
        self.shared_area = share * np.pi * small**2 / 4
        """In fixed pixels."""
        low, high = (shared.min(axis=0), shared.max(axis=0)) if len(shared) else fixed.box
        baseline = guess.to_fixed(np.mean(moving.box, axis=0)) - np.mean(fixed.box, axis=0)
        half = (high - low).max() / 2 + 0.03 * small
        self.box = Box(guess, (low + high) / 2, half, large / 2, baseline)

    def overlap(self, transform: Transform) -> tuple[Array, float]:
        """Even (N, 2) fixed points over the shared field, and its share of the smaller field."""
        if self._moving_is_smaller:
            points = transform.to_fixed(self._lattice)
            shared = self.fixed.shows(points)
        else:
            points = self._lattice
            shared = self.moving.shows(transform.to_moving(points))
        return points[shared], float(shared.sum() / max(len(shared), 1))

    def compare(
        self,
        transform: Transform,
        coarseness: float,
        *,
        side: int,
        reach: int,
        most: int = 0,
        describe: Describe = vessels,
    ) -> Comparison:
        """Correlate blocks of `side` level pixels, within `reach` of where `transform` puts them.

        The level is `coarseness` times the pair's step. Blocks tile the overlap.
        Where fewer than `most` would fit, they overlap one another.
        """
        level = self.fixed.level(max(coarseness * self.step, self.finest))
        window = self._window(transform, level, margin=reach + 4)
        corners = np.empty((0, 2), int)
        if min(level.pixels[window].shape) >= side:
            warped, fixed = both(
                lambda: self._warp(transform, level, window, describe),
                lambda: level.described(describe)[window],
            )
            moving, inside = warped
            corners = _tile(inside & level.inside[window], side, most)
        if len(corners):
            surfaces, weights = correlate(fixed, moving, corners, side, reach)
        else:
            surfaces, weights = np.empty((0, 2 * reach + 1, 2 * reach + 1)), np.empty(0)
        centres = corners + (side - 1) / 2 + (window[1].start, window[0].start)
        return Comparison(
            transform, level.to_image(centres), surfaces, weights, level.step, side, describe
        )

    def _window(self, transform: Transform, level: Level, margin: int) -> tuple[slice, slice]:
        """The part of a fixed level that holds the overlap."""
        low, high = self.fixed.box
        points = grid(*np.linspace(low, high, 25).T).reshape(-1, 2)
        points = points[self.moving.shows(transform.to_moving(points))]
        if not len(points):
            return np.s_[0:0, 0:0]
        slack = (high - low) / 24
        first = level.from_image(np.maximum(points.min(axis=0) - slack, low)) - margin
        last = level.from_image(np.minimum(points.max(axis=0) + slack, high)) + margin
        (left, top), (right, bottom) = np.maximum([first, last], 0).astype(int)
        return np.s_[top:bottom, left:right]

    def _warp(
        self, transform: Transform, level: Level, window: tuple[slice, slice], describe: Describe
    ) -> tuple[Array, Array]:
        """The moving image's description and field, on a window of a fixed level."""
        source = self.moving.level(level.step * self.zoom)
        height, width = level.pixels[window].shape
        nodes = grid(
            window[1].start + node_positions(width, _NODE_STEP),
            window[0].start + node_positions(height, _NODE_STEP),
        )
        nodes = source.from_image(transform.to_moving(level.to_image(nodes))).astype(np.float32)
        x, y = (densify(nodes[..., axis].copy(), _NODE_STEP, width, height) for axis in (0, 1))
        pixels = cv2.remap(source.pixels, x, y, cv2.INTER_LINEAR)
        inside = cv2.remap(source.inside, x, y, cv2.INTER_NEAREST)
        return describe(pixels, inside), inside


def _tangent(transform: Transform, fixed: Prepared, moving: Prepared) -> Linear:
    """The matrix that a transform comes to between the centres of the two fields."""
    if isinstance(transform, Linear):
        return transform
    middle = (np.mean(fixed.box, axis=0) + transform.to_fixed(np.mean(moving.box, axis=0))) / 2
    slope = transform.jacobian(middle)
    matrix = np.c_[slope, transform.to_moving(middle) - slope @ middle]
    return Linear(matrix, fixed_size=fixed.size, moving_size=moving.size)


def _tile(shared: Array, side: int, most: int) -> Array:
    """The top-left corners of the blocks that lie mostly within a mask."""
    area = cv2.countNonZero(shared)
    stride = int(np.clip(np.sqrt(area / most), side / 2, side)) if most else side
    left, top, width, height = cv2.boundingRect(shared)
    starts = [
        np.arange(
            first + max(span - side, 0) % stride // 2, min(first + span, limit) - side + 1, stride
        )
        for first, span, limit in [(left, width, shared.shape[1]), (top, height, shared.shape[0])]
    ]
    corners = grid(*starts).reshape(-1, 2)
    sums = cv2.integral(shared)
    x, y = corners.T
    covered = sums[y + side, x + side] - sums[y, x + side] - sums[y + side, x] + sums[y, x]
    return corners[covered >= 0.45 * side**2]
