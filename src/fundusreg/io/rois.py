"""ImageJ regions of interest: one .roi file, or a RoiSet .zip.

ImageJ counts areas from a pixel's corner, and points and lines from its centre.
"""

import logging
import math
import struct
from dataclasses import replace
from pathlib import Path, PurePosixPath
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from fundusreg.arrays import Array
from fundusreg.errors import InputError
from fundusreg.io.files import reading
from fundusreg.io.outlines import Carrier, ellipse

_AREAS = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
# The steps of a java.awt.geom.PathIterator. Steps 1 to 3 are Bézier curves of that degree.
_MOVE, _LINE, _CLOSE = 0, 1, 4

logging.getLogger("roifile").addHandler(logging.NullHandler())


def carry_rois(carrier: Carrier, source: Path, target: Path) -> None:
    """Write the ROIs of `source`, carried, to a .roi or .zip `target`."""
    with reading(source, "ImageJ ROI file") as file:
        entries = {name: _carry(carrier, _parse(data)).tobytes() for name, data in _entries(file)}
        if not entries:
            raise InputError("is a zip file with no .roi file in it.")
        if len(entries) > 1 and target.suffix.lower() == ".roi":
            raise InputError(f"holds {len(entries)} ROIs, so the output must be a .zip.")
    if target.suffix.lower() == ".roi":
        target.write_bytes(*entries.values())
        return
    with ZipFile(target, "w", ZIP_DEFLATED) as archive:
        for name, data in entries.items():
            archive.writestr(name, data)


def _entries(path: Path) -> list[tuple[str, bytes]]:
    data = path.read_bytes()
    if not data.startswith(b"PK"):
        return [(f"{path.stem}.roi", data)]
    with ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.lower().endswith(".roi")]
        # macOS adds a hidden twin of each file.
        return [(n, archive.read(n)) for n in names if not PurePosixPath(n).name.startswith("._")]


def _parse(data: bytes) -> ImagejRoi:
    roi = ImagejRoi.frombytes(data)
    # roifile only logs that the name or the properties, which end the file, are missing.
    if second_header := int.from_bytes(data[60:64]):
        name, letters, text, length = struct.unpack_from(">16x2i16x2i4x", data, second_header)
        if max(name + 2 * letters, text + 2 * length) > len(data):
            raise InputError("is cut off: the end of an ROI is missing.")
    return roi


def _carry(carrier: Carrier, roi: ImagejRoi) -> ImagejRoi:
    if roi.composite and roi.multi_coordinates is not None:
        rings = [
            carrier.outline(r, closed=True, corner=True) for r in _rings(roi.multi_coordinates)
        ]
        path = np.concatenate([_path(ring) for ring in rings]).astype(np.float32)
        roi = _bounded(roi, np.vstack(rings))
        return replace(roi, multi_coordinates=path, shape_roi_size=len(path))
    if roi.roitype in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        return _carry_box(carrier, roi)
    if roi.roitype == ROI_TYPE.LINE:
        ends = np.array([[roi.x1, roi.y1], [roi.x2, roi.y2]])
        line = carrier.outline(ends, closed=False)
        if len(line) > 2 and roi.subtype != ROI_SUBTYPE.ARROW:
            return _with_vertices(roi, ROI_TYPE.POLYLINE, line)
        (x1, y1), (x2, y2) = line[[0, -1]].tolist()
        return replace(_bounded(roi, line), x1=x1, y1=y1, x2=x2, y2=y2)
    vertices, is_area = np.array(roi.coordinates(), float), roi.roitype in _AREAS
    if roi.options & ROI_OPTIONS.SPLINE_FIT:
        vertices = _spline(vertices, closed=is_area)
    if roi.roitype in (ROI_TYPE.POINT, ROI_TYPE.ANGLE):
        vertices = carrier.points(vertices)
    else:
        vertices = carrier.outline(vertices, closed=is_area, corner=is_area)
    kind = ROI_TYPE.FREEHAND if roi.roitype == ROI_TYPE.TRACED else roi.roitype
    return _with_vertices(roi, kind, vertices)


def _carry_box(carrier: Carrier, roi: ImagejRoi) -> ImagejRoi:
    """Rectangles and ovals become polygons. Text and pictures only move."""
    low = np.array([roi.left, roi.top], float)
    size = np.array([roi.right, roi.bottom]) - low
    if roi.subpixelrect:
        low, size = np.array([roi.xd, roi.yd]), np.array([roi.widthd, roi.heightd])
    if roi.subtype in (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE):
        x, y = low = carrier.points(low[None], corner=True)[0]
        return replace(_bounded(roi, np.array([low, low + size])), xd=x, yd=y)
    radii = (size if roi.roitype == ROI_TYPE.OVAL else size.clip(0, roi.rounded_rect_arc_size)) / 2
    quadrants = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])
    vertices = low + size / 2 + quadrants * (size / 2 - radii)
    if radii.any():
        rim = ellipse(np.zeros(2), radii * [1, 0], radii * [0, 1])
        vertices = (vertices[:, None] + rim.reshape(4, -1, 2)).reshape(-1, 2)
    outline = carrier.outline(vertices, closed=True, corner=True)
    return _with_vertices(replace(roi, rounded_rect_arc_size=0), ROI_TYPE.POLYGON, outline)


def _spline(knots: Array, *, closed: bool) -> Array:
    """The curve that ImageJ draws through the knots of a spline ROI, which is all that it saves."""
    from scipy.interpolate import CubicSpline

    if closed:
        knots = np.vstack([knots, knots[:1]])
    gaps = np.sqrt(np.hypot(*np.diff(knots, axis=0).T)).clip(0.001)
    at = np.r_[0, gaps.cumsum()]
    curve = CubicSpline(at, knots, bc_type="periodic" if closed else "natural")
    return curve(np.linspace(0, at[-1], min(4 * int(at[-1]) + 32, 20_000), endpoint=not closed))


def _bounded(roi: ImagejRoi, vertices: Array) -> ImagejRoi:
    left, top = np.floor(vertices.min(axis=0)).astype(int).tolist()
    right, bottom = np.ceil(vertices.max(axis=0)).astype(int).tolist()
    return replace(roi, left=left, top=top, right=right, bottom=bottom)


def _with_vertices(roi: ImagejRoi, kind: ROI_TYPE, vertices: Array) -> ImagejRoi:
    roi = _bounded(roi, vertices)
    return replace(
        roi,
        roitype=kind,
        subtype=ROI_SUBTYPE.UNDEFINED,
        version=max(roi.version, 228),  # older versions have no fractions of a pixel
        options=(roi.options & ~ROI_OPTIONS.SPLINE_FIT) | ROI_OPTIONS.SUB_PIXEL_RESOLUTION,
        n_coordinates=len(vertices),
        integer_coordinates=(np.rint(vertices) - (roi.left, roi.top)).astype(np.int32),
        subpixel_coordinates=vertices.astype(np.float32),
    )


def _rings(path: Array) -> list[Array]:
    """The closed outlines of a composite ROI, with its curves as short lines."""
    rings: list[list[Array]] = []
    at, t = 0, np.linspace(0, 1, 33)[1:, None]
    while at < len(path):
        step = int(path[at])
        count = {_MOVE: 1, _LINE: 1, 2: 2, 3: 3, _CLOSE: 0}[step]
        points = path[at + 1 : at + 1 + 2 * count].astype(float).reshape(count, 2)
        at += 1 + 2 * count
        if step == _MOVE:
            rings.append([])
        elif count > 1:
            controls = enumerate([rings[-1][-1], *points])
            terms = [math.comb(step, k) * t**k * (1 - t) ** (step - k) * p for k, p in controls]
            points = np.sum(terms, axis=0)
        rings[-1].extend(points)
    return [np.array(ring) for ring in rings]


def _path(ring: Array) -> Array:
    steps = np.r_[_MOVE, np.full(len(ring) - 1, _LINE)]
    return np.r_[np.c_[steps, ring].ravel(), _CLOSE]
