"""Least-squares transforms from pairs of points."""

import numpy as np
from numpy.typing import ArrayLike

from fundusreg.arrays import Array, Size
from fundusreg.errors import InputError
from fundusreg.geometry.regression import Box, Prior, Regression
from fundusreg.geometry.transform import LINEAR_MODELS, Linear, Transform, as_points

MODELS = (*LINEAR_MODELS, "quadratic", "deformable")
_FEWEST_POINTS = dict(zip(MODELS, (2, 2, 3, 6, 6), strict=True))


def fit_points(
    fixed: ArrayLike,
    moving: ArrayLike,
    *,
    model: str,
    fixed_size: Size,
    moving_size: Size,
    noise_px: float = 0.1,
) -> Transform:
    """The transform of one of the `MODELS` that best carries (N, 2) points onto their partners.

    `noise_px` is the points' precision in fixed pixels. The curved models bend no more than
    it justifies.
    """
    source, target = as_points(fixed).reshape(-1, 2), as_points(moving).reshape(-1, 2)
    _check(source, target, model)
    linear = Linear(
        _matrix(source, target, model),
        fixed_size=fixed_size,
        moving_size=moving_size,
        model=model if model in LINEAR_MODELS else "affine",
    )
    if model in LINEAR_MODELS:
        return linear
    # The box is where the two frames meet, and holds all the points.
    corners = linear.to_fixed(np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * moving_size)
    covered = np.vstack([source, np.clip(corners, 0, fixed_size)])
    low, high = covered.min(axis=0), covered.max(axis=0)
    half = (high - low).max() / 2
    box = Box(linear, (low + high) / 2, half, radius=half, baseline=np.zeros(2))
    priors = [
        Prior(model, shear=0.1, curve=0.05, ripple=ripple) for ripple in (0.0003, 0.003, 0.03)
    ]
    regression = Regression(box, source, priors)
    regression.fit(target, np.broadcast_to(np.eye(2) / noise_px**2, (len(source), 2, 2)))
    return regression.transform


def spans_plane(points: Array, least: float = 0.02) -> bool:
    """Whether points spread across their main line by at least a share of its length."""
    if len(points) < 3:
        return False
    along, across = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return bool(across > least * along)


def _check(source: Array, target: Array, model: str) -> None:
    if model not in MODELS:
        raise InputError(f"The model must be one of {', '.join(MODELS)}; got {model!r}.")
    if len(source) != len(target):
        raise InputError(f"There are {len(source)} fixed points but {len(target)} moving ones.")
    if len(source) < (fewest := _FEWEST_POINTS[model]):
        raise InputError(f"The {model} model needs {fewest} point pairs; got {len(source)}.")
    for points in source, target:
        if not np.isfinite(points).all():
            raise InputError("The points must be finite numbers.")
        if np.ptp(points, axis=0).max() < 1e-6:
            raise InputError("The points all lie at one place.")
        if fewest > 2 and not spans_plane(points):
            raise InputError(f"The points lie on one line, which fixes no {model} transform.")


def _matrix(source: Array, target: Array, model: str) -> Array:
    a, b = source - source.mean(axis=0), target - target.mean(axis=0)
    if model in ("rigid", "similarity"):
        z, w = a @ (1, 1j), b @ (1, 1j)
        turn = np.vdot(z, w) / np.vdot(z, z)
        if model == "rigid":
            turn = np.exp(1j * np.angle(turn))
        linear = np.array([[turn.real, -turn.imag], [turn.imag, turn.real]])
    else:
        linear = np.linalg.lstsq(a, b)[0].T
    return np.c_[linear, target.mean(axis=0) - linear @ source.mean(axis=0)]
