"""Random frames and pairs of frames of a scene, with the truth about each."""

import cv2
import numpy as np
from numpy.random import Generator

from fundusreg.arrays import Array
from fundusreg.simulation import looks
from fundusreg.simulation.scene import Layers, Scene


def pose(degrees: float = 0, scale: float | Array = 1, shift: float | Array = 0) -> Array:
    """The 3×3 matrix that scales x and y, turns, and then shifts."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    matrix = np.eye(3)
    matrix[:2, :2] = np.array([[cos, -sin], [sin, cos]]) * scale
    matrix[:2, 2] = shift
    return matrix


def mirror(rng: Generator) -> Array:
    """A matrix that flips each axis half of the time."""
    return pose(scale=rng.choice([-1.0, 1.0], 2))


def through_aperture(view: Layers) -> Layers:
    """The view through a round aperture that touches the frame's sides."""
    side = len(view.field)
    aperture = np.zeros_like(view.field)
    cv2.circle(aperture, (side - 1, side - 1), side - 1, 1, cv2.FILLED, shift=1)
    return view._replace(field=view.field * aperture, disc=view.disc * aperture)


def disc_frame(
    scene: Scene, modality: str, side: int, rng: Generator, *, close_ups: bool = True
) -> tuple[Array, Array]:
    """A square image and its disc: the whole field, a part that may lack it, or a close-up."""
    wholes, wholes_and_parts = (0.25, 0.45) if modality == "colour" else (0.5, 0.78)
    kind = rng.random() * (1 if close_ups else wholes_and_parts)
    whole, part = kind < wholes, wholes <= kind < wholes_and_parts
    if whole:
        half, centre = rng.uniform(0.85, 1.25), rng.normal(0, 0.08, 2)
    elif part or scene.disc_centre is None:
        half = rng.uniform(0.45, 0.85)
        centre = rng.uniform(-1, 1, 2) * (1.15 - half)
    else:
        half, centre = rng.uniform(0.28, 0.55), scene.disc_centre + rng.normal(0, 0.06, 2)
    turn = rng.uniform(-180, 180) if part else rng.normal(0, 15)
    stretch = np.exp(rng.normal(0, 0.07, 2))
    view = scene.view(pose(turn, half * stretch, centre) @ mirror(rng), (side, side))
    if (whole or part) and rng.random() < 0.5:
        view = through_aperture(view)
    choices = looks.COLOUR_LOOKS if modality == "colour" else looks.ANGIOGRAPHY_LOOKS
    return looks.any_of({looks.as_is: 1} if scene.as_is else choices, view, rng), view.disc
