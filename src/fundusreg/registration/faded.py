"""Pairs whose vessels have faded: the optic discs propose, and every faint cue corrects them.

The evidence is too thin for a curved model, or to follow by local steps. So affine poses are
sampled from their posterior, whose mean is the estimate and whose spread bounds its error.
"""

from dataclasses import dataclass

import numpy as np

from fundusreg.arrays import Array
from fundusreg.geometry import Linear
from fundusreg.geometry.transform import homogeneous
from fundusreg.parallel import both
from fundusreg.registration.cues import Cues
from fundusreg.registration.outline import Outline
from fundusreg.registration.pair import Pair
from fundusreg.registration.prepare import Prepared

SUPPORTED = 8.0
"""A cue's score that two discs alone, such as those of different eyes, seldom reach."""

# A pose is a shift in disc radii (x, y), a rotation, a log scale, a stretch and a shear.
_PRIOR = (0.6, 0.6, 0.1, 0.2, 0.012, 0.012)
_CHANCE = (0.8, 0.8, 0.2, 0.1, 0, 0)  # Poses this scattered match by chance alone.
_FIRST_DRAWS = (0.08, 0.08, 0.1, 0.07, 0, 0)
_JITTER = (0.03, 0.03, 0.012, 0.012, 0.008, 0.008)
_RIM_NOISE = 0.06  # How well two outlines of one disc agree, in radii.
_DRAWS, _WALKERS, _STEPS = 4500, 150, 18
_SIZE_FAULT = 0.08  # A fault of the whole outline, which only other cues can correct.
_CURVATURE = 0.005  # What an affine transform misses of a real eye, as a share of the width.


@dataclass(frozen=True)
class DiscEstimate:
    """The posterior of a pair's pose."""

    transform: Linear
    error_px: float
    """A bound on the mean error, in fixed pixels, if the two images are of one eye."""
    support: float
    """The best cue's score, in standard deviations of poses drawn at random."""


class Posterior:
    """How likely (K, 6) poses are, counted from the one that lays disc on disc."""

    def __init__(self, fixed: Prepared, moving: Prepared, discs: tuple[Outline, Outline]) -> None:
        self.fixed, self.moving, self.discs = fixed, moving, discs
        self.rng = np.random.default_rng(0)
        self.zoom = discs[1].radius / discs[0].radius
        self.pair = Pair(fixed, moving, self.transform(np.zeros(6)))
        self.cues = Cues(self.pair)
        chance = self.cues.scores(self.matrices(self.rng.normal(0, _CHANCE, (300, 6))))
        self._chance = chance.mean(axis=0), chance.std(axis=0) + 1e-9

    def matrices(self, poses: Array) -> Array:
        """The (K, 3, 3) fixed-to-moving matrices of poses."""
        x, y, angle, scale, stretch, shear = poses.T
        cos, sin = np.cos(angle), np.sin(angle)
        linear = np.stack([cos + stretch, shear - sin, shear + sin, cos - stretch], axis=1)
        linear = linear.reshape(-1, 2, 2) * (self.zoom * np.exp(scale))[:, None, None]
        linear *= np.outer(
            [1 / self.moving.aspect, self.moving.aspect], [self.fixed.aspect, 1 / self.fixed.aspect]
        )
        fixed, moving = self.discs
        matrices = np.zeros((len(poses), 3, 3))
        matrices[:, :2, :2], matrices[:, 2, 2] = linear, 1
        matrices[:, :2, 2] = moving.centre + np.c_[x, y] * moving.radius - linear @ fixed.centre
        return matrices

    def transform(self, pose: Array) -> Linear:
        matrix = self.matrices(pose[None])[0, :2]
        return Linear(matrix, fixed_size=self.fixed.size, moving_size=self.moving.size)

    def standings(self, matrices: Array) -> Array:
        """The cues' scores, in standard deviations above chance."""
        mean, deviation = self._chance
        return (self.cues.scores(matrices) - mean) / deviation

    def density(self, poses: Array) -> Array:
        """The logarithm of the posterior, up to a constant."""
        first, second = np.array_split(poses, 2)
        return np.concatenate(both(lambda: self._density(first), lambda: self._density(second)))

    def _density(self, poses: Array) -> Array:
        matrices = self.matrices(poses)
        fixed, moving = self.discs
        gaps = moving.gaps(fixed.points @ matrices[:, :2, :2].mT + matrices[:, None, :2, 2])
        # Long tails, since atrophy beside the disc can mislead the network along part of the rim.
        rim = -4 * np.log1p((gaps / _RIM_NOISE) ** 2).mean(axis=1)
        prior = -0.5 * np.square(poses / _PRIOR).sum(axis=1)
        cues = np.maximum(self.standings(matrices) - 0.5, 0)
        return prior + rim + np.square(cues).sum(axis=1) / 4  # Half weight: the cues overlap.

    def sample(self) -> Array:
        """Poses from the posterior: the best of many draws, then walkers that copy and jitter."""
        rng, count = self.rng, _WALKERS
        poses = rng.normal(0, _FIRST_DRAWS, (_DRAWS, 6))
        poses[::3, [0, 1, 3]] *= 2.5
        density = self.density(poses)
        keep = np.argsort(-density)[:count]
        poses, density = poses[keep], density[keep]
        for step in range(_STEPS):
            if step % 4 == 3 and step < _STEPS - 6:
                best, _, worst = np.split(np.argsort(-density), 3)
                poses[worst], density[worst] = poses[best], density[best]
            size = rng.choice([0.25, 0.5, 1], (count, 1))
            tried = poses + size * rng.normal(0, _JITTER, (count, 6))
            tried += 0.3 * size * (poses[rng.permutation(count)] - poses[rng.permutation(count)])
            there = self.density(tried)
            moves = there - density > np.log(rng.random(count))
            poses[moves], density[moves] = tried[moves], there[moves]
        return poses[density > density.max() - 10]


def estimate_from_discs(
    fixed: Prepared, moving: Prepared, discs: tuple[Outline, Outline]
) -> DiscEstimate:
    """The best affine transform that two discs and the faint cues round them give."""
    posterior = Posterior(fixed, moving, discs)
    poses = posterior.sample()
    transform = posterior.transform(poses.mean(axis=0))
    points, _ = posterior.pair.overlap(transform)
    points = points[::10] if len(points) else discs[0].points
    matrices = posterior.matrices(poses)
    landed = transform.to_fixed(points @ matrices[:, :2, :2].mT + matrices[:, None, :2, 2])
    errors = np.linalg.norm(landed - points, axis=2).mean(axis=1)
    support = posterior.standings(homogeneous(transform.matrix)[None]).max()
    alone = np.clip((SUPPORTED - support) / 3, 0, 1)
    reach = np.linalg.norm(points - discs[0].centre, axis=1).mean()
    parts = np.quantile(errors, 0.9), alone * _SIZE_FAULT * reach, _CURVATURE * fixed.size[0]
    return DiscEstimate(transform, float(np.linalg.norm(parts)), float(support))
