"""GeoJSON whose coordinates are pixels, as QuPath and Shapely write it."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from fundusreg.errors import InputError
from fundusreg.io.files import reading
from fundusreg.io.outlines import Carrier

# How many lists lie round each geometry's list of positions.
_NESTING = {"MultiPoint": 0, "LineString": 0, "MultiLineString": 1, "Polygon": 1, "MultiPolygon": 2}
_MEMBERS = ("features", "geometries", "geometry", "nucleusGeometry")


def carry_geojson(carrier: Carrier, source: Path, target: Path, corner: bool | None) -> None:
    """Write `source` with its geometries carried and all else kept.

    With `corner=None`, QuPath's features count from a pixel's corner, and others from its centre.
    """
    with reading(source, "GeoJSON file") as file:
        document = json.loads(file.read_bytes())
        _carry(carrier, document, corner)
    target.write_text(json.dumps(document, ensure_ascii=False) + "\n", encoding="utf-8")


def _carry(carrier: Carrier, node: Any, corner: bool | None) -> None:
    if isinstance(node, list):
        for item in node:
            _carry(carrier, item, corner)
        return
    kind = node.get("type")
    node.pop("bbox", None)  # it would still be that of the other image
    if kind == "Point":
        positions = [node["coordinates"]] if node["coordinates"] else []
        for position in _positions(carrier, positions, "MultiPoint", 0, bool(corner)):
            node["coordinates"] = position
    elif kind in _NESTING:
        node.pop("isEllipse", None)  # QuPath would draw an upright ellipse in place of the outline
        positions = node["coordinates"]
        node["coordinates"] = _positions(carrier, positions, kind, _NESTING[kind], bool(corner))
    elif kind in ("Feature", "FeatureCollection", "GeometryCollection"):
        if corner is None and {"objectType", "object_type"} & set(node.get("properties") or ()):
            corner = True
        _carry(carrier, [node[name] for name in _MEMBERS if node.get(name)], corner)
    else:
        raise InputError("is JSON, but not GeoJSON: it has no known feature or geometry type.")


def _positions(
    carrier: Carrier, items: list[Any], kind: str, depth: int, corner: bool
) -> list[Any]:
    if depth or not items:
        return [_positions(carrier, item, kind, depth - 1, corner) for item in items]
    vertices = np.array(items, float)
    if kind == "MultiPoint":
        vertices[:, :2] = carrier.points(vertices[:, :2], corner=corner)
    else:
        left_open = kind.endswith("Polygon") and items[0] != items[-1]
        vertices = carrier.outline(vertices, closed=left_open, corner=corner)
    return vertices.round(4).tolist()
