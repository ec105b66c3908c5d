"""Landmark errors, and the figures that summarise them. A failed pair has an infinite error."""

import numpy as np
from numpy.typing import ArrayLike

from fundusreg.arrays import Array, Size

THRESHOLDS = np.arange(1, 26)
"""The errors, in pixels, over which the AUC is taken."""
WRONG_SHARE = 0.02
"""An accepted pair is wrong if its mean error is over this share of the fixed image's width."""


def distances(landed: Array, truth: Array, fixed_size: Size, side: int | None = None) -> Array:
    """How far (N, 2) points landed from the truth, in fixed pixels.

    With `side`, as if the fixed image had been resized to `side` × `side`.
    """
    scale = 1 if side is None else side / np.array(fixed_size)
    return np.nan_to_num(np.hypot(*((landed - truth) * scale).T), nan=np.inf, posinf=np.inf)


def mean_error(landed: Array, truth: Array, fixed_size: Size, side: int | None = None) -> float:
    """The mean of `distances`: FIRE's measure."""
    return float(distances(landed, truth, fixed_size, side).mean())


def rmse(landed: Array, truth: Array, fixed_size: Size, side: int | None = 256) -> float:
    """The root mean square of `distances`. At 256, it is the measure of Luo et al. 2020."""
    return float(np.sqrt(np.mean(distances(landed, truth, fixed_size, side) ** 2)))


def success_curve(errors: ArrayLike, thresholds: ArrayLike = THRESHOLDS) -> Array:
    """The share of pairs whose error is under each threshold."""
    return (np.asarray(errors) < np.reshape(thresholds, (-1, 1))).mean(axis=1)


def auc(errors: ArrayLike) -> float:
    """The mean of the success curve over 1 to 25 px."""
    return float(success_curve(errors).mean())


def quartiles(values: ArrayLike) -> tuple[float, float, float]:
    """The lower quartile, median and upper quartile. One that reaches a failure is infinite."""
    huge = 1e100  # NumPy's interpolation turns infinities into NaN.
    found = np.quantile(np.minimum(values, huge), (0.25, 0.5, 0.75))
    lower, median, upper = np.where(found > huge / 10, np.inf, found).tolist()
    return lower, median, upper
