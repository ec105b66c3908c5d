"""The arrays and sizes that pass between packages."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Size: TypeAlias = tuple[int, int]
"""(width, height) in pixels."""


def size_of(pixels: Array) -> Size:
    """That of an image array."""
    return pixels.shape[1], pixels.shape[0]
