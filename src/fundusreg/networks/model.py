"""Finding, checking and running ONNX weights. ONNX holds a graph and numbers, and no code."""

import json
from dataclasses import dataclass
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fundusreg.arrays import Array
from fundusreg.errors import InputError

Weights: TypeAlias = str | PathLike[str] | None
"""A folder written by `fundusreg train`, or None for the shipped networks."""

FORMAT_VERSION = 1
METADATA_KEY = "fundusreg"
SHIPPED = Path(__file__).with_name("weights")


@dataclass(frozen=True)
class Model:
    """A loaded network, which takes (N, channels, size, size)."""

    session: Any
    channels: int
    size: int
    passes: int
    scale: tuple[float, float]
    """For `disc-fine`: the training pairs' scale, beyond what their shapes imply."""

    def __call__(self, batch: Array) -> Array:
        feed = {"images": np.ascontiguousarray(batch, dtype=np.float32)}
        return self.session.run(None, feed)[0]


def load(name: str, weights: Weights = None) -> Model:
    """The network of this name in `weights`, or the shipped one if the folder lacks it.

    A folder with no network of the same method is refused, since it would change nothing.
    """
    path = SHIPPED / f"{name}.onnx"
    if weights is not None:
        folder, method = Path(weights), name.partition("-")[0]
        if not folder.is_dir():
            raise InputError(f"{folder}: is not a folder of weights from 'fundusreg train'.")
        if not any(folder.glob(f"{method}-*.onnx")):
            raise InputError(f"{folder}: holds no network of the '{method}' method.")
        if (folder / path.name).exists():
            path = folder / path.name
    return _open(path.resolve(), name, path.stat().st_mtime_ns)


@lru_cache(maxsize=10)
def _open(path: Path, name: str, _modified: int) -> Model:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(
            path.read_bytes(), options, providers=["CPUExecutionProvider"]
        )
        facts = json.loads(session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        version = int(facts["version"])
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise InputError(f"{path}: is not a network written by 'fundusreg train'.") from error
    if version > FORMAT_VERSION:
        raise InputError(f"{path}: was written by a newer fundusreg. Upgrade to use it.")
    if facts["network"] != name:
        raise InputError(f"{path}: holds the network {facts['network']}, not {name}.")
    _, channels, size, _ = session.get_inputs()[0].shape
    return Model(session, channels, size, facts["passes"], tuple(facts["scale"]))
