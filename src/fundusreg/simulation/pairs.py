"""Pairs simulated from one scene, of the kind that each paper studies."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from fundusreg.arrays import Array, size_of
from fundusreg.geometry.fit import spans_plane
from fundusreg.geometry.transform import apply_matrix
from fundusreg.networks import inputs
from fundusreg.simulation import looks
from fundusreg.simulation.scene import Layers, Scene
from fundusreg.simulation.views import mirror, pose, through_aperture

_LEAST_SPREAD = 0.06  # Across the landmarks' line, with room for the two frames' different shapes.


@dataclass(frozen=True, eq=False)
class LabelledPair:
    """Two images from 0 to 1, with landmarks in each one's unit coordinates."""

    fixed: Array
    moving: Array
    fixed_points: Array
    moving_points: Array
    fixed_disc: Array | None = None
    moving_disc: Array | None = None
    category: str = ""


def angiogram_pair(scene: Scene, height: int, rng: Generator) -> LabelledPair:
    """ICGA against a grey multicolour or colour frame that is as high and often wider.

    Both show the disc. Most eyes have lacquer cracks (`lesion`), and the rest are `normal`.
    """
    disc = scene.disc_centre
    assert disc is not None
    cracks = _cracks(disc, rng) if rng.random() < 0.8 else []
    half, flip = rng.uniform(0.4, 0.8), mirror(rng)
    centre = disc * (1 - half * rng.uniform(0.1, 0.8))

    def shot(widest: float) -> tuple[Array, Layers]:
        size = (round(height * rng.uniform(1, widest)), height)
        sides = half * np.exp(rng.normal(0, 0.03) + rng.normal(0, 0.01, 2)) * size / height
        middle = centre + rng.uniform(-0.25, 0.25, 2) * half
        frame = pose(rng.normal(0, 2), sides, middle.clip(disc - 0.75 * sides, disc + 0.75 * sides))
        return frame @ flip, scene.view(frame @ flip, size)

    (fixed_frame, fixed_view), (moving_frame, moving_view) = shot(1.25), shot(1.95)
    if rng.random() < 0.7:  # without the photograph's rim, which no real pair shares
        fixed = looks.late_icga(fixed_view._replace(field=np.ones_like(fixed_view.field)), rng)
    else:
        fixed = looks.any_of(looks.ICGA_LOOKS, fixed_view, rng)
    moving = looks.any_of({looks.red_free: 0.85, looks.multicolour: 0.15}, moving_view, rng)
    return LabelledPair(
        fixed * (1 - 0.4 * _drawn(cracks, fixed_frame, fixed_view)),
        np.minimum(inputs.grey(moving) * (1 + 0.2 * _drawn(cracks, moving_frame, moving_view)), 1),
        *_landmarks(fixed_frame, moving_frame, 5, rng),
        fixed_view.disc,
        moving_view.disc,
        "lesion" if cracks else "normal",
    )


def visit_pair(scene: Scene, side: int, rng: Generator) -> LabelledPair:
    """The green channel at two visits, through round apertures up to 60% of a field apart."""
    half, flip = rng.uniform(0.62, 0.95), mirror(rng)
    apart = pose(rng.uniform(0, 360))[:2, 0] * rng.random() ** 2 * min(0.6 * half, 1.1 - half)
    centre = rng.uniform(-1, 1, 2) * max(1 - half - np.hypot(*apart), 0) * 0.7
    frames, images = [], []
    for sign in (-1, 1):
        sides = half * np.exp(rng.normal(0, 0.015, 2))
        frames.append(pose(rng.normal(0, 2.5), sides, centre + sign * apart) @ flip)
        images.append(looks.red_free(through_aperture(scene.view(frames[-1], (side, side))), rng))
    return LabelledPair(images[0], images[1], *_landmarks(frames[0], frames[1], 13, rng))


def _landmarks(fixed: Array, moving: Array, count: int, rng: Generator) -> tuple[Array, Array]:
    """Random points that lie well inside both frames, and not on one line."""
    while True:
        points = rng.uniform(-0.9, 0.9, (40 * count, 2))
        partners = apply_matrix(np.linalg.inv(moving) @ fixed, points)
        outside = np.maximum(np.hypot(*points.T), np.hypot(*partners.T)).clip(0.9)
        chosen = np.argsort(outside, kind="stable")[:count]
        if spans_plane(points[chosen], _LEAST_SPREAD):
            return points[chosen], partners[chosen]


def _cracks(disc_centre: Array, rng: Generator) -> list[Array]:
    """A few wandering lines near the disc, in the scene's coordinates."""
    lines = []
    for _ in range(rng.integers(1, 4)):
        heading = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.4, 10).cumsum()
        steps = np.c_[np.cos(heading), np.sin(heading)] * rng.uniform(0.01, 0.03)
        lines.append(disc_centre / 2 + rng.normal(0, 0.2, 2) + steps.cumsum(axis=0))
    return lines


def _drawn(lines: list[Array], frame: Array, view: Layers) -> Array:
    to_pixels = np.linalg.inv(frame @ inputs.to_unit(size_of(view.field)))
    canvas = np.zeros(view.field.shape, np.uint8)
    sixteenths = [np.round(16 * apply_matrix(to_pixels, line)).astype(np.int32) for line in lines]
    cv2.polylines(canvas, sixteenths, False, 255, 1, cv2.LINE_AA, 4)
    return canvas * (1 - view.disc) * min(len(canvas) / 300, 1) / 255
