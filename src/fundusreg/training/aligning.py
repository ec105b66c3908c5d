"""Examples and losses for the three registration networks."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from fundusreg.arrays import Array, size_of
from fundusreg.geometry import fit_points
from fundusreg.geometry.transform import apply_matrix, homogeneous
from fundusreg.networks import disc, inputs, keypoint
from fundusreg.networks.model import Model
from fundusreg.simulation.pairs import LabelledPair
from fundusreg.simulation.views import mirror, pose
from fundusreg.training import losses
from fundusreg.training.loop import Batch, Example
from fundusreg.training.matchers import AffineMatcher, RigidMatcher
from fundusreg.training.settings import Network, Recipe, Settings
from fundusreg.training.tables import well_spread


class DiscPair(NamedTuple):
    """A pair as Luo's fine network learns from it."""

    fixed: disc.Side
    moving: disc.Side
    truth: Array
    shape_scale: Array

    @classmethod
    def of(cls, pair: LabelledPair, settings: Settings) -> "DiscPair":
        """The true matrix is fitted to all of the pair's landmarks."""
        assert pair.fixed_disc is not None and pair.moving_disc is not None
        size, green = settings.size, settings.recipe is Recipe.COMPACT
        return cls(
            disc.Side.of(pair.fixed, pair.fixed_disc, size, green=green),
            disc.Side.of(pair.moving, pair.moving_disc, size, green=green),
            _fitted(pair.fixed_points, pair.moving_points, "affine"),
            disc.shape_scale(size_of(pair.fixed), size_of(pair.moving)),
        )

    def varied(self, rng: Generator) -> "DiscPair":
        """Both sides mirrored alike, at random, so that a pair's pose is not learnt by heart."""
        flip = mirror(rng)
        fixed, moving = (
            disc.Side(*(_flipped(one, flip) for one in side)) for side in (self.fixed, self.moving)
        )
        return DiscPair(fixed, moving, flip @ self.truth @ flip, self.shape_scale)


class KeypointPair(NamedTuple):
    """A pair as Peng's networks learn from it: two views, and three points in each."""

    fixed: Array
    moving: Array
    fixed_points: Array
    moving_points: Array

    @classmethod
    def of(cls, pair: LabelledPair, size: int) -> "KeypointPair":
        """The three points are the pair's most widely spread landmarks."""
        three = well_spread(pair.fixed_points)
        fixed, fixed_window = keypoint.view_of(pair.fixed, size)
        moving, moving_window = keypoint.view_of(pair.moving, size)
        return cls(
            fixed,
            moving,
            apply_matrix(np.linalg.inv(fixed_window), pair.fixed_points[three]),
            apply_matrix(np.linalg.inv(moving_window), pair.moving_points[three]),
        )

    def varied(self, rng: Generator) -> "KeypointPair":
        """As `DiscPair.varied`, and half of the time with the two visits exchanged."""
        flip, order = mirror(rng), rng.choice([1, -1])
        images = [_flipped(image, flip) for image in (self.fixed, self.moving)]
        points = [apply_matrix(flip, one) for one in (self.fixed_points, self.moving_points)]
        return KeypointPair(*images[::order], *points[::order])


def usual_scale(pairs: list[DiscPair]) -> Array:
    """The median (x, y) scale of the pairs, beyond what their shapes imply."""
    return np.median([np.diag(pair.truth)[:2] / pair.shape_scale for pair in pairs], axis=0)


def disc_example(pair: DiscPair, scale: Array, settings: Settings, rng: Generator) -> Example:
    """The pair after the coarse stage and augmentation.

    The paper's form aligns the true discs. The compact form is also shown the discs, so it gets
    them with faults like a segmenter's.
    """
    fixed, moving, compact = pair.fixed, pair.moving, settings.recipe is Recipe.COMPACT
    if compact:
        # The second spread is that of the colour network's outlines on myopic training eyes.
        fixed, moving = _misjudged(fixed, 0.02, rng), _misjudged(moving, 0.048, rng)
    start = np.eye(3)
    if settings.staged:
        start = disc.coarse(fixed.disc, moving.disc, pair.shape_scale * scale)
    if compact:  # centred on no change, or a network applied several times would drift
        start = start @ _jolt(rng, 0.008, 8, 0.12)
    else:
        shift = rng.uniform(-6, 6, 2) / 128
        start = start @ pose(rng.uniform(-5, 5), 1 / rng.uniform(0.9, 1.2), shift)
    size = (settings.size, settings.size)
    return {
        "pair": disc.fine_input(fixed, moving, start, 4 if compact else 2),
        "truth": (np.linalg.inv(start) @ pair.truth)[:2],
        "fixed_disc": pair.fixed.disc[None],
        "moving_disc": inputs.sampled(pair.moving.disc, start, size)[None],
    }


def keypoint_example(
    pair: KeypointPair, rigid: Model | None, settings: Settings, rng: Generator
) -> Example:
    """The pair after Peng's augmentation: a shift of up to 0.3, or of 0.03 after the rigid step.

    That step is the `rigid` network's, or with none the best rigid fit to the three points.
    """
    second = settings.network is Network.KEYPOINT_AFFINE and settings.staged
    if not second:
        start = _jolt(rng, 0.3, 15, 0.1)
    elif rigid is None:
        start = _fitted(pair.fixed_points, pair.moving_points, "rigid") @ _jolt(rng, 0.03, 3, 0.1)
    else:
        start = _jolt(rng, 0.3, 15, 0.1)
        start = keypoint.advance(rigid, pair.fixed, pair.moving, start, overlap=False)
        start = start @ _jolt(rng, 0.03, 3, 0.03)
    moving_points = apply_matrix(np.linalg.inv(start), pair.moving_points)
    overlap = second and settings.overlap
    return {
        "pair": keypoint.stacked_pair(pair.fixed, pair.moving, start, overlap=overlap),
        "truth": cv2.getAffineTransform(
            pair.fixed_points.astype(np.float32), moving_points.astype(np.float32)
        ),
        "fixed_points": pair.fixed_points,
        "moving_points": moving_points,
    }


def alignment_loss(settings: Settings) -> Callable[[nn.Module, Batch], Tensor]:
    """The loss that the settings name, with a matcher's matching loss wherever labels are used."""

    def loss(model: nn.Module, batch: Batch) -> Tensor:
        if isinstance(model, RigidMatcher) and settings.loss == "keypoint":
            return model.taught(batch["pair"], batch["truth"])
        if not isinstance(model, AffineMatcher):
            return _named_loss(settings, model(batch["pair"]), batch)
        matrix, matching = model.taught(batch["pair"], batch["truth"])
        weight = 0.5 if settings.loss == "keypoint" else 10  # to bring both to a like size
        return matching + weight * _named_loss(settings, matrix, batch)

    return loss


def _named_loss(settings: Settings, matrix: Tensor, batch: Batch) -> Tensor:
    if settings.loss == "keypoint":
        points = batch["fixed_points"], batch["moving_points"]
        return losses.keypoint_rmse(matrix, *points, settings.size)
    if settings.loss in ("lncc", "mse"):
        fixed, warped = batch["pair"][:, :1], losses.resampled(batch["pair"][:, 1:], matrix)
        return (losses.lncc_loss if settings.loss == "lncc" else functional.mse_loss)(fixed, warped)
    rmse = losses.parameter_rmse(matrix, batch["truth"])
    if settings.loss == "rmse":
        return rmse
    warped = losses.resampled(batch["moving_disc"], matrix)
    return rmse + losses.dice_loss(batch["fixed_disc"], warped)


def _fitted(fixed: Array, moving: Array, model: str) -> Array:
    matrix = fit_points(fixed, moving, model=model, fixed_size=(2, 2), moving_size=(2, 2)).matrix
    assert matrix is not None
    return homogeneous(matrix)


def _flipped(image: Array, flip: Array) -> Array:
    return image[:: int(flip[1, 1]), :: int(flip[0, 0])]


def _jolt(rng: Generator, shift: float, degrees: float, scale: float) -> Array:
    """A random similarity. The shift is a share of the frame's side."""
    turn, zoom, x, y = rng.uniform(-1, 1, 4)
    return pose(degrees * turn, 1 + scale * zoom, 2 * shift * np.array([x, y]))


def _misjudged(side: disc.Side, spread: float, rng: Generator) -> disc.Side:
    """The side with its disc stretched and moved, mostly by about `spread` of its size."""
    centre = inputs.centroid(side.disc)
    if centre is None:
        return side
    spread *= rng.lognormal(0, 0.4)
    fault = np.eye(3)
    fault[:2, :2] += rng.normal(0, spread, (2, 2))
    fault[:2, 2] = (
        centre - fault[:2, :2] @ centre + rng.normal(0, spread, 2) * side.disc.mean() ** 0.5
    )
    return side._replace(disc=inputs.sampled(side.disc, fault, size_of(side.disc)))
