"""What the networks are shown. Training and inference share every step here."""

import cv2
import numpy as np

from fundusreg.arrays import Array, Size, size_of
from fundusreg.geometry.transform import apply_matrix
from fundusreg.io.surround import find_picture, to_bytes

_FIELD_LEVEL = 0.03  # of the brightest pixel: the surround of a fundus image is darker
_HUE_SPREAD = 0.06  # tinted JPEGs reach 0.05, and photographs start near 0.1


def reduced(pixels: Array, longest: int) -> Array:
    """A grey or RGB image of any type as float32 from 0 to 1, at most `longest` pixels long."""
    height, width = pixels.shape[:2]
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = pixels.astype(np.float32, copy=False)
    shrink = longest / max(width, height)
    if shrink < 1:
        pixels = resized(pixels, (max(round(width * shrink), 1), max(round(height * shrink), 1)))
    image = pixels.astype(np.float32)
    image -= min(image.min(), 0)
    return image / max(image.max(), 1e-12)


def picture(pixels: Array, longest: int) -> Array:
    """As `reduced`, with any surround, margin or text bar made black."""
    image = reduced(pixels, longest)
    inside = find_picture(to_bytes(reduced(image, 256)))
    inside = resized(inside.astype(np.float32), size_of(image)) > 0.5
    return reduced(image * (inside if image.ndim == 2 else inside[..., None]), longest)


def resized(image: Array, size: Size) -> Array:
    """The image at (width, height), averaged where it shrinks."""
    grows = size[0] > image.shape[1] and size[1] > image.shape[0]
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR if grows else cv2.INTER_AREA)


def grey(image: Array) -> Array:
    """The luminance of an RGB image. A grey image is returned as it is."""
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def is_coloured(image: Array) -> bool:
    """Whether an image is as red as a fundus or varies in hue, unlike a grey or a tinted one."""
    if image.ndim == 2:
        return False
    pixels = reduced(image, 48).reshape(-1, 3)
    lit = pixels[pixels.max(axis=1) > 0.1]
    if not lit.size:
        return False
    low, usual, high = np.percentile(lit / lit.max(axis=1, keepdims=True), [5, 50, 95], axis=0)
    return bool((high - low).max() > _HUE_SPREAD or usual[1] < 0.7 * usual[0])


def field_of(image: Array) -> Array:
    """The lit part of an image from `reduced`, as a convex boolean mask."""
    level = image if image.ndim == 2 else np.maximum(image[..., 0], image[..., 1])
    lit = (cv2.blur(level, (3, 3)) > _FIELD_LEVEL).astype(np.uint8)
    outlines, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    field = np.zeros_like(lit)
    if outlines:
        cv2.fillConvexPoly(field, cv2.convexHull(max(outlines, key=cv2.contourArea)), 1)
    return field > 0


def planes(image: Array, channels: int) -> Array:
    """An image as (channels, height, width) with its brightest value at 1, for a U-Net."""
    if channels == 1 or image.ndim == 2:
        stack = np.repeat(grey(image)[None], channels, axis=0)
    else:
        stack = image.transpose(2, 0, 1)
    return stack / max(stack.max(), 1e-6)


def equalised_green(image: Array) -> Array:
    """Peng's input: the green channel after CLAHE, above 0 in the field and 0 outside it."""
    green = image if image.ndim == 2 else image[..., 1]
    eight_bit = cv2.convertScaleAbs(green, alpha=255 / max(float(green.max()), 1e-6))
    equalised = cv2.createCLAHE(clipLimit=4.0, tileGridSize=(8, 8)).apply(eight_bit)
    return (equalised.astype(np.float32) + 1) / 256 * field_of(image)


def to_unit(size: Size) -> Array:
    """The 3×3 matrix from pixels to unit coordinates, in which an image spans −1 to 1."""
    width, height = size
    return np.array([[2 / width, 0, 1 / width - 1], [0, 2 / height, 1 / height - 1], [0, 0, 1]])


def in_pixels(matrix: Array, source: Size, target: Size) -> Array:
    """A 3×3 matrix between two images' unit coordinates, as one between their pixels."""
    return np.linalg.inv(to_unit(target)) @ matrix @ to_unit(source)


def sampled(image: Array, matrix: Array, size: Size) -> Array:
    """A view of `size`. The matrix takes its unit coordinates to those of the image."""
    to_image = in_pixels(matrix, size, size_of(image))[:2]
    return cv2.warpAffine(image, to_image, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def window(centre: Array, half: Array) -> Array:
    """The matrix of an upright view, from its centre and half sides in unit coordinates."""
    return np.array([[half[0], 0, centre[0]], [0, half[1], centre[1]], [0, 0, 1]])


def viewed(image: Array, upright: Array, side: int) -> Array:
    """The square view through an upright window, averaged where it shrinks the image."""
    needed = np.clip(np.round(side / np.diag(upright)[:2]), 1, size_of(image)).astype(int)
    return sampled(resized(image, (needed[0], needed[1])), upright, (side, side))


def field_window(image: Array) -> Array:
    """The smallest window that holds the field and is square in pixels."""
    x, y, width, height = cv2.boundingRect(field_of(image).astype(np.uint8))
    size = np.array(size_of(image))
    centre = np.array([2 * x + width, 2 * y + height]) / size - 1
    return window(centre, max(width, height, 1) / size)


def centroid(mask: Array) -> Array | None:
    """The centre of a mask in unit coordinates, or None if it is empty."""
    moments = cv2.moments(mask.astype(np.float32, copy=False))
    if moments["m00"] < 0.5:
        return None
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    return apply_matrix(to_unit(size_of(mask)), centre)
