"""One pair, open for review: its images at full size, and corrections made from landmarks."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fundusreg.arrays import Array, size_of
from fundusreg.errors import InputError
from fundusreg.geometry import Linear
from fundusreg.io.read import read
from fundusreg.io.text import blank_text
from fundusreg.parallel import both
from fundusreg.registration.judge import unconfirmed
from fundusreg.registration.landmarks import fit_landmarks
from fundusreg.registration.pipeline import register
from fundusreg.registration.prepare import Prepared, prepare
from fundusreg.registration.result import Registration
from fundusreg.report import display, scene
from fundusreg.report.decisions import CORRECTED
from fundusreg.report.folder import read_summary, write_result
from fundusreg.report.sources import find_options, find_sources

Address: TypeAlias = Callable[[int, bool], str]
"""Where the page gets patches of a side (0 or 1), aligned or not."""

_NAMES = ("Fixed", "Moving")
_PATCH_SIDE = 3072


class Bench:
    """The images of the result in `folder`, ready to show."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.sources = folder, find_sources(folder)
        self.paths = self.sources.fixed, self.sources.moving
        self.images = both(lambda: self._read(0), lambda: self._read(1))
        self.sizes = [size_of(image) for image in self.images]
        self.layers = [
            scene.layer(name, display.shrink(image, display.PREVIEW_SIDE), size)
            for name, image, size in zip(_NAMES, self.images, self.sizes, strict=True)
        ]

    def _read(self, side: int) -> Array:
        pixels = read(self.paths[side], frame=self.sources.frames[side]).pixels
        return display.eight_bit(blank_text(pixels))

    def unaligned(self, address: Address) -> list[dict[str, Any]]:
        """The two layers as they are."""
        return [layer | {"patchUrl": address(n, False)} for n, layer in enumerate(self.layers)]

    def view(self, result: Registration, address: Address) -> dict[str, Any]:
        """What the page shows of a result."""
        layers = self.unaligned(address)
        if result.estimate:
            aligned = display.preview(self.images[1], result.estimate)
            layers[1] = scene.layer(_NAMES[1], aligned, self.sizes[0])
            layers[1]["patchUrl"] = address(1, True)
        return scene.view(result, layers)

    def patch(self, side: int, box: list[int], result: Registration | None) -> Array:
        """The part (left, top, width, height) of one image, aligned if a `result` is given."""
        left, top, width, height = box
        frame = self.sizes[0 if result else side]
        if (
            min(left, top, width - 1, height - 1, frame[0] - left - width, frame[1] - top - height)
            < 0
        ):
            raise InputError("The part that was asked for is not inside the image.")
        image = self.images[side]
        if result is None:
            return display.shrink(image[top : top + height, left : left + width], _PATCH_SIDE)
        crop = Linear([[1, 0, left], [0, 1, top]], fixed_size=(width, height), moving_size=frame)
        return display.carry(image, result.transform.then(crop), _PATCH_SIDE)

    @cached_property
    def _prepared(self) -> tuple[Prepared, Prepared]:
        (fixed, moving), frames = self.paths, self.sources.frames
        return both(
            lambda: prepare(fixed, frame=frames[0]), lambda: prepare(moving, frame=frames[1])
        )

    def fit(self, landmarks: Array) -> Registration:
        """The plain fit to (N, 4) landmarks, which takes no time and checks nothing."""
        transform = fit_landmarks(
            landmarks[:, :2], landmarks[:, 2:], fixed_size=self.sizes[0], moving_size=self.sizes[1]
        )
        reason = f"Fitted to {len(landmarks)} landmarks, and not checked against the images."
        return replace(unconfirmed(*self._prepared, transform, reason), method="landmarks")

    def refine(self, landmarks: Array) -> Registration:
        """Register the pair again from (N, 4) landmarks, with its own model and ignore masks."""
        model, (ignore_fixed, ignore_moving) = find_options(self.folder)
        return register(
            *self._prepared,
            model=model,
            ignore_fixed=ignore_fixed,
            ignore_moving=ignore_moving,
            landmarks=(landmarks[:, :2], landmarks[:, 2:]),
        )

    def write_correction(self, result: Registration) -> None:
        """Write a corrected result beside the automatic one."""
        find_sources(self.folder)  # The files may have changed since they were opened.
        write_result(
            self.folder / CORRECTED,
            result,
            *self.paths,
            pair_id=read_summary(self.folder).id,
            frames=self.sources.frames,
        )


def residuals(result: Registration, landmarks: Array) -> list[float]:
    """How far each landmark's two points lie apart after alignment, in fixed pixels."""
    offsets = result.transform.to_fixed(landmarks[:, 2:]) - landmarks[:, :2]
    return np.linalg.norm(offsets, axis=1).tolist()
