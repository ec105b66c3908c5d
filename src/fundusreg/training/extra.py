"""The check that the `train` extra is installed."""

from importlib.util import find_spec

from fundusreg.errors import MissingExtraError


def require_training(feature: str) -> None:
    """Raise the error that names the extra, unless all of its packages are there."""
    if not all(find_spec(package) for package in ("torch", "monai", "onnx")):
        raise MissingExtraError.of(feature, "train")
