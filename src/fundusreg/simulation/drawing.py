"""A drawn colour retina, and pairs of views of it with a known mapping, for the demo and tests."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from fundusreg.arrays import Array
from fundusreg.simulation.camera import Camera, shared_points
from fundusreg.simulation.grain import blur, clouds
from fundusreg.simulation.tree import draw_vessels

_DISC = np.array([14.0, -1.2])  # degrees from the fovea, in a right eye
_DISC_RADIUS = 2.9
_CANVAS = Camera(1280, 76.0, round=False)


@dataclass(frozen=True)
class DrawnPair:
    """Two 8-bit RGB views of one drawn eye, and the cameras that took them."""

    fixed: Array
    moving: Array
    fixed_camera: Camera
    moving_camera: Camera

    def to_fixed(self, points: Array) -> Array:
        """Where moving points (N, 2) truly lie in the fixed image."""
        return self.moving_camera.carry(points, self.fixed_camera)

    def to_moving(self, points: Array) -> Array:
        """Where fixed points (N, 2) truly lie in the moving image."""
        return self.fixed_camera.carry(points, self.moving_camera)

    @property
    def fixed_points(self) -> Array:
        """Landmarks (N, 2) on a dense grid over the overlap."""
        return shared_points(self.fixed_camera, self.moving_camera, margin=0.08)

    @property
    def moving_points(self) -> Array:
        """The same landmarks in the moving image."""
        return self.to_moving(self.fixed_points)


def draw_retina(seed: int = 0, size: int = 512) -> Array:
    """A 45° colour photograph of a drawn right eye: (size, size, 3), 8-bit RGB."""
    return draw_view(seed, Camera(size, 45.0, (3.0, 0.0)))


def draw_pair(
    seed: int = 0,
    size: int = 512,
    *,
    shift: float = 0.12,
    rotation: float = 5.0,
    zoom: float = 1.05,
    moving_size: int | None = None,
) -> DrawnPair:
    """Two views of the eye drawn from `seed`, each with its own lighting and noise.

    The fixed view is `draw_retina(seed, size)`. The moving view is centred `shift` field widths
    away in a seeded direction, turned by `rotation` degrees, and `zoom` times narrower.
    """
    fixed = Camera(size, 45.0, (3.0, 0.0))
    heading = np.random.default_rng(seed).uniform(0, 2 * np.pi)
    gaze = fixed.gaze + shift * fixed.field * np.array([np.cos(heading), np.sin(heading)])
    moving = Camera(moving_size or size, fixed.field / zoom, tuple(gaze), rotation, 0.01)
    return DrawnPair(draw_view(seed, fixed), draw_view(seed, moving, visit=1), fixed, moving)


def draw_view(seed: int, camera: Camera, visit: int = 0) -> Array:
    """What any camera sees of the eye drawn from `seed`. Each `visit` is lit afresh."""
    rng = np.random.default_rng([seed, visit])
    size, grid = camera.size, camera.grid().astype(np.float32)
    off_axis = np.sum((2 * grid / size - 1 - rng.normal(0, 0.08, 2).astype(np.float32)) ** 2, -1)
    light = np.exp(0.04 * clouds(rng, size, size / 5) - 0.5 * off_axis)
    view = camera.photograph(_paint(seed), _CANVAS) * light[..., None]
    view *= rng.uniform(0.92, 1.06, 3).astype(np.float32)
    view += 1.3 * rng.standard_normal(view.shape, np.float32)
    view *= blur(camera.sees(grid, margin=0.02), 0.6)[..., None]
    return np.clip(view + 0.5, 0, 255).astype(np.uint8)


@lru_cache(maxsize=4)
def _paint(seed: int) -> Array:
    """The eye as float32 RGB on `_CANVAS`, with the fovea in the middle."""
    rng = np.random.default_rng(seed)
    size = _CANVAS.size
    degree = size / 2 / np.tan(np.radians(_CANVAS.field / 2)) * np.radians(1)
    disc = _DISC + rng.normal(0, 0.6, 2)
    axis = ((np.arange(size) - size / 2) / degree).astype(np.float32)
    x, y = axis[None], axis[:, None]
    from_fovea = np.hypot(x, y)
    from_disc = np.hypot(x - float(disc[0]), (y - float(disc[1])) / 1.08) / _DISC_RADIUS

    def tint(amount: Array, colour: tuple[float, float, float]) -> Array:
        """Light left after `amount` of a pigment that absorbs `colour`."""
        return cv2.merge([cv2.exp(-part * amount) for part in colour])

    choroid = np.exp(-((clouds(rng, size, 11) / 0.6) ** 2)) * np.clip(from_fovea / 25, 0, 1)
    grain = 0.012 * clouds(rng, size, 1.6) + 0.014 * clouds(rng, size, 5)
    grain += 0.03 * clouds(rng, size, 40) - 0.07 * choroid
    macula = 0.22 * np.exp(-((from_fovea / 6) ** 2)) + 0.28 * np.exp(-((from_fovea / 1.7) ** 2))
    ground = (np.array([222, 112, 54]) * rng.uniform(0.92, 1.05, 3)).astype(np.float32)
    eye = ground * tint(grain + macula, (0.6, 1.0, 0.9))
    for radius, edge, colour in ((1.0, 0.16, (252, 182, 108)), (0.42, 0.3, (255, 226, 168))):
        cover = np.clip((radius - from_disc) / edge + 0.5, 0, 1)[..., None]
        eye += cover * (np.array(colour, np.float32) - eye)
    veins, arteries = (blur(layer / 255, 0.9) for layer in draw_vessels(rng, disc, size, degree))
    return eye * tint(veins, (0.36, 0.8, 0.55)) * tint(arteries, (0.13, 0.52, 0.4))
