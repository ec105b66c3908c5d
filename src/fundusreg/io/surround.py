"""Tell the picture of the retina from the surround, bars and margins around it."""

from typing import NamedTuple

import cv2
import numpy as np

from fundusreg.arrays import Array
from fundusreg.io.bars import distance_from, find_bars

_SQUARE = {side: np.ones((side, side), np.uint8) for side in (3, 5, 7, 15)}
_CORNER = 7  # side of the patch that gives the surround's colour, px
_BLACK = 24  # of 255
_ON_CIRCLE = 1.5  # px
# Circles are tried through these triples, near and far apart, of points sampled along an outline.
_SAMPLES = 72
_FIRST = np.tile(np.arange(0, _SAMPLES, 3), 2)
_SECOND, _THIRD = ((_FIRST + n * np.repeat([9, 22], len(_FIRST) // 2)) % _SAMPLES for n in (1, 2))


class _Outline(NamedTuple):
    filled: Array
    strays: Array
    """What differs from the surround outside `filled`: labels, or vessels on dark retina."""
    points: Array
    """(N, 2) on the outline, away from the frame's edge."""
    sharp: Array
    """For each point: whether it is a rim, and not retina fading into the surround's colour."""
    circle: tuple[float, float, float] | None

    @property
    def merit(self) -> float:
        return float(self.sharp.mean()) + 0.4 * bool(self.circle)


def to_bytes(pixels: Array) -> Array:
    """Stretch to 8 bits, so that thresholds hold for any type and exposure."""
    if pixels.dtype == np.uint8:
        return cv2.normalize(pixels, pixels.copy(), 0, 255, cv2.NORM_MINMAX)
    values = pixels.astype(np.float32)
    low, high = np.percentile(values[::2, ::2], (0.01, 99.99))  # not a stuck pixel's value
    return np.clip((values - low) * (255 / (high - low or 1)), 0, 255).round().astype(np.uint8)


def to_grey(pixels: Array) -> Array:
    """The luminance of 8-bit grey or RGB pixels."""
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def find_picture(small: Array) -> Array:
    """(H, W) booleans: the picture proper, in an 8-bit copy about 256 px across."""
    picture = np.zeros(small.shape[:2], bool)
    box = find_bars(small)[0]
    inside = np.ascontiguousarray(small[box])
    picture[box] = _within_surround(inside) if min(inside.shape[:2]) >= 32 else True
    return picture


def _within_surround(pixels: Array) -> Array | bool:
    surround = _surround(pixels)
    if surround is None:
        return True
    colour, noise = surround
    distance = distance_from(pixels, colour)
    # The lowest threshold keeps dark retina. Higher ones get past a glow in the surround.
    best: _Outline | None = None
    for threshold in (2 + noise, 7 + 1.5 * noise, 18 + 2 * noise):
        outline = _trace(distance, threshold)
        if outline and (best is None or outline.merit > best.merit + 0.15):
            best = outline
        if best and best.sharp.mean() > (0.85 if best.circle else 0.97):
            break
    return _complete(best) if best else True


def _surround(pixels: Array) -> tuple[Array, float] | None:
    """The (colour, noise) of the corners, if the darkest is black or two of them agree."""
    near, far = slice(1, 1 + _CORNER), slice(-1 - _CORNER, -1)
    patches = np.array([pixels[y, x] for y in (near, far) for x in (near, far)], np.int16)
    patches = np.sort(patches.reshape(4, _CORNER**2, -1), axis=1)
    colours = patches[:, _CORNER**2 // 2]
    noise = (colours - patches[:, _CORNER**2 // 6]).max(axis=1)
    alike = np.abs(colours[:, None] - colours).max(axis=2) <= 4
    votes = alike.sum(axis=1) * (noise <= 6)
    darkest = int(colours.max(axis=1).argmin())
    is_black = colours[darkest].max() <= _BLACK + 2 * noise[darkest] and votes.max() < 3
    chosen = darkest if is_black else int(votes.argmax())
    if not is_black and votes[chosen] < 2:
        return None
    return colours[chosen], 3.0 * float(noise[alike[chosen]].min())


def _trace(distance: Array, threshold: float) -> _Outline | None:
    """The outline of the one solid region that differs from the surround, if there is one."""
    halo = cv2.blur(distance, (7, 7)) // 2  # compression and glare spread a rim outwards
    differs = (distance > np.maximum(halo, min(int(threshold), 255))).view(np.uint8)
    solid = cv2.morphologyEx(cv2.medianBlur(differs, 3), cv2.MORPH_CLOSE, _SQUARE[3])
    cv2.drawContours(solid, _contours(solid), -1, 1, cv2.FILLED)
    contours = _contours(cv2.morphologyEx(solid, cv2.MORPH_OPEN, _SQUARE[7]))
    if not contours:
        return None
    contour = max(contours, key=cv2.contourArea)
    filled = cv2.drawContours(np.zeros_like(solid), [contour], -1, 1, cv2.FILLED)
    area = cv2.countNonZero(filled)
    if area < 0.15 * filled.size or area < 0.6 * cv2.countNonZero(differs):
        return None  # a lone disc, or vessels on black as in OCT angiography
    points = contour[:, 0]
    points = points[((points > 0) & (points < np.subtract(filled.shape[::-1], 1))).all(axis=1)]
    if len(points) < 12:
        return None
    x, y = points.T
    near, far = (cv2.dilate(distance, _SQUARE[side])[y, x] for side in (7, 15))
    level = cv2.mean(distance, filled)[0]
    least = max(2 * threshold, 0.12 * level)
    sharp = np.pad((near > least) & (near > 0.6 * far), 7, mode="wrap")
    sharp = np.convolve(sharp, np.ones(15), "valid") >= 10
    strays = (differs > cv2.dilate(filled, _SQUARE[5])).view(np.uint8)
    if sharp.sum() < 24:
        return None  # shading, with no rim
    circle = _fit_circle(points[sharp], filled.shape)
    if circle:
        beyond = _disc(circle, filled.shape, 3) == 0
        # Little of the picture may lie beyond, and a short arc needs a wide surround.
        is_clear = np.count_nonzero(filled[beyond]) < 0.02 * area
        if is_clear and (sharp.mean() > 0.7 or beyond.mean() > 0.1):
            return _Outline(filled, strays, points, sharp, circle)
    # Dark or featureless retina has corners that agree too, but leaves a ragged or faint outline.
    detours = cv2.arcLength(contour, True) - cv2.arcLength(cv2.approxPolyDP(contour, 8, True), True)
    is_plain = sharp.mean() > 0.7 and detours < 0.16 * len(points) and np.median(near) > 0.4 * level
    is_alone = cv2.countNonZero(strays) < 0.1 * area and area < 0.97 * filled.size
    return _Outline(filled, strays, points, sharp, None) if is_plain and is_alone else None


def _contours(mask: Array) -> list[Array]:
    return list(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0])


def _fit_circle(points: Array, shape: tuple[int, ...]) -> tuple[float, float, float] | None:
    """(x, y, radius) of a circle that much of the outline follows and little of it leaves."""
    sample = points[np.arange(_SAMPLES) * len(points) // _SAMPLES].astype(float)
    z = sample[:, 0] + 1j * sample[:, 1]
    a = z[_FIRST]
    b, c = z[_SECOND] - a, z[_THIRD] - a
    with np.errstate(divide="ignore", invalid="ignore"):
        centres = a + (abs(b) ** 2 * c - abs(c) ** 2 * b) / (2j * (b.conj() * c).imag)
        errors = abs(z - centres[:, None]) - abs(a - centres)[:, None]
    on = abs(errors) < _ON_CIRCLE
    best = int((on.sum(axis=1) - (errors > _ON_CIRCLE).sum(axis=1)).argmax())
    if on[best].mean() < 0.5 or np.mean(errors[best] > _ON_CIRCLE) > 0.12:
        return None
    kept = sample[on[best]]
    fit = np.linalg.lstsq(np.c_[2 * kept, np.ones(len(kept))], (kept**2).sum(axis=1))[0]
    x, y, radius = fit[0], fit[1], np.sqrt(fit[2] + fit[0] ** 2 + fit[1] ** 2)
    is_central = 0.15 < x / shape[1] < 0.85 and 0.15 < y / shape[0] < 0.85
    return (x, y, radius) if is_central and radius > 0.25 * min(shape) else None


def _disc(circle: tuple[float, float, float], shape: tuple[int, ...], margin: float) -> Array:
    x, y, radius = (round(16 * value) for value in np.add(circle, (0, 0, margin)))
    return cv2.circle(np.zeros(shape, np.uint8), (x, y), radius, 1, cv2.FILLED, shift=4)


def _complete(outline: _Outline) -> Array:
    """Cut off notches and labels, and add the retina that is as dark as the surround."""
    if outline.circle:
        whole = _disc(outline.circle, outline.filled.shape, 0.25)
    else:
        whole = np.zeros_like(outline.filled)
        cv2.fillConvexPoly(whole, cv2.convexHull(cv2.findNonZero(outline.filled)), 1)
    gaps = cv2.erode((whole > outline.filled).view(np.uint8), _SQUARE[3])
    has_vessels = cv2.countNonZero(outline.strays * gaps) > 0.02 * cv2.countNonZero(gaps)
    if not gaps.any() or (outline.circle and has_vessels):
        return whole.view(bool)
    # A gap behind a rim is real: a flat top, or a bay in a montage.
    points = outline.points
    is_inner = np.ones(len(points), bool)
    if outline.circle:
        is_inner = np.hypot(*(points - outline.circle[:2]).T) < outline.circle[2] - _ON_CIRCLE
    rim, retina = np.zeros_like(whole), np.zeros_like(whole)
    rim[tuple(points[is_inner & outline.sharp].T[::-1])] = 1
    retina[tuple(points[is_inner & ~outline.sharp].T[::-1])] = 1
    to_rim, to_retina = (cv2.distanceTransform(1 - m, cv2.DIST_L1, 3) for m in (rim, retina))
    return whole.view(bool) & (outline.filled.view(bool) | (to_retina < to_rim))
