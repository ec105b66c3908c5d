"""Hard clinic pairs, simulated from one real photograph each.

One side keeps the photograph's own pixels. The other is rendered from its vessel map and coarse
shade alone, so that the two share no noise and no fine background texture.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from fundusreg.arrays import Array
from fundusreg.simulation import devices
from fundusreg.simulation.camera import Camera, shared_points
from fundusreg.simulation.tissue import Tissue

CATEGORIES = ("square", "apart", "dark", "octa", "turned")
_SIZE = 512
_LEAST_OVERLAP = 0.15
_LEAST_VESSELS = 0.035


@dataclass(frozen=True)
class ClinicPair:
    """Two 8-bit grey frames, and ten landmarks (10, 2) in each."""

    fixed: Array
    moving: Array
    fixed_points: Array
    moving_points: Array
    overlap: float
    """The shared area, as a share of the smaller field."""


def clinic_pair(tissue: Tissue, category: str, rng: np.random.Generator) -> ClinicPair | None:
    """A pair of one of the `CATEGORIES`, or None if the photograph has too few vessels for it."""
    for _ in range(50):
        cameras = _aim(tissue, category, rng)
        overlap = max(_share(*cameras), _share(*cameras[::-1]))
        if overlap >= _LEAST_OVERLAP and _has_vessels(tissue, *cameras):
            break
    else:
        return None
    sides = list(zip(cameras, _frames(tissue, category, cameras, rng), strict=True))
    (fixed, fixed_frame), (moving, moving_frame) = sides[:: rng.choice([1, -1])]
    points = _spread(shared_points(fixed, moving, margin=0.08), 10)
    return ClinicPair(fixed_frame, moving_frame, points, fixed.carry(points, moving), overlap)


def _aim(tissue: Tissue, category: str, rng: np.random.Generator) -> tuple[Camera, Camera]:
    """The cameras of the photographed side and of the rendered side."""
    heading = rng.uniform(0, 2 * np.pi)

    def camera(
        field: float, offset: float, *, square: bool = False, roll: float = 4, around: bool = False
    ) -> Camera:
        x, y = tissue.fovea if around else (0, 0)
        return Camera(
            _SIZE,
            field,
            (x + offset * np.cos(heading), y + offset * np.sin(heading)),
            roll=rng.uniform(-roll, roll),
            distortion=rng.uniform(-0.03, 0.03) * (field / 55) ** 2,
            nodal=rng.uniform(0.35, 0.55),
            round=not square,
        )

    if category == "square":
        return camera(55, rng.uniform(0, 3)), camera(30, -rng.uniform(0, 15), square=True)
    if category == "apart":
        field = rng.uniform(42, 55)
        half = field * rng.uniform(0.18, 0.31)
        return camera(field, half), camera(field, -half)
    if category == "dark":
        square = rng.random() < 0.35
        first = camera(rng.uniform(48, 55), rng.uniform(0, 5))
        return first, camera(30 if square else 55, -rng.uniform(0, 9), square=square)
    if category == "octa":
        first = camera(rng.uniform(21, 36), rng.uniform(0, 3), square=True, around=True)
        return first, camera(20.6, -rng.uniform(0, 1), square=True, around=True)
    wide = rng.uniform(48, 55)
    narrow = wide / 2.5 ** rng.random()
    gap = wide / 2 + narrow * rng.triangular(-0.5, 0.3, 0.3)
    second = camera(narrow, -0.35 * gap, square=narrow < 35 and rng.random() < 0.5, roll=180)
    return camera(wide, 0.65 * gap), second


def _frames(
    tissue: Tissue, category: str, cameras: tuple[Camera, Camera], rng: np.random.Generator
) -> list[Array]:
    """The photographed side and the rendered side, which is of another modality."""
    others: list[devices.Device] = [devices.infrared, devices.autofluorescence]
    if not tissue.bright:
        others += [devices.angiogram] * 2
    other = devices.octa if category == "octa" else others[rng.integers(len(others))]
    settings = [
        {
            "level": rng.uniform(60, 125),
            "noise": rng.uniform(0.02, 0.06),
            "defocus": rng.uniform(0.5, 1.2),
        }
        for _ in cameras
    ]
    if category == "dark":
        for side in rng.permutation(2)[: rng.integers(1, 3)]:
            settings[side].update(level=rng.uniform(7, 22), noise=rng.uniform(0.12, 0.25))
    if category == "octa":
        settings[0].update(defocus=rng.uniform(1.8, 3.5), noise=rng.uniform(0.015, 0.035))
        settings[1].update(defocus=0.5, level=rng.uniform(55, 85))
    return [
        devices.expose(device(tissue, camera, rng), camera, rng, **setting)
        for device, camera, setting in zip(
            (devices.photograph, other), cameras, settings, strict=True
        )
    ]


def _share(first: Camera, second: Camera) -> float:
    return len(shared_points(first, second)) / len(shared_points(first, first))


def _has_vessels(tissue: Tissue, first: Camera, second: Camera) -> bool:
    """Whether the overlap is mostly real photograph, with vessels enough for a person to match."""
    where = first.carry(shared_points(first, second), tissue.camera)[:, ::-1].T
    real, vessels = (
        ndimage.map_coordinates(layer, where, order=0).mean()
        for layer in (tissue.real, tissue.vessels)
    )
    return bool(real > 0.7 and vessels > _LEAST_VESSELS)


def _spread(points: Array, count: int) -> Array:
    """Points that each lie as far as they can from those before."""
    chosen = [np.linalg.norm(points - points.mean(0), axis=1).argmin()]
    while len(chosen) < count:
        chosen.append(np.linalg.norm(points[:, None] - points[chosen], axis=2).min(1).argmax())
    return points[chosen]
