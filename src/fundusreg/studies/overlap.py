"""Where two fields meet."""

from fundusreg.arrays import Array
from fundusreg.geometry import Transform
from fundusreg.registration.prepare import Prepared


def shared_points(fixed: Prepared, moving: Prepared, transform: Transform) -> tuple[Array, Array]:
    """An even lattice over what both fields show, as (N, 2) points of each.

    It is laid on whichever field is the smaller on the retina, so that it is never too sparse.
    """
    first, second = fixed.field_points(32), moving.field_points(32)
    forth, back = transform.to_moving(first), transform.to_fixed(second)
    lattices = []
    for here, there in (first, forth), (back, second):
        shared = _shows(fixed, here) & _shows(moving, there)
        lattices.append((here[shared], there[shared]))
    return max(lattices, key=lambda lattice: len(lattice[0]))


def _shows(image: Prepared, points: Array) -> Array:
    """The field's coarse grid may reach past the frame's last pixels, where nothing is shown."""
    return image.shows(points) & (points < image.size).all(axis=1)
