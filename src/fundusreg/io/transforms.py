"""The transform file: versioned JSON, described in docs/transforms.md."""

from os import PathLike
from typing import Any

from fundusreg.geometry import Chain, Curved, Inverse, Linear, Transform
from fundusreg.io.atomic import atomic_file
from fundusreg.io.records import reading_record, record_text

VERSION = 1


def transform_text(transform: Transform) -> str:
    """The contents of a transform's file."""
    return record_text("transform", VERSION, _encode(transform))


def save_transform(transform: Transform, path: str | PathLike[str]) -> None:
    """Write a transform's file, atomically."""
    with atomic_file(path) as temporary:
        temporary.write_text(transform_text(transform), encoding="utf-8")


def load_transform(path: str | PathLike[str]) -> Transform:
    """Read a transform that `Transform.save` or `fundusreg register` wrote."""
    with reading_record(path, "transform", VERSION) as record:
        return _decode(record)


def _encode(transform: Transform) -> dict[str, Any]:
    record: dict[str, Any] = {
        "model": transform.model,
        "fixed_size": transform.fixed_size,
        "moving_size": transform.moving_size,
    }
    match transform:
        case Linear():
            return record | {"matrix": transform.matrix.tolist()}
        case Curved():
            bend = {
                "centre": transform.centre.tolist(),
                "half": transform.half,
                "coefficients": transform.coefficients.tolist(),
            }
            return record | {"matrix": transform.base.matrix.tolist(), "bend": bend}
        case Inverse():
            return record | {"inverse_of": _encode(transform.original)}
        case Chain():
            return record | {"steps": [_encode(step) for step in transform.steps]}
    raise TypeError(f"A {type(transform).__name__} has no file form.")


def _decode(record: dict[str, Any]) -> Transform:
    if "inverse_of" in record:
        return _decode(record["inverse_of"]).inverse()
    if "steps" in record:
        return Chain([_decode(step) for step in record["steps"]])
    shared = {key: record[key] for key in ("model", "fixed_size", "moving_size")}
    if record["model"] in ("quadratic", "deformable"):
        return Curved(record["matrix"], **record["bend"], **shared)
    return Linear(record["matrix"], **shared)
