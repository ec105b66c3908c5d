"""Type names for the arrays and sizes that pass between packages."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Size: TypeAlias = tuple[int, int]
"""(width, height) in pixels."""
