"""Tell the picture of the retina from the surround, bars and margins around it."""

from typing import NamedTuple

import cv2
import numpy as np

from fundusreg.arrays import Array
from fundusreg.io.bars import find_bar, from_side

_SQUARE = {side: np.ones((side, side), np.uint8) for side in (3, 5, 7, 15)}
_CORNER = 7  # side of the patch that gives the surround's colour, px
_BLACK = 24  # of 255
_ON_CIRCLE = 1.5  # px


class _Outline(NamedTuple):
    filled: Array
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
    inside, grey, view = small, to_grey(small), picture
    for _ in range(2):  # a margin may run round a bar
        depths = [find_bar(from_side(grey, side)).depth for side in range(4)]
        if not any(depths):
            break
        top, bottom, left, right = (depth + (depth > 0) for depth in depths)  # and the mixed row
        box = np.s_[top : grey.shape[0] - bottom, left : grey.shape[1] - right]
        inside, grey, view = inside[box], grey[box], view[box]
    view[:] = _within_surround(np.ascontiguousarray(inside)) if min(grey.shape) >= 32 else True
    return picture


def _within_surround(pixels: Array) -> Array | bool:
    surround = _surround(pixels)
    if surround is None:
        return True
    colour, noise = surround
    distance = cv2.absdiff(pixels, (*colour, 0.0, 0.0, 0.0)[:4])  # type: ignore[call-overload]
    if distance.ndim == 3:
        red, green, blue = cv2.split(distance)
        distance = cv2.max(cv2.max(red, green), blue)
    # The lowest threshold keeps dark retina. Higher ones get past a glow in the surround.
    best = None
    for threshold in (2 + noise, 7 + 1.5 * noise, 18 + 2 * noise):
        outline = _trace(distance, threshold)
        if outline and (best is None or outline.merit > best.merit + 0.15):
            best = outline
        if best and best.sharp.mean() > 0.85:
            break
    if best is None or best.merit < 0.5:
        return True
    whole = _complete(best)
    if best.circle or max(colour) <= _BLACK:
        return whole
    # A featureless late frame has corners that agree too, but no plain shape stands out of them.
    hull = cv2.contourArea(cv2.convexHull(cv2.findNonZero(best.filled)))
    is_plain = best.filled.sum() > 0.85 * hull and np.mean(distance[~whole] <= 2 + noise) > 0.7
    return whole if is_plain else True


def _surround(pixels: Array) -> tuple[list[float], float] | None:
    """The (colour, noise) of the corners, if the darkest is black or two of them agree."""
    near, far = slice(1, 1 + _CORNER), slice(-1 - _CORNER, -1)
    patches = np.array([pixels[y, x] for y in (near, far) for x in (near, far)], np.int16)
    patches = np.sort(patches.reshape(4, _CORNER**2, -1), axis=1)
    colours = patches[:, _CORNER**2 // 2]
    noise = (colours - patches[:, _CORNER**2 // 6]).max(axis=1)
    alike = np.abs(colours[:, None] - colours).max(axis=2) <= 4
    votes = alike.sum(axis=1) * (noise <= 6)
    darkest = int(colours.max(axis=1).argmin())
    is_black = colours[darkest].max() <= _BLACK and votes.max() < 3
    chosen = darkest if is_black else int(votes.argmax())
    if not is_black and votes[chosen] < 2:
        return None
    return colours[chosen].tolist(), 3.0 * float(noise[alike[chosen]].min())


def _trace(distance: Array, threshold: float) -> _Outline | None:
    """The outline of the one solid region that differs from the surround, if there is one."""
    halo = cv2.blur(distance, (7, 7)) >> 1  # compression and glare spread a rim outwards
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
    sharp = (near > 2 * threshold) & (near > 0.6 * far)
    return _Outline(filled, points, sharp, _fit_circle(points, filled.shape))


def _contours(mask: Array) -> list[Array]:
    return list(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0])


def _fit_circle(points: Array, shape: tuple[int, ...]) -> tuple[float, float, float] | None:
    """(x, y, radius) of a circle that much of the outline follows and little of it leaves."""
    sample = points[np.linspace(0, len(points) - 1, 96).astype(int)].astype(float)
    z = sample[:, 0] + 1j * sample[:, 1]
    a = np.tile(z[::3], 2)
    b, c = (np.concatenate([np.roll(z, n * gap)[::3] for gap in (12, 30)]) - a for n in (1, 2))
    with np.errstate(divide="ignore", invalid="ignore"):
        centres = a + (abs(b) ** 2 * c - abs(c) ** 2 * b) / (2j * (b.conj() * c).imag)
        errors = abs(z - centres[:, None]) - abs(a - centres)[:, None]
    on = abs(errors) < _ON_CIRCLE
    best = int((on.sum(axis=1) - (errors > _ON_CIRCLE).sum(axis=1)).argmax())
    if on[best].mean() < 0.4 or np.mean(errors[best] > _ON_CIRCLE) > 0.12:
        return None
    kept = sample[on[best]]
    fit = np.linalg.lstsq(np.c_[2 * kept, np.ones(len(kept))], (kept**2).sum(axis=1))[0]
    x, y, radius = fit[0], fit[1], np.sqrt(fit[2] + fit[0] ** 2 + fit[1] ** 2)
    is_central = 0.15 < x / shape[1] < 0.85 and 0.15 < y / shape[0] < 0.85
    return (x, y, radius) if is_central and radius > 0.25 * min(shape) else None


def _complete(outline: _Outline) -> Array:
    """Cut off notches and labels, and add the retina that is as dark as the surround."""
    whole = np.zeros_like(outline.filled)
    if outline.circle:
        x, y, radius = (round(16 * value) for value in outline.circle)
        cv2.circle(whole, (x, y), radius + 4, 1, cv2.FILLED, shift=4)
    else:
        cv2.fillConvexPoly(whole, cv2.convexHull(cv2.findNonZero(outline.filled)), 1)
    gaps = cv2.erode((whole > outline.filled).view(np.uint8), _SQUARE[3])
    if not gaps.any():
        return whole.view(bool)
    # A gap behind a rim is real: a flat top, or a bay in a montage.
    distances = []
    for points in (outline.points[outline.sharp], outline.points[~outline.sharp]):
        if outline.circle:
            off = np.hypot(*(points - outline.circle[:2]).T) - outline.circle[2]
            points = points[off < -_ON_CIRCLE]
        seeds = np.ones_like(whole)
        seeds[points[:, 1], points[:, 0]] = 0
        distances.append(cv2.distanceTransform(seeds, cv2.DIST_L1, 3))
    return whole.view(bool) & (outline.filled.view(bool) | (distances[1] < distances[0]))
