"""An image made ready for registration: its grey pyramid and its field of view."""

from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from fundusreg.arrays import Array, Size
from fundusreg.errors import InputError
from fundusreg.io.image import Image, ImageSource
from fundusreg.io.read import read_mask, read_reduced
from fundusreg.registration.describe import Describe, line_strengths, vessels
from fundusreg.registration.field import find_field

_WORKING_SIDE = 1024  # Finer detail than this adds nothing to the fit.
_FIELD_SIDE = 256
_RIM = 4.0  # Level pixels left out along the field's edge, so that no filter sees the rim.


@dataclass(frozen=True, eq=False)
class Level:
    """One grey copy of an image. Each of its pixels is `step` original pixels wide."""

    pixels: Array
    step: float
    depth: Array
    """How far each pixel of a small copy lies inside the field, in original pixels."""
    depth_step: float
    _descriptions: dict[Describe, Array] = field(default_factory=dict, init=False)

    @cached_property
    def inside(self) -> Array:
        """1 where filters see nothing but retina, else 0."""
        zoom = self.depth_step / self.step
        shift = (zoom - 1) / 2
        depth = cv2.warpAffine(
            self.depth,
            np.array([[zoom, 0, shift], [0, zoom, shift]]),
            self.pixels.shape[::-1],
            borderMode=cv2.BORDER_REPLICATE,
        )
        return (depth > _RIM * self.step + self.depth_step).view(np.uint8)

    def described(self, describe: Describe) -> Array:
        """The level's description, made once."""
        if describe not in self._descriptions:
            self._descriptions[describe] = describe(self.pixels, self.inside)
        return self._descriptions[describe]

    def to_image(self, points: Array) -> Array:
        """Original coordinates of this level's points."""
        return (points + 0.5) * self.step - 0.5

    def from_image(self, points: Array) -> Array:
        """This level's coordinates of original points."""
        return (points + 0.5) / self.step - 0.5


class Prepared:
    """An image that `register` can take any number of times, and will not read again.

    It holds a working copy of at most about 2,000 px, not the original pixels.
    """

    def __init__(self, image: Image, step: int, size: Size) -> None:
        self.size = size
        self.spacing_mm, self.laterality = image.spacing_mm, image.laterality
        x, y = image.spacing_mm or (1, 1)
        self.aspect = float(np.sqrt(x / y))
        """Scaling x by this and y by its inverse makes the pixels square."""
        pixels = image.pixels
        if pixels.dtype not in (np.uint8, np.uint16, np.float32):
            pixels = pixels.astype(np.float32)
        factor = 2 ** max(0, int(np.log2(min(image.size) / _WORKING_SIDE)))
        self.working = replace(image, pixels=_shrink(pixels, factor))
        """The working copy, in the file's channels."""
        self.step = step * factor
        """Original pixels to one pixel of the working copy."""

        factor = max(1, min(round(max(self.working.size) / _FIELD_SIDE), *self.working.size))
        small = _shrink(self.working.pixels, factor)
        self.preview = small
        """A copy about 256 px wide."""
        self.field: Array = find_field(small)
        """Where there is retina, on a grid of `field_step` original pixels."""
        self.field_step = self.step * factor
        self.diameter = 2 * float(np.sqrt(max(self.field.sum(), 1) / np.pi)) * self.field_step
        """That of a circle with the field's area, in original pixels."""
        self.ignore: Array | None = None
        """1 on the working copy's pixels that stay out of the fit."""

    def ignoring(self, mask: Array) -> "Prepared":
        """The same image, less what a boolean mask of its size marks."""
        if mask.shape[::-1] != self.size:
            raise InputError(
                "The mask to ignore is {}×{} px, but its image is {}×{} px.".format(
                    *mask.shape[::-1], *self.size
                )
            )
        other = Prepared(self.working, self.step, self.size)
        other.ignore = _touched(mask.view(np.uint8), self.step, self.working.size)
        if self.ignore is not None:
            other.ignore = other.ignore | self.ignore
        return other

    @property
    def clarity(self) -> float:
        """How much of the field is lines: 0.005 for noise, and 0.02 for a clear vessel tree."""
        return max(self._lines)

    @property
    def doubt(self) -> float:
        """Near 1 where the vessels could as well be bright as dark."""
        return min(self._lines) / (self.clarity or 1)

    @cached_property
    def box(self) -> tuple[Array, Array]:
        """The field's lowest and highest (x, y), in original pixels."""
        x, y, width, height = cv2.boundingRect(self.field.view(np.uint8))
        low, high = np.array([[x, y], [x + width, y + height]]) * self.field_step - 0.5
        return low, high

    def field_points(self, across: int = 48) -> Array:
        """An even (N, 2) lattice over the field, about `across` points wide."""
        stride = max(1, round(self.diameter / self.field_step / across))
        found = np.argwhere(self.field[stride // 2 :: stride, stride // 2 :: stride])[:, ::-1]
        return (found * stride + stride // 2 + 0.5) * self.field_step - 0.5

    def shows(self, points: Array) -> Array:
        """Whether each of (N, 2) points lies in the field."""
        x, y = np.floor((points + 0.5) / self.field_step).astype(int).T
        height, width = self.field.shape
        framed = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        return framed & self.field[y.clip(0, height - 1), x.clip(0, width - 1)]

    def flipped(self) -> "Prepared":
        """The same image, with its bright lines taken for the vessels if the dark ones were."""
        other, base = copy(self), self._levels[0]
        other._levels = {0: replace(base, pixels=-base.pixels)}
        return other

    def mirrored(self) -> "Prepared":
        """The image with left and right exchanged."""
        working = replace(self.working, pixels=cv2.flip(self.working.pixels, 1))
        other = Prepared(working, self.step, self.size)
        other.ignore = None if self.ignore is None else cv2.flip(self.ignore, 1)
        return other

    def painted_out(self) -> Array:
        """The working copy with what is to be ignored filled in from around it, for a network."""
        pixels = self.working.pixels
        if self.ignore is None:
            return pixels
        from scipy.ndimage import distance_transform_edt

        hidden = cv2.dilate(self.ignore, np.ones((5, 5), np.uint8))
        y, x = distance_transform_edt(hidden, return_distances=False, return_indices=True)
        return pixels[y, x]

    def level(self, step: float) -> Level:
        """The level nearest to `step`. Levels are half an octave apart, and made on demand."""
        return self._level(max(0, round(2 * np.log2(step / self.step))))

    def _level(self, index: int) -> Level:
        if index not in self._levels:
            finer = self._level(index - 2 + index % 2)
            factor = np.sqrt(2) if index % 2 else 2
            self._levels[index] = replace(
                finer, pixels=_shrink(finer.pixels, factor), step=finer.step * factor
            )
        return self._levels[index]

    @cached_property
    def _channel(self) -> int:
        """Green shows vessels best, unless the device left it empty."""
        contrast = cv2.meanStdDev(self.preview, mask=self.field.view(np.uint8))[1].ravel()
        is_green = len(contrast) == 3 and contrast[1] >= 0.05 * contrast.max()
        return 1 if is_green else int(contrast.argmax())

    def _grey(self, pixels: Array) -> Array:
        """One channel, scaled so that the image spans about 1."""
        span = np.ptp(cv2.extractChannel(self.preview, self._channel))
        return cv2.extractChannel(pixels, self._channel) * np.float32(1 / (float(span) or 1))

    @cached_property
    def _depth(self) -> Array:
        """How far each pixel of the field's grid lies from the rim and from what is ignored."""
        usable = self.field.astype(np.uint8)
        if self.ignore is not None:
            usable &= 1 - _touched(self.ignore, self.field_step // self.step, usable.shape[::-1])
        return cv2.distanceTransform(np.pad(usable, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]

    @cached_property
    def _lines(self) -> tuple[float, float]:
        return line_strengths(self._grey(self.preview), (self._depth > 5).view(np.uint8))

    @cached_property
    def _levels(self) -> dict[int, Level]:
        dark, bright = self._lines
        grey = self._grey(self.working.pixels)
        grey = -grey if bright > dark else grey
        return {0: Level(grey, self.step, self._depth * self.field_step, self.field_step)}


def prepare(
    source: ImageSource | Prepared, *, frame: int | None = None, ignore: ImageSource | None = None
) -> Prepared:
    """Read an image once, for use in many registrations.

    `ignore` is a mask of the image's size. What it marks stays out of every fit and check.
    """
    if not isinstance(source, Prepared):
        source = Prepared(*read_reduced(source, min_side=_WORKING_SIDE, frame=frame))
    image = source if ignore is None else source.ignoring(read_mask(ignore))
    # Every pair needs these, and here the two images are still worked on side by side.
    image.level(image.diameter / 256).described(vessels)
    return image


def _shrink(pixels: Array, factor: float) -> Array:
    if factor == 1 or min(pixels.shape[:2]) < factor:
        return pixels
    return cv2.resize(pixels, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def _touched(mask: Array, factor: int, size: tuple[int, ...]) -> Array:
    """A mask shrunk to `size` by a whole factor, keeping every pixel that it touches."""
    grown = cv2.dilate(mask, np.ones((factor, factor), np.uint8), anchor=(0, 0))
    return np.ascontiguousarray(grown[::factor, ::factor][: size[1], : size[0]])
