"""The pairs of a `pairs.csv`, checked and held in memory for training."""

from itertools import combinations

import numpy as np

from fundusreg.arrays import Array, size_of
from fundusreg.errors import InputError
from fundusreg.evaluation.datasets import Pair
from fundusreg.geometry.fit import spans_plane
from fundusreg.geometry.transform import apply_matrix
from fundusreg.io.read import read
from fundusreg.networks import inputs
from fundusreg.simulation.pairs import LabelledPair
from fundusreg.training.singles import read_disc


def load_pair(pair: Pair, *, discs: bool, size: int) -> LabelledPair:
    """A row's images, reduced for networks of `size`. Any fault is raised with the row's line."""
    longest = max(2 * size, 512)
    try:
        fixed, moving = (_side(pair, name, discs, longest) for name in ("fixed", "moving"))
    except InputError as error:
        raise InputError(f"{pair.where}: {error}") from error
    return LabelledPair(
        fixed[0], moving[0], fixed[1], moving[1], fixed[2], moving[2], pair.category
    )


def well_spread(points: Array) -> list[int]:
    """The indices of the three points that make the largest triangle."""
    from scipy.spatial import ConvexHull

    corners = np.array(list(combinations(ConvexHull(points).vertices, 3)))
    areas = np.linalg.det(points[corners[:, 1:]] - points[corners[:, :1]])
    return corners[np.argmax(np.abs(areas))].tolist()


def _side(pair: Pair, name: str, discs: bool, longest: int) -> tuple[Array, Array, Array | None]:
    points, disc_path = getattr(pair, f"{name}_points"), getattr(pair, f"{name}_disc")
    if len(points) < 3:
        raise InputError(f"has {len(points)} landmarks, and an affine transform needs 3.")
    if not spans_plane(points):
        raise InputError(f"the {name} landmarks are collinear. Spread three over the image.")
    if discs and disc_path is None:
        raise InputError(f"the column '{name}_disc' must name a mask of the optic disc.")
    pixels = read(getattr(pair, name)).pixels
    size = size_of(pixels)
    if pixels.min() == pixels.max():
        raise InputError(f"the {name} image is blank.")
    unit = apply_matrix(inputs.to_unit(size), points)
    if np.abs(unit).max() > 1.2:  # a point carried over from the other image may just miss this one
        x, y = points[np.abs(unit).max(axis=1).argmax()]
        raise InputError(
            f"the {name} landmark ({x:g}, {y:g}) is outside its image of {size[0]} × {size[1]} px."
        )
    disc = None
    if discs:
        disc = inputs.reduced(read_disc(disc_path, size), longest)
        if not disc.any():
            raise InputError(f"{disc_path}: is empty.")
    return inputs.picture(pixels, longest), unit, disc
