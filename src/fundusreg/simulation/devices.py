"""Grey frames of a dissected photograph, as several devices would take them.

Only `photograph` sees the source's fine texture and noise. The others are rendered from its vessel
map and coarse shade, with texture of their own.
"""

from collections.abc import Callable
from typing import TypeAlias

import cv2
import numpy as np

from fundusreg.arrays import Array
from fundusreg.simulation.camera import Camera
from fundusreg.simulation.grain import blur, clouds
from fundusreg.simulation.tissue import Tissue

Device: TypeAlias = Callable[[Tissue, Camera, np.random.Generator], Array]


def photograph(tissue: Tissue, camera: Camera, rng: np.random.Generator) -> Array:
    """The source itself: red-free, infrared or an angiogram."""
    shade, detail = _see(tissue, camera, tissue.shade, tissue.detail)
    usual = np.percentile(np.abs(tissue.detail[tissue.real > 0][::7]), 98)
    contrast = rng.uniform(0.5, 1.0) if tissue.bright else rng.uniform(0.18, 0.32)
    return shade ** rng.uniform(0.4, 0.8) * np.maximum(1 + detail * contrast / usual, 0.05)


def infrared(tissue: Tissue, camera: Camera, rng: np.random.Generator) -> Array:
    """Soft dark vessels with a central reflex, the smallest lost, on a mottled choroid."""
    wide = blur(tissue.vessels, rng.uniform(1.5, 2.6)) ** 1.3
    core = np.clip(blur(tissue.vessels, 3) - 0.65, 0, 1) / 0.35
    shade, vessels = _see(tissue, camera, tissue.shade, wide - rng.uniform(0, 0.7) * core)
    ground = shade ** rng.uniform(-0.5, 0.3) * _mottle(camera, rng, rng.uniform(0.025, 0.05))
    spot = np.sum((camera.grid() / camera.size - rng.normal(0.5, 0.03, 2)) ** 2, -1)
    reflex = rng.uniform(0, 0.7) * np.exp(-spot / rng.uniform(0.01, 0.08) ** 2)
    return ground * (1 - rng.uniform(0.22, 0.4) * vessels * _patchy(camera, rng)) + reflex


def autofluorescence(tissue: Tissue, camera: Camera, rng: np.random.Generator) -> Array:
    """Dark vessels and a dark disc on an even, grainy ground."""
    shade, vessels = _see(tissue, camera, tissue.shade, blur(tissue.vessels, 1.4))
    ground = np.exp(-rng.uniform(0.6, 1.3) * np.abs(np.log(shade)))
    ground *= _mottle(camera, rng, rng.uniform(0.015, 0.035))
    return ground * (1 - rng.uniform(0.25, 0.55) * vessels * _patchy(camera, rng))


def angiogram(tissue: Tissue, camera: Camera, rng: np.random.Generator) -> Array:
    """Bright vessels, unevenly filled, over a patchy choroidal flush with leaks."""
    shade, vessels = _see(tissue, camera, tissue.shade, blur(tissue.vessels, 1.2))
    ground = shade ** rng.uniform(0.2, 0.8) * _mottle(camera, rng, rng.uniform(0.06, 0.12))
    leaks = np.clip(clouds(rng, camera.size, rng.uniform(4, 12)) - rng.uniform(2.2, 3.4), 0, 1)
    return ground + rng.uniform(0.7, 1.8) * vessels * _patchy(camera, rng) + 2.5 * leaks


def octa(tissue: Tissue, camera: Camera, rng: np.random.Generator) -> Array:
    """Bright vessels in a dense capillary mesh, with an avascular zone and motion lines."""
    size = camera.size
    (vessels,) = _see(tissue, camera, blur(tissue.vessels, 1.8) ** 1.5)
    mesh = np.exp(-((clouds(rng, size, rng.uniform(1.6, 2.4)) / 0.4) ** 2))
    twigs = np.exp(-((clouds(rng, size, 9) / 0.07) ** 2)) * (clouds(rng, size, 12) > 0)
    flow = np.maximum(rng.uniform(0.35, 0.55) * mesh, 0.55 * twigs) * _patchy(camera, rng)
    fovea = Camera(1, 1, tissue.fovea).carry(np.zeros(2), camera)
    away = np.linalg.norm(camera.grid() - fovea, axis=-1) * camera.field / size
    flow *= np.clip(4 * (away - rng.uniform(0.8, 1.5) + 0.12 * clouds(rng, size, 8)), 0, 1)
    flow = np.maximum(flow, np.clip(1.2 * vessels, 0, 1)) + rng.uniform(0.1, 0.2)
    flow[rng.choice(size, rng.integers(5))] += 0.35
    return flow * (1 + 0.22 * clouds(rng, size, 0.8))


def expose(
    scene: Array,
    camera: Camera,
    rng: np.random.Generator,
    *,
    level: float = 105.0,
    noise: float = 0.03,
    defocus: float = 0.7,
) -> Array:
    """Record a scene in 8 bits, unevenly lit and JPEG-compressed.

    `level` is its median grey, `noise` the shot noise there as a share of it, and `defocus` a
    Gaussian's sigma in pixels.
    """
    grid = camera.grid()
    off_axis = np.sum((2 * grid / camera.size - 1 - rng.normal(0, 0.2, 2)) ** 2, -1)
    light = np.exp(0.12 * clouds(rng, camera.size, 90) - rng.uniform(0.1, 0.6) * off_axis)
    field = camera.sees(grid)
    scene = np.maximum(blur(scene, defocus) * light, 0)
    scene /= np.median(scene[field])
    scene += noise * np.sqrt(scene + 0.1) * clouds(rng, camera.size, rng.uniform(0.3, 0.6))
    frame = np.clip(np.rint(level * scene * field), 0, 255).astype(np.uint8)
    _, encoded = cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(75, 96))])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))


def _see(tissue: Tissue, camera: Camera, *layers: Array) -> Array:
    return np.moveaxis(np.atleast_3d(camera.photograph(np.dstack(layers), tissue.camera)), -1, 0)


def _mottle(camera: Camera, rng: np.random.Generator, strength: float) -> Array:
    degree = camera.size / camera.field
    return np.exp(strength * sum(clouds(rng, camera.size, s * degree) for s in (0.1, 0.3, 1.2)))


def _patchy(camera: Camera, rng: np.random.Generator) -> Array:
    return np.clip(0.9 + 0.22 * clouds(rng, camera.size, 25), 0.2, 1.3)
