"""The search: correlate thumbnails over all shifts, for a grid of rotations and scales."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from fundusreg.arrays import Array
from fundusreg.geometry import Linear
from fundusreg.geometry.transform import apply_matrix, homogeneous
from fundusreg.parallel import both
from fundusreg.registration.describe import vessels
from fundusreg.registration.prepare import Prepared

_CELLS = 48  # Across the smaller field. Half a step of the grid then moves its rim under a cell.
_SCALE_STEP = 1.07
_ANGLE_STEP = np.radians(4)
_SCALES = 15  # Steps either way: fields that differ up to 2.75 times.
_BUNCH = 9  # Neighbouring rotations that share one map of the overlap.
_LEAST_OVERLAP = 0.08


@dataclass(frozen=True)
class Thumbnail:
    """An image's description on a coarse, square grid of cells."""

    field: Array
    mask: Array
    to_cells: Array
    """The 3×3 matrix from original pixels to cells."""


@dataclass(frozen=True)
class Hit:
    """One peak of the search."""

    score: float
    matrix: Array
    """2×3, from fixed to moving pixels."""


class Search:
    """Proposes transforms for a pair, from the likeliest poses to the rarest."""

    def __init__(self, fixed: Prepared, moving: Prepared) -> None:
        self.fixed, self.moving = fixed, moving
        self._offered: list[Array] = []
        self._probes = fixed.field_points(12)
        self._done: set[tuple[int, int]] = set()
        self.hits: list[Hit] = []
        self._templates = cache(self._turned_templates)

    def near(self) -> list[Linear]:
        """Upright images with fields of equal size, or of the sizes that their files give."""
        steps = {0}
        if self.fixed.spacing_mm and self.moving.spacing_mm:
            a, b = (
                i.diameter * np.sqrt(np.prod(i.spacing_mm or 1)) for i in (self.fixed, self.moving)
            )
            known = round(np.log(a / b) / np.log(_SCALE_STEP))
            steps |= {step for step in (known - 1, known, known + 1) if abs(step) <= _SCALES}
        return self._best(sorted(steps), [0], count=1)

    def upright(self) -> list[Linear]:
        """Any ratio of the fields, and rotations up to 18°."""
        return self._best(range(-_SCALES, _SCALES + 1), [0], count=5)

    def anywhere(self) -> list[Linear]:
        """Any ratio of the fields, and any rotation."""
        return self._best(range(-_SCALES, _SCALES + 1), range(10), count=6)

    def _best(self, steps: Iterable[int], bunches: Iterable[int], count: int) -> list[Linear]:
        """The best poses so far that are unlike one another, and unlike those offered before."""
        jobs = [(s, [b for b in bunches if (s, b) not in self._done]) for s in steps]
        jobs = [job for job in jobs if job[1]]
        self._done |= {(step, bunch) for step, left in jobs for bunch in left}
        for hits in both(
            lambda: [hit for job in jobs if job[0] >= 0 for hit in self._scan(*job)],
            lambda: [hit for job in jobs if job[0] < 0 for hit in self._scan(*job)],
        ):
            self.hits += hits
        self.hits.sort(key=lambda hit: -hit.score)
        chosen: list[Linear] = []
        for hit in self.hits:
            landed = apply_matrix(hit.matrix, self._probes)
            shared = self.moving.shows(landed)
            if shared.any() and not any(
                np.linalg.norm((landed - other)[shared], axis=1).mean()
                < 0.03 * self.moving.diameter
                for other in self._offered
            ):
                self._offered.append(landed)
                chosen.append(
                    Linear(hit.matrix, fixed_size=self.fixed.size, moving_size=self.moving.size)
                )
                if len(chosen) == count:
                    break
        return chosen

    def _scan(self, step: int, bunches: list[int]) -> Iterator[Hit]:
        """Try the fixed field at `_SCALE_STEP ** step` times the width of the moving one."""
        larger, smaller = (self.fixed, self.moving) if step >= 0 else (self.moving, self.fixed)
        ratio = _SCALE_STEP ** abs(step)
        scene = _thumbnail(larger, _CELLS * ratio, 256 * ratio**0.35)
        # Shifts wrap round only where the two barely touch.
        size = 16 * int(np.ceil((len(scene.mask) + 0.75 * _CELLS) / 16))
        spectra = _spectra(scene.field, size)
        (coverage,) = _spectra(scene.mask[..., None], size)
        for bunch in bunches:
            mask, area, templates = self._templates(smaller, bunch, size)
            overlap = _correlation([coverage], [mask])
            weight = (overlap > _LEAST_OVERLAP * area) / np.sqrt(np.abs(overlap) + 0.05 * area)
            weight = weight.astype(np.float32)
            for template, to_cells in templates:
                _, score, _, at = cv2.minMaxLoc(_correlation(spectra, template) * weight)
                # The template's centre lies at `at`, or one period before it.
                shift = np.array(at, float)
                shift -= size * (shift > (len(scene.mask) + size) / 2)
                matrix = np.linalg.solve(
                    to_cells, homogeneous(np.c_[np.eye(2), -shift]) @ scene.to_cells
                )
                yield Hit(score, (matrix if step >= 0 else np.linalg.inv(matrix))[:2])

    def _turned_templates(
        self, image: Prepared, bunch: int, size: int
    ) -> tuple[Array, float, list[tuple[list[Array], Array]]]:
        """The mean mask's spectrum and area, and the spectra and matrix of each rotation."""
        thumbnail = _thumbnail(image, _CELLS, 256 / max(size / _CELLS - 0.9, 1) ** 0.65)
        middle = (len(thumbnail.mask) - 1) / 2
        stack = np.dstack([thumbnail.field, thumbnail.mask])
        masks = np.zeros((size, size, 1), np.float32)
        templates = []
        for angle in (np.arange(_BUNCH) - _BUNCH // 2 + bunch * _BUNCH) * _ANGLE_STEP:
            turn = _rotation(angle)
            about_middle = np.c_[turn, -turn @ (middle, middle)]
            centred = about_middle + [[0, 0, size // 2], [0, 0, size // 2]]
            turned = np.roll(cv2.warpAffine(stack, centred, (size, size)), size // 2, (0, 1))
            masks += turned[..., 2:] / _BUNCH
            field = cv2.transform(turned, np.c_[_rotation(2 * angle), [0, 0]])
            templates.append(
                (_spectra(field, size), homogeneous(about_middle) @ thumbnail.to_cells)
            )
        return _spectra(masks, size)[0], float(thumbnail.mask.sum()), templates


def likeness(fixed: Prepared, moving: Prepared) -> float:
    """A quick score that is higher for pairs that are likelier to register."""
    search = Search(fixed, moving)
    search.near()
    return max(hit.score for hit in search.hits)


def _rotation(angle: float) -> Array:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def _thumbnail(image: Prepared, cells: float, across: float) -> Thumbnail:
    """The description with `cells` across the field, at zero local mean and unit variance."""
    level = image.level(image.diameter / across)
    zoom = cells * level.step / image.diameter
    zooms = zoom * np.array([image.aspect, 1 / image.aspect])
    low, high = (level.from_image(corner) for corner in image.box)
    side = int(np.ceil(((high - low) * zooms).max()))
    matrix = np.c_[np.diag(zooms), (side - 1) / 2 - zooms * (low + high) / 2]
    stack = cv2.merge([level.described(vessels), level.inside.astype(np.float32)])
    stack = cv2.warpAffine(cv2.GaussianBlur(stack, (0, 0), 0.55 / zoom), matrix, (side, side))
    mask = stack[..., 2].copy()
    around = cv2.GaussianBlur(stack, (0, 0), 3, borderType=cv2.BORDER_CONSTANT)
    field = stack[..., :2] - mask[..., None] * around[..., :2] / (around[..., 2:] + 1e-3)
    field /= np.sqrt(np.square(field).sum() / (mask.sum() + 1) + 1e-12)
    mask = 0.3 * mask + 0.7 * cv2.GaussianBlur(np.square(field).sum(axis=2), (0, 0), 1)
    to_level = np.c_[np.eye(2) / level.step, level.from_image(np.zeros(2))]
    return Thumbnail(field, mask, homogeneous(matrix) @ homogeneous(to_level))


def _spectra(field: Array, size: int) -> list[Array]:
    padded = np.zeros((field.shape[2], size, size), np.float32)
    padded[:, : field.shape[0], : field.shape[1]] = field.transpose(2, 0, 1)
    return [cv2.dft(plane) for plane in padded]


def _correlation(scene: list[Array], template: list[Array]) -> Array:
    product = cv2.mulSpectrums(scene[0], template[0], 0, conjB=True)
    for a, b in zip(scene[1:], template[1:], strict=True):
        product += cv2.mulSpectrums(a, b, 0, conjB=True)
    return cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE)
