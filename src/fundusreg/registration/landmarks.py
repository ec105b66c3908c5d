"""Registration that starts from a person's point pairs."""

from os import PathLike
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fundusreg.arrays import Array, Size
from fundusreg.errors import InputError
from fundusreg.geometry import Transform, fit_points
from fundusreg.geometry.fit import spans_plane
from fundusreg.geometry.transform import as_points
from fundusreg.io.points import read_landmarks
from fundusreg.registration.check import CONFIRMED
from fundusreg.registration.judge import judge, unconfirmed
from fundusreg.registration.prepare import Prepared
from fundusreg.registration.refine import refine
from fundusreg.registration.result import Registration

Landmarks: TypeAlias = str | PathLike[str] | tuple[ArrayLike, ArrayLike]

_CLICK = 0.002  # A click's precision, as a share of the fixed image's width.
_DISPUTE = 0.03  # A refinement that ends this far from the points has found something else.


def fit_landmarks(
    fixed: ArrayLike, moving: ArrayLike, *, fixed_size: Size, moving_size: Size, model: str = "auto"
) -> Transform:
    """The plain fit to (N, 2) point pairs.

    By default it is a similarity for up to three points, affine up to eight, and then quadratic.
    """
    source, target = as_points(fixed), as_points(moving)
    sizes = {"fixed_size": fixed_size, "moving_size": moving_size}

    def fit(model: str) -> Transform:
        return fit_points(source, target, model=model, noise_px=_CLICK * fixed_size[0], **sizes)

    flat = not (spans_plane(source, 0.15) and spans_plane(target, 0.15))
    if not flat and np.linalg.det(fit("affine").jacobian(source[:1]))[0] < 0:
        raise InputError("The landmarks are mirrored: a pair is swapped, or an image is flipped.")
    if model == "auto":
        count = len(source)
        model = "similarity" if flat or count < 4 else "affine" if count < 9 else "quadratic"
    return fit(model)


def register_landmarks(fixed: Prepared, moving: Prepared, landmarks: Landmarks) -> Registration:
    """Refine from the points. Where the images cannot confirm that, keep the points' own fit."""
    source, target = _points(landmarks, fixed.size, moving.size)
    start = fit_landmarks(source, target, fixed_size=fixed.size, moving_size=moving.size)
    fit = refine(fixed, moving, start)
    if fit and fit.check.score >= CONFIRMED:
        apart = np.median(np.linalg.norm(fit.transform.to_fixed(target) - source, axis=1))
        if apart < _DISPUTE * fixed.size[0]:
            return judge(fit)
    reason = "This is the fit to the landmarks alone, which the images do not confirm."
    return unconfirmed(fixed, moving, start, reason)


def _points(landmarks: Landmarks, fixed_size: Size, moving_size: Size) -> tuple[Array, Array]:
    if isinstance(landmarks, str | PathLike):
        landmarks = read_landmarks(landmarks)
    if isinstance(landmarks, np.ndarray) and landmarks.shape[1:] == (4,):
        landmarks = landmarks[:, :2], landmarks[:, 2:]
    if len(landmarks) != 2:
        raise InputError("Landmarks are a file, or two (N, 2) arrays: fixed, then moving.")
    source, target = (as_points(points).reshape(-1, 2) for points in landmarks)
    for name, points, size in ("fixed", source, fixed_size), ("moving", target, moving_size):
        if (outside := ((points < -1) | (points > size)).any(axis=1)).any():
            x, y = points[first := outside.argmax()]
            raise InputError(
                f"Landmark {first + 1} at ({x:g}, {y:g}) lies outside the {name} image, "
                f"which is {size[0]}×{size[1]} px."
            )
    return source, target
