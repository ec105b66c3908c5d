"""The search: correlate thumbnails over all shifts, for a grid of rotations and scales."""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import NamedTuple

import cv2
import numpy as np

from fundusreg.arrays import Array
from fundusreg.geometry import Linear
from fundusreg.parallel import both
from fundusreg.registration.prepare import Level, Prepared
from fundusreg.registration.thumbnail import Thumbnail

_CELLS = 64  # Across the smaller field. Half a step of the grid then moves its rim by a cell.
_SCALE_STEP = 1.07
_SCALES = range(-15, 16)  # Fields that differ up to 2.75 times.
_ANGLE_STEP = np.radians(4)
_BUNCH = 9  # Neighbouring rotations that share one map of the overlap.
_HALF_TURN = 5  # In bunches. Beyond it, a template is an earlier one read backwards.
_LEAST_OVERLAP = 0.08
_FFT_SIZES = (112, 128, 160, 192, 224, 256, 384, 512, 768)


class Hit(NamedTuple):
    """One peak: where a turned thumbnail of the smaller field lies on one of the larger."""

    score: float
    scene: Thumbnail
    template: Thumbnail
    centre: tuple[float, float]
    """The template's centre, in the scene's cells."""
    sign: int
    """-1 if the template is turned by a further half turn."""
    scene_is_fixed: bool

    def matrix(self) -> Array:
        """2×3, from fixed to moving pixels."""
        (x, y), sign = self.centre, self.sign
        placed = np.array([[sign, 0, x], [0, sign, y], [0, 0, 1]]) @ self.template.to_cells
        ends = (placed, self.scene.to_cells)
        return np.linalg.solve(*(ends if self.scene_is_fixed else ends[::-1]))[:2]


class Search:
    """Proposes transforms for a pair, from the likeliest poses to the rarest."""

    def __init__(self, fixed: Prepared, moving: Prepared) -> None:
        self.fixed, self.moving = fixed, moving
        self.hits: list[Hit] = []
        """All peaks so far, the best first."""
        self._probes = fixed.field_points(12)
        self._offered: list[Array] = []
        self._done: set[tuple[int, int]] = set()
        self._thumbnail = cache(Thumbnail.of)

    def near(self) -> list[Linear]:
        """Upright images with fields of equal size, or of the sizes that their files give."""
        steps = {0}
        if (a := self.fixed.spacing_mm) and (b := self.moving.spacing_mm):
            ratio = self.fixed.diameter / self.moving.diameter * np.sqrt(np.prod(a) / np.prod(b))
            known = round(np.log(ratio) / np.log(_SCALE_STEP))
            steps |= {known - 1, known, known + 1} & set(_SCALES)
        return self._best(sorted(steps), [0], count=1)

    def upright(self, count: int = 4) -> list[Linear]:
        """Any ratio of the fields, and rotations up to 18°. A further call gives the next best."""
        return self._best(_SCALES, [0], count)

    def anywhere(self, count: int = 24) -> list[Linear]:
        """Any ratio of the fields, and any rotation."""
        return self._best(_SCALES, range(2 * _HALF_TURN), count)

    def _best(self, steps: Iterable[int], bunches: Iterable[int], count: int) -> list[Linear]:
        """The best poses so far that are unlike one another, and unlike those offered before."""
        jobs = sorted({(step, bunch) for step in steps for bunch in bunches} - self._done)
        self._done.update(jobs)
        wider = partial(self._scan, [job for job in jobs if job[0] >= 0])
        narrower = partial(self._scan, [job for job in jobs if job[0] < 0])
        for hits in both(wider, narrower) if jobs and jobs[0][0] < 0 else [wider()]:
            self.hits += hits
        self.hits.sort(key=lambda hit: -hit.score)
        chosen: list[Linear] = []
        for hit in self.hits:
            guess = Linear(hit.matrix(), fixed_size=self.fixed.size, moving_size=self.moving.size)
            landed = guess.to_moving(self._probes)
            shared = self.moving.shows(landed)
            gaps = (np.hypot(*(landed - other)[shared].T).mean() for other in self._offered)
            if shared.any() and all(gap > 0.03 * self.moving.diameter for gap in gaps):
                self._offered.append(landed)
                chosen.append(guess)
                if len(chosen) == count:
                    break
        return chosen

    def _scan(self, jobs: list[tuple[int, int]]) -> list[Hit]:
        """Try (step, bunch): the fixed field `_SCALE_STEP ** step` times as wide as the moving."""
        hits: list[Hit] = []
        templates, spectra = cache(self._templates), cache(self._scene_spectra)
        for step, bunch in jobs:
            larger, smaller = (self.fixed, self.moving) if step >= 0 else (self.moving, self.fixed)
            ratio = _SCALE_STEP ** abs(step)
            # Both are described at about one scale on the retina, between their natural ones.
            scene_level = larger.level(larger.diameter / (256 * ratio**0.35))
            level = smaller.level(smaller.diameter / 256 * ratio**0.65)
            scene = self._thumbnail(larger, scene_level, _CELLS * ratio)
            # Shifts wrap round only where the two barely touch.
            side = len(self._thumbnail(smaller, level, _CELLS).energy)
            least = max(len(scene.energy) + 0.7 * side, 1.3 * side)
            size = next(n for n in _FFT_SIZES if n >= least)
            turned = templates(smaller, level, bunch % _HALF_TURN, size)
            hits += _peaks(scene, spectra(scene, size), *turned, bunch < _HALF_TURN, step >= 0)
        return hits

    @staticmethod
    def _scene_spectra(scene: Thumbnail, size: int) -> list[Array]:
        return _spectra([*cv2.split(scene.field), scene.energy], size)

    def _templates(
        self, image: Prepared, level: Level, bunch: int, size: int
    ) -> tuple[list[tuple[Thumbnail, list[Array]]], list[Array]]:
        """A bunch of rotations with their spectra, and the spectrum of their mean energy."""
        upright = self._thumbnail(image, level, _CELLS)
        side = round(1.25 * len(upright.energy))
        angles = (np.arange(_BUNCH) - _BUNCH // 2 + bunch * _BUNCH) * _ANGLE_STEP
        turned = [upright.turned(angle, side) for angle in angles]
        energy = np.mean([one.energy for one in turned], axis=0)
        return [(one, _spectra(cv2.split(one.field), size)) for one in turned], _spectra(
            [energy], size
        )


def likeness(fixed: Prepared, moving: Prepared) -> float:
    """A quick score that is higher for pairs that are likelier to register."""
    search = Search(fixed, moving)
    search.near()
    return search.hits[0].score


def _peaks(
    scene: Thumbnail,
    spectra: list[Array],
    templates: list[tuple[Thumbnail, list[Array]]],
    energy: list[Array],
    forwards: bool,
    scene_is_fixed: bool,
) -> Iterator[Hit]:
    """The best shift of each template, scored against what chance gives for that overlap."""
    size, area = len(energy[0]), float(energy[0][0, 0])
    overlap = _correlation(spectra[2:], energy, forwards) / size**2
    weight = (overlap > _LEAST_OVERLAP * area) / np.sqrt(np.abs(overlap) + 0.05 * area + 1e-9)
    sign = 1 if forwards else -1
    offset = sign * (len(templates[0][0].energy) - 1) / 2 - (len(scene.energy) - 1) / 2
    for template, planes in templates:
        scores = _correlation(spectra[:2], planes, forwards)
        scores *= weight
        y, x = divmod(int(scores.argmax()), size)
        centre_x, centre_y = ((at + offset + size / 2) % size - size / 2 for at in (x, y))
        score = float(scores[y, x]) / size**2
        yield Hit(score, scene, template, (centre_x, centre_y), sign, scene_is_fixed)


def _spectra(planes: Iterable[Array], size: int) -> list[Array]:
    spectra = []
    for plane in planes:
        padded = np.zeros((size, size), np.float32)
        padded[: len(plane), : len(plane)] = plane
        spectra.append(cv2.dft(padded))
    return spectra


def _correlation(scene: list[Array], template: list[Array], forwards: bool) -> Array:
    """The unscaled correlation or, for a template read backwards, the convolution."""
    product: Array = cv2.mulSpectrums(scene[0], template[0], 0, conjB=forwards)
    for a, b in zip(scene[1:], template[1:], strict=True):
        product += cv2.mulSpectrums(a, b, 0, conjB=forwards)
    return cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT)
