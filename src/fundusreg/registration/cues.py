"""What is left to match when the vessels have faded: faint lines, cracks and atrophy.

A cue takes the most marked points of one image, and scores any number of affine poses by what
the other image shows there. None assumes which side shows a feature dark and which bright.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from fundusreg.arrays import Array
from fundusreg.registration.describe import edges, patches, vessels
from fundusreg.registration.pair import Pair
from fundusreg.registration.prepare import Level

_POINTS = 750
_POSES_AT_ONCE = 64


@dataclass(frozen=True)
class Cue:
    """Points of one image, weighed against a map of the other."""

    points: Array
    """(3, N) homogeneous, in the original pixels of their image."""
    weights: Array
    """(N · C, S): how each channel at each point counts towards each of S scores."""
    level: Level
    target: Array
    """(H, W, C), on `level`."""

    def scores(self, matrices: Array) -> Array:
        """The (K, S) scores of (K, 3, 3) matrices that lead to the other image."""
        rows = matrices[:, :2] / self.level.step
        rows[..., 2] += self.level.from_image(np.zeros(2))
        scores = []
        for start in range(0, len(rows), _POSES_AT_ONCE):
            x, y = rows[start : start + _POSES_AT_ONCE].astype(np.float32).transpose(1, 0, 2)
            seen = cv2.remap(self.target, x @ self.points, y @ self.points, cv2.INTER_LINEAR)
            scores.append(seen.reshape(len(x), -1) @ self.weights)
        return np.concatenate(scores)


class Cues:
    """All the cues of a pair."""

    def __init__(self, pair: Pair) -> None:
        def levels(coarseness: float) -> tuple[Level, Level]:
            step = coarseness * pair.step
            return pair.fixed.level(step), pair.moving.level(step * pair.zoom)

        fixed, moving = levels(2)
        ours, theirs = _lines(fixed), _lines(moving)
        self._backward = [_cue(moving, lines, fixed, ours) for lines in theirs]
        self._forward = [_cue(fixed, lines, moving, theirs) for lines in ours]
        outlines = [_centred(level, level.described(edges)) for level in (fixed, moving)]
        self._forward.append(_cue(fixed, outlines[0], moving, outlines[1:]))
        fixed, moving = levels(1.41)
        shades = [level.described(patches) for level in (fixed, moving)]
        self._forward.append(_cue(fixed, shades[0], moving, shades[1:]))

    def scores(self, poses: Array) -> Array:
        """The (K, 7) scores of (K, 3, 3) fixed-to-moving matrices.

        They are for lines (dark or bright, against dark or bright), edges, and patches of like
        and of opposite brightness.
        """
        dark, bright, outlines, shade = (cue.scores(poses) for cue in self._forward)
        inverses = np.linalg.inv(poses)
        back = np.stack([cue.scores(inverses) for cue in self._backward], axis=2)
        lines = np.stack([dark, bright], axis=1) + back
        return np.c_[lines.reshape(-1, 4), outlines, shade, -shade]


def _centred(level: Level, field: Array) -> Array:
    return (field - cv2.blur(field, (15, 15))) * level.inside[..., None]


def _lines(level: Level) -> list[Array]:
    return [
        _centred(level, f) for f in (level.described(vessels), vessels(-level.pixels, level.inside))
    ]


def _cue(level: Level, field: Array, other: Level, targets: list[Array]) -> Cue:
    """The most marked points of `field`, with one score for each of the other level's maps."""
    marks = np.square(field).sum(axis=2)
    marks[::2, ::2] = marks[1::2, 1::2] = 0  # Neighbours say the same.
    count = min(_POINTS, marks.size - 1)
    y, x = np.divmod(np.sort(np.argpartition(-marks, count, axis=None)[:count]), marks.shape[1])
    points = np.r_[level.to_image(np.stack([x, y])), np.ones((1, count))].astype(np.float32)
    weights = np.einsum("nc,ts->ntcs", field[y, x], np.eye(len(targets), dtype=np.float32))
    return Cue(points, weights.reshape(-1, len(targets)), other, np.dstack(targets))
