"""The interface that all transforms share, and the ones that need no curvature."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import reduce
from os import PathLike
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fundusreg.arrays import Array, Size
from fundusreg.errors import InputError
from fundusreg.geometry.labels import warp_labels
from fundusreg.geometry.resample import warp_intensities

LINEAR_MODELS = ("rigid", "similarity", "affine")


def as_points(points: ArrayLike) -> Array:
    """`points` as a float array whose last axis is (x, y)."""
    array = np.asarray(points, dtype=np.float64)
    if array.shape == (0,):
        return array.reshape(0, 2)
    if array.shape[-1:] != (2,):
        raise InputError(f"Points must have shape (N, 2), as (x, y); got {array.shape}.")
    return array


def apply_matrix(matrix: Array, points: Array) -> Array:
    """Map (..., 2) points through the first two rows of an affine matrix."""
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def homogeneous(matrix: Array) -> Array:
    """The 3×3 form of a 2×3 affine matrix."""
    return np.vstack([matrix[:2], [0.0, 0.0, 1.0]])


class Transform(ABC):
    """A one-to-one map between a fixed and a moving image.

    Points are (x, y) in the pixels of the original images, with (0, 0) at the centre of the
    top-left pixel. Sizes are (width, height).
    """

    def __init__(self, model: str, fixed_size: Size, moving_size: Size) -> None:
        self.model = model
        self.fixed_size = _as_size(fixed_size)
        self.moving_size = _as_size(moving_size)

    @abstractmethod
    def to_moving(self, points: ArrayLike) -> Array:
        """Map (N, 2) points of the fixed image into the moving image."""

    @abstractmethod
    def to_fixed(self, points: ArrayLike) -> Array:
        """Map (N, 2) points of the moving image into the fixed image."""

    @property
    def matrix(self) -> Array | None:
        """The 2×3 matrix from fixed to moving points, or None if the transform is curved."""
        return None

    def inverse(self) -> "Transform":
        """The same map, with the fixed and the moving image swapped."""
        return Inverse(self)

    def then(self, other: "Transform") -> "Transform":
        """Carry this moving image to this fixed image, and from there to that of `other`."""
        chain = Chain([self, other])
        if self.matrix is None or other.matrix is None:
            return chain
        return Linear(
            self.matrix @ homogeneous(other.matrix),
            fixed_size=chain.fixed_size,
            moving_size=chain.moving_size,
            model=max(self.model, other.model, key=LINEAR_MODELS.index),
        )

    def jacobian(self, points: ArrayLike) -> Array:
        """The (N, 2, 2) derivatives of `to_moving` at (N, 2) fixed points."""
        at = as_points(points)
        steps = np.eye(2) / 2
        return np.stack([self.to_moving(at + s) - self.to_moving(at - s) for s in steps], axis=-1)

    def area_change(self, points: ArrayLike) -> Array:
        """How many fixed pixels one moving pixel covers, at (N, 2) fixed points."""
        return 1 / np.abs(np.linalg.det(self.jacobian(points)))

    def warp(self, image: ArrayLike, *, labels: bool = False) -> Array:
        """Resample the moving image, (H, W) or (H, W, C), onto the fixed grid.

        The result keeps the type, range and channels, and is 0 where the moving image does
        not reach. With `labels`, or for a boolean image, it holds only values of the input,
        and thin lines stay connected.
        """
        pixels = np.asarray(image)
        if pixels.dtype.kind not in "buif" or pixels.ndim not in (2, 3):
            raise InputError(
                f"An image must be a numeric array of shape (H, W) or (H, W, C); "
                f"got {pixels.dtype} of shape {pixels.shape}."
            )
        if pixels.shape[1::-1] != self.moving_size:
            raise InputError(
                "The image is {}×{} px, but the one that was registered is {}×{} px.".format(
                    *pixels.shape[1::-1], *self.moving_size
                )
            )
        if labels or pixels.dtype == bool:
            return warp_labels(self, pixels)
        return warp_intensities(self, pixels)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the transform as JSON, which `fundusreg.load_transform` reads."""
        from fundusreg.io.transforms import save_transform

        save_transform(self, path)

    def __repr__(self) -> str:
        return f"<{self.model} transform: moving {self.moving_size} to fixed {self.fixed_size}>"


class Linear(Transform):
    """A rigid, similarity or affine transform, given by its 2×3 fixed-to-moving matrix."""

    def __init__(
        self, matrix: ArrayLike, *, fixed_size: Size, moving_size: Size, model: str = "affine"
    ) -> None:
        if model not in LINEAR_MODELS:
            raise InputError(f"A matrix is one of {', '.join(LINEAR_MODELS)}; got {model!r}.")
        super().__init__(model, fixed_size, moving_size)
        self._forward = np.array(matrix, dtype=np.float64)
        if self._forward.shape != (2, 3):
            raise InputError(f"The matrix must have shape (2, 3); got {self._forward.shape}.")
        if not np.isfinite(self._forward).all() or np.linalg.cond(self._forward[:, :2]) > 1e6:
            raise InputError("The matrix has no inverse.")
        self._backward = np.linalg.inv(homogeneous(self._forward))[:2]

    @property
    def matrix(self) -> Array:
        return self._forward.copy()

    def to_moving(self, points: ArrayLike) -> Array:
        return apply_matrix(self._forward, as_points(points))

    def to_fixed(self, points: ArrayLike) -> Array:
        return apply_matrix(self._backward, as_points(points))

    def inverse(self) -> Self:
        return type(self)(
            self._backward,
            fixed_size=self.moving_size,
            moving_size=self.fixed_size,
            model=self.model,
        )


class Inverse(Transform):
    """A curved transform, read the other way."""

    def __init__(self, original: Transform) -> None:
        super().__init__(original.model, original.moving_size, original.fixed_size)
        self.original = original

    def to_moving(self, points: ArrayLike) -> Array:
        return self.original.to_fixed(points)

    def to_fixed(self, points: ArrayLike) -> Array:
        return self.original.to_moving(points)

    def inverse(self) -> Transform:
        return self.original


class Chain(Transform):
    """Transforms in a row, from the first one's moving image to the last one's fixed image."""

    def __init__(self, steps: Sequence[Transform]) -> None:
        self.steps: tuple[Transform, ...] = tuple(
            part for step in steps for part in (step.steps if isinstance(step, Chain) else [step])
        )
        for first, second in zip(self.steps, self.steps[1:], strict=False):
            if first.fixed_size != second.moving_size:
                raise InputError(
                    f"These transforms do not compose: one ends on an image of size "
                    f"{first.fixed_size}, and the next starts from one of {second.moving_size}."
                )
        super().__init__("composite", self.steps[-1].fixed_size, self.steps[0].moving_size)

    def to_moving(self, points: ArrayLike) -> Array:
        return reduce(lambda at, step: step.to_moving(at), self.steps[::-1], as_points(points))

    def to_fixed(self, points: ArrayLike) -> Array:
        return reduce(lambda at, step: step.to_fixed(at), self.steps, as_points(points))


def _as_size(size: Size) -> Size:
    width, height = size
    if min(width, height) < 1 or (width, height) != (int(width), int(height)):
        raise InputError(f"A size is (width, height) in whole pixels; got {size}.")
    return int(width), int(height)
