"""Place all fields at once on a curved eye, and lay that flat.

Points are complex numbers here. The plane is the stereographic projection of the eye about the
anchor field's centre, in that field's radii. It keeps angles, and a turn of the eye is the Möbius
map `(u + gaze) / (1 - curvature · conj(gaze) · u)`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fundusreg.arrays import Array
from fundusreg.geometry.resample import grid
from fundusreg.registration.prepare import Prepared

_CURVATURE = 0.08  # tan² of half the angle, at the eye's centre, of a 45° field's radius.
_CURVATURE_SD, _DISTORTION_SD = 0.05, 0.05
_SPHERE_SD = 0.003  # How far real fields depart from a sphere, in radii.
_SPHERE_POINTS = 60  # Of each overlap. More add time, and nothing to so stiff a model.
_MATCH_SD = 0.0005
_SHEAR_SD = 0.01  # For scanners, and for pixels that are not quite square.
_BUMPS = ((1.0, 0.004), (0.5, 0.002), (0.25, 0.001))  # (width and spacing, height), in radii


@dataclass(frozen=True)
class Tie:
    """Points of two fields that show the same places, (N, 2) each in their own pixels."""

    fields: tuple[int, int]
    points: tuple[Array, Array]


class Eye:
    """The fields' places on a sphere, each with a small bend for what a sphere leaves over.

    `ties` must join all `fields`.
    """

    def __init__(self, fields: dict[int, Prepared], ties: Sequence[Tie]) -> None:
        self._fields, self._ties = fields, ties
        self._slot = {index: slot for slot, index in enumerate(fields)}
        self._owners = np.hstack([self._owner(tie) for tie in ties])
        self._points = np.hstack(
            [[self._unit(*end) for end in zip(t.fields, t.points, strict=True)] for t in ties]
        )
        self._fit_sphere(self._flat_start())
        self._fit_bends()

    def place(self, index: int, points: Array) -> Array:
        """Where (N, 2) pixels of a field lie on the plane, in the anchor's pixels."""
        slot, unit = self._slot[index], self._unit(index, points)
        flat = _project(self._pose, slot, unit)[0] + _bumps(unit) @ self._bends[slot]
        flat *= self._fields[self.anchor].diameter / 2
        return np.c_[flat.real, flat.imag]

    def strains(self) -> Array:
        """By how much each tie misses on the sphere alone, on average, in field diameters."""
        misses = np.abs(_misses(self._pose, self._owners, self._points)) / 2
        ends = np.cumsum([len(tie.points[0]) for tie in self._ties])[:-1]
        return np.array([part.mean() for part in np.split(misses, ends)])

    def _owner(self, tie: Tie) -> Array:
        return np.repeat([[self._slot[index]] for index in tie.fields], len(tie.points[0]), axis=1)

    def _unit(self, index: int, points: Array) -> Array:
        """Pixels as radii from the field's centre, with square pixels."""
        field = self._fields[index]
        square = (points - np.mean(field.box, axis=0)) @ (field.aspect, 1j / field.aspect)
        return square / (field.diameter / 2)

    def _flat_start(self) -> Array:
        """Each field's (turn, gaze) on a flat eye. The middlemost field becomes the anchor."""
        count, rows = len(self._fields), np.arange(self._points.shape[1])
        design = np.zeros((len(rows), count, 2), complex)
        for sign, owners, points in zip((1, -1), self._owners, self._points, strict=True):
            design[rows, owners] = sign * np.c_[points, np.ones(len(rows))]
        flat = design.reshape(len(rows), -1)
        poses = np.r_[1, 0, np.linalg.lstsq(flat[:, 2:], -flat[:, 0])[0]].reshape(count, 2)
        gazes = poses[:, 1]
        pixel = np.abs(poses[:, 0]) / [field.diameter for field in self._fields.values()]
        # Of two fields that tie for the middle, the one with the finer pixels is taken.
        self._fixed = int(np.lexsort([pixel, np.abs(gazes - gazes.mean()).round(6)])[0])
        self.anchor = list(self._fields)[self._fixed]
        """The field whose centre keeps its scale and its way up."""
        return (poses - (0, gazes[self._fixed])) / poses[self._fixed, 0]

    def _fit_sphere(self, start: Array) -> None:
        from scipy.optimize import least_squares

        stride = max(1, self._points.shape[1] // (_SPHERE_POINTS * len(self._ties)))
        owners, points = self._owners[:, ::stride], self._points[:, ::stride]
        free = np.arange(len(start)) != self._fixed

        def pose(values: Array) -> _Pose:
            poses = start.copy()
            poses[free] = (values[2::2] + 1j * values[3::2]).reshape(-1, 2)
            curvature = _CURVATURE + _CURVATURE_SD * values[0]
            return _Pose(poses[:, 0], poses[:, 1], curvature, _DISTORTION_SD * values[1])

        def residuals(values: Array) -> Array:
            misses = _misses(pose(values), owners, points) / _SPHERE_SD
            return np.r_[values[:2], misses.real, misses.imag]

        first = np.r_[0, 0, start[free].ravel().view(float)]
        self._pose = pose(least_squares(residuals, first, x_scale="jac", ftol=1e-6).x)

    def _fit_bends(self) -> None:
        """Share what the sphere leaves between the fields, as smooth bends that fade out."""
        from scipy import linalg

        flat = _project(self._pose, self._owners, self._points)[0]
        count, terms = len(self._fields), _bumps(flat[0, :1]).shape[1]
        normal = np.eye(count * terms) * _MATCH_SD**2
        pull = np.zeros(count * terms, complex)
        for slots in np.unique(self._owners, axis=1).T:
            rows = (slots == self._owners.T).all(axis=1)
            design = np.c_[_bumps(self._points[0, rows]), -_bumps(self._points[1, rows])]
            columns = (slots[:, None] * terms + np.arange(terms)).ravel()
            normal[np.ix_(columns, columns)] += design.T @ design
            pull[columns] += design.T @ (flat[1, rows] - flat[0, rows])
        bends = linalg.solve(normal, np.c_[pull.real, pull.imag], assume_a="pos", overwrite_a=True)
        self._bends = (bends @ (1, 1j)).reshape(count, terms)


@dataclass(frozen=True)
class _Pose:
    turns: Array
    """Each field's roll and magnification."""
    gazes: Array
    curvature: float
    distortion: float
    """The lens's departure from a stereographic one, at the field's rim."""


def _project(pose: _Pose, slots: Array | int, unit: Array) -> tuple[Array, Array]:
    """Fields' points on the plane, and how much the plane magnifies them."""
    turn, gaze = pose.turns[slots], pose.gazes[slots]
    seen = turn * unit * (1 + pose.distortion * np.abs(unit) ** 2)
    below = 1 - pose.curvature * gaze.conj() * seen
    gain = np.abs(turn * (1 + pose.curvature * np.abs(gaze) ** 2) / below**2)
    return (seen + gaze) / below, gain


def _misses(pose: _Pose, owners: Array, points: Array) -> Array:
    """The gaps between tied points, in the fields' own radii, so that shrinking gains nothing."""
    flat, gain = _project(pose, owners, points)
    return (flat[0] - flat[1]) / gain.mean(axis=0)


def _bumps(unit: Array) -> Array:
    """The (N, terms) shapes of a field's bend, each as high as its prior deviation."""
    columns = [_SHEAR_SD * np.c_[unit.real, unit.imag]]
    for width, height in _BUMPS:
        axis = np.arange(-1, 1.01, width)
        centres = grid(axis, axis).reshape(-1, 2) @ (1, 1j)
        columns.append(height * np.exp(-0.5 * np.abs((unit[:, None] - centres) / width) ** 2))
    return np.hstack(columns)
