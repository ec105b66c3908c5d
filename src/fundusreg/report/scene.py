"""What the viewer is told about a result, as plain data."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from fundusreg.arrays import Array, Size
from fundusreg.geometry import Transform
from fundusreg.geometry.resample import grid
from fundusreg.registration.result import Registration
from fundusreg.report.display import data_url, fitted, jpeg

_AREA_CELLS = 48
_LAYER_BYTES = 650_000  # Two of these keep a page under 2 MB.


def view(result: Registration, layers: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """All that a page shows of a pair's result."""
    return {
        "verdict": result.verdict,
        "reason": result.reason,
        "facts": facts(result),
        "scene": {"layers": layers, **overlays(result)},
    }


def layer(name: str, picture: Array, size: Size) -> dict[str, Any]:
    """An 8-bit preview that stands for a frame of `size`."""
    source = data_url(jpeg(picture, most_bytes=_LAYER_BYTES))
    return {"name": name, "size": size, "src": source, "outlines": []}


def facts(result: Registration) -> dict[str, str]:
    """The figures that stand beside a verdict."""
    if result.estimate is None:
        return {}
    return {
        "Error bound": f"{result.error_px:.1f} px" if math.isfinite(result.error_px) else "none",
        "Overlap": f"{result.overlap:.0%}",
        "Model": result.estimate.model,
        "Method": result.method,
    }


def evidence_map(result: Registration) -> dict[str, Any]:
    """The blocks on which a result was checked, as plain numbers."""
    evidence = result.evidence
    return {
        "block_px": round(float(evidence.block_px), 2),
        "points": np.round(evidence.points.astype(float), 1).tolist(),
        "agrees": evidence.agrees.astype(bool).tolist(),
    }


def area_map(transform: Transform) -> dict[str, Any]:
    """The change of area over the fixed frame, in percent of its median where the frames meet."""
    cells = fitted(transform.fixed_size, _AREA_CELLS)
    xs, ys = (
        (np.arange(count) + 0.5) * length / count - 0.5
        for count, length in zip(cells, transform.fixed_size, strict=True)
    )
    points = grid(xs, ys).reshape(-1, 2)
    change, landed = transform.area_change(points), transform.to_moving(points)
    shared = ((landed >= 0) & (landed < transform.moving_size)).all(axis=1)
    median = float(np.median(change[shared] if shared.any() else change))
    percent = np.round(100 * (change / median - 1), 1)
    return {"cells": cells, "percent": percent.tolist(), "median": median}


def outlines(mask: Array, transform: Transform | None, size: Size) -> list[list[float]]:
    """A mask's contours in the frame of `size`, each as x, y, x, y and so on."""
    marked = np.ascontiguousarray(mask != 0).view(np.uint8)
    contours = cv2.findContours(marked, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    scale = np.divide(transform.moving_size if transform else size, mask.shape[1::-1])
    lines = [(cv2.approxPolyDP(line, 0.5, True)[:, 0] + 0.5) * scale - 0.5 for line in contours]
    if transform:
        lines = [transform.to_fixed(line) for line in lines]
    return [np.round(line, 1).ravel().tolist() for line in lines]


def overlays(result: Registration) -> dict[str, Any]:
    """The parts of a scene that come from a result."""
    if result.estimate is None:
        return {"aligned": False}
    return {"aligned": True, "evidence": evidence_map(result), "area": area_map(result.estimate)}
