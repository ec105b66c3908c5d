"""The options that hold for every pair of a study."""

from os import PathLike
from pathlib import Path
from typing import Any

from fundusreg.registration.pipeline import check_options


def checked_options(method: str, model: str, weights: str | PathLike[str] | None) -> dict[str, Any]:
    """Keywords for `register`, refused now if they are wrong, and valid in any working folder."""
    check_options(method=method, model=model, weights=weights)
    folder = None if weights is None else Path(weights).absolute()
    return {"method": str(method), "model": str(model), "weights": folder}
