"""How one view of an eye might look in each modality. Wide rather than exact: it trains networks.

Every function takes the layers of a view and a random generator, and returns a float32 image
from 0 to 1. Lengths are shares of the frame, so any size may be asked for.
"""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from fundusreg.arrays import Array, size_of
from fundusreg.networks.inputs import resized
from fundusreg.simulation.scene import Layers

Look = Callable[[Layers, Generator], Array]


def as_is(view: Layers, rng: Generator) -> Array:
    """The image in its own modality, exposed anew."""
    return _exposed(view.photograph, view, rng, lesions=0.25, grain=0.012)


def colour(view: Layers, rng: Generator) -> Array:
    """A photograph from another camera, whose red may be flat or saturated and hide the disc."""
    red, green, blue = cv2.split(view.photograph)
    if rng.random() < 0.6:
        shade = _shade(red, view) ** rng.uniform(0.3, 1) * 2
        red, green, blue = (plane / shade for plane in (red, green, blue))
        red = 0.5 * (2 * red) ** rng.uniform(0.1, 1)
        green *= 1 - view.vessels * rng.uniform(0, 0.35)
    mixed = [red, green + rng.uniform(0, 0.25) * red, blue + rng.uniform(0, 0.6) * green]
    gains = np.exp(rng.normal(0, [0.1, 0.15, 0.3])).tolist()
    image = cv2.merge([plane * gain for plane, gain in zip(mixed, gains, strict=True)])
    image = _exposed(image, view, rng, lesions=0.25, grain=0.012)
    if rng.random() < 0.3:
        image[..., 0] *= rng.uniform(1, 1.8)
        image = np.minimum(image * rng.uniform(1, 1.3), 1)
    return image


def multicolour(view: Layers, rng: Generator) -> Array:
    """Three lasers in false colour: an infrared red, crisp vessels and often a dull disc."""
    green = _flattened(view, rng)
    green = _with_disc(green, view, rng, rng.uniform(0.5, 1.3), rng.uniform(0, 0.6))
    red = _reflectance(view, rng) * rng.uniform(1, 1.8)
    image = cv2.merge([red, green * rng.uniform(0.6, 1.1), green * rng.uniform(0.1, 0.6)])
    return _exposed(image, view, rng, lesions=0.3, grain=0.025)


def red_free(view: Layers, rng: Generator) -> Array:
    """A photograph in grey: mostly its green."""
    red, green, _ = cv2.split(view.photograph)
    return _exposed(green + rng.uniform(0, 0.6) * red, view, rng, lesions=0.25, grain=0.015)


def infrared(view: Layers, rng: Generator) -> Array:
    """Near-infrared reflectance: a dark disc with a bright cup, and the lens's central reflex."""
    image = _reflectance(view, rng)
    if rng.random() < 0.5:
        image += _blob(image, rng, rng.uniform(0.04, 0.13), 0.05) * rng.uniform(0.05, 0.3)
    return _exposed(image, view, rng, lesions=0.5, grain=0.025)


def autofluorescence(view: Layers, rng: Generator) -> Array:
    """Vessels, disc and atrophy are dark on a smooth, grainy glow."""
    depth = rng.uniform(0.12, 0.85)
    image = _ground(view, rng, 0.05) * (1 - view.atrophy * depth * rng.uniform(0, 0.8))
    image = _with_disc(image, view, rng, 1 - depth, 1)
    image *= 1 - view.vessels * depth * rng.uniform(0.3, 1)
    return _exposed(image, view, rng, lesions=0.6, grain=0.04)


def fluorescein(view: Layers, rng: Generator) -> Array:
    """Bright vessels that meet on a disc which may be dark, stained or not to be seen."""
    image = _ground(view, rng, rng.uniform(0.05, 0.3))
    image *= 1 + view.atrophy * rng.uniform(-0.5, 0.6)
    image = _with_disc(image, view, rng, float(np.exp(rng.normal(0.1, 0.4))), rng.random())
    vessels = view.vessels ** rng.uniform(0.5, 1.6)
    if rng.random() < 0.3:  # small vessels, which a photograph does not show
        image += _choroid(image, rng) ** 4 * rng.uniform(0, 0.25)
    if rng.random() < 0.3:  # early, when some vessels have yet to fill
        vessels *= np.clip(0.7 + 0.5 * _noise(image, rng, 6), -0.2, 1)
    image = image * rng.uniform(0.3, 0.9) + vessels * rng.uniform(0.3, 1.2)
    return _exposed(image, view, rng, lesions=0.7, grain=0.03)


def early_icga(view: Layers, rng: Generator) -> Array:
    """The first minutes of indocyanine green: choroidal and retinal vessels are both bright."""
    image = _ground(view, rng, 0.12) + _choroid(view.field, rng) * rng.uniform(0.1, 0.5)
    image *= 1 - view.atrophy * rng.uniform(0, 0.5)
    image = _with_disc(image, view, rng, rng.uniform(0.2, 0.8), 1)
    image += view.vessels * rng.uniform(0.15, 0.7)
    return _exposed(image, view, rng, lesions=0.4, grain=0.03)


def late_icga(view: Layers, rng: Generator) -> Array:
    """The middle and late phases: vessels fade, then turn dark, and atrophy is dark."""
    image = _ground(view, rng, rng.uniform(0.02, 0.12))
    if rng.random() < 0.3:
        image += _choroid(image, rng) * rng.uniform(-0.12, 0.12)
    image *= 1 - view.atrophy * rng.uniform(0.05, 0.5)
    image *= 1 + view.vessels * rng.uniform(-0.35, 0.35) * (rng.random() < 0.75)
    level = rng.uniform(0.15, 0.6) if rng.random() < 0.85 else rng.uniform(1.4, 2)
    image = _with_disc(image, view, rng, level, 1)
    return _exposed(image, view, rng, lesions=0.4, grain=0.04)


COLOUR_LOOKS: dict[Look, float] = {colour: 0.85, multicolour: 0.1, red_free: 0.05}
ANGIOGRAPHY_LOOKS: dict[Look, float] = {
    fluorescein: 0.42,
    late_icga: 0.17,
    infrared: 0.14,
    autofluorescence: 0.11,
    early_icga: 0.06,
    red_free: 0.1,
}
ICGA_LOOKS: dict[Look, float] = {late_icga: 0.8, early_icga: 0.1, fluorescein: 0.05, infrared: 0.05}


def any_of(looks: dict[Look, float], view: Layers, rng: Generator) -> Array:
    """The view in one of the looks, drawn by their shares."""
    return list(looks)[rng.choice(len(looks), p=list(looks.values()))](view, rng)


def _noise(like: Array, rng: Generator, cells: int) -> Array:
    """Smooth noise of unit spread, with `cells` bumps across the frame."""
    coarse = rng.standard_normal((cells, cells), dtype=np.float32)
    return cv2.resize(coarse, size_of(like), interpolation=cv2.INTER_CUBIC)


def _blur(image: Array, share: float) -> Array:
    return cv2.GaussianBlur(image, (0, 0), max(share * len(image), 0.1))


def _shade(plane: Array, view: Layers) -> Array:
    """The slow changes of brightness within the field."""
    light, field = (_blur(resized(one, (16, 16)), 0.08) for one in (plane * view.field, view.field))
    return resized(light / (field + 1e-3), size_of(plane)) + 0.03


def _ground(view: Layers, rng: Generator, texture: float) -> Array:
    mottle = sum(_noise(view.field, rng, cells) for cells in (7, 20, 56))
    return 0.4 * np.exp(mottle * (texture * 0.6))


def _choroid(like: Array, rng: Generator) -> Array:
    """A tangle of broad vessels: the zero lines of smooth noise."""
    return np.exp(-8 * _noise(like, rng, int(rng.integers(10, 26))) ** 2)


def _flattened(view: Layers, rng: Generator) -> Array:
    """The photograph's green about a level of 0.4, with less contrast."""
    green = view.photograph[..., 1]
    level = float((green * view.field).sum() / (view.field.sum() + 1))
    return 0.4 * ((green + 0.01) / (level + 0.01)) ** rng.uniform(0.3, 0.8)


def _reflectance(view: Layers, rng: Generator) -> Array:
    image = _flattened(view, rng) * _ground(view, rng, 0.05) * 2.5
    image = _with_disc(image, view, rng, rng.uniform(0.2, 0.85), 1)
    cup = np.clip(_blur(view.disc, 0.025) - 0.7 + 0.1 * _noise(image, rng, 24), 0, 1) * view.disc
    return (image + cup * rng.uniform(0, 2)) * (1 - view.vessels * rng.uniform(0.05, 0.4))


def _with_disc(image: Array, view: Layers, rng: Generator, level: float, cover: float) -> Array:
    """Paint the disc at `level` times the ground: sharp or soft, ragged, perhaps ringed."""
    soft = _blur(view.disc, rng.uniform(0.002, 0.012))
    if rng.random() < 0.3:
        soft = np.clip(soft + 1.2 * soft * (1 - soft) * _noise(image, rng, 40), 0, 1)
    paint = 0.4 * level * (1 + rng.uniform(0, 0.25) * _noise(image, rng, 24))
    image = image + (paint - image) * soft * cover
    if rng.random() < 0.35:
        ring = _blur(view.disc, rng.uniform(0.008, 0.02)) * (1 - view.disc)
        image *= 1 + ring * (rng.uniform(-1, 2.5) + 0.6 * _noise(image, rng, 12))
    return image


def _blob(like: Array, rng: Generator, radius: float, ragged: float) -> Array:
    """A patch somewhere in the frame, with a radius that is a share of the frame."""
    height, width = like.shape[:2]
    across = (np.linspace(0, 1, width, dtype=np.float32) - rng.uniform(0.1, 0.9)) ** 2
    down = (np.linspace(0, 1, height, dtype=np.float32) - rng.uniform(0.1, 0.9)) ** 2
    distance = np.sqrt(across + down[:, None] * rng.uniform(0.6, 1.6)) / radius
    return np.clip((1 - distance + ragged * _noise(like, rng, 16)) * rng.uniform(1, 6), 0, 1)


def _exposed(image: Array, view: Layers, rng: Generator, *, lesions: float, grain: float) -> Array:
    """Add what no two visits share: bleeds, leaks, scars, uneven light, blur and noise."""
    gain = np.exp(_noise(image, rng, 3) * rng.uniform(0, 0.3))
    for _ in range(3):
        if rng.random() < lesions / 2:
            patch = _blob(image, rng, 0.02 * 10 ** rng.random(), rng.uniform(0.15, 0.5))
            gain *= 1 + patch * (1 - view.disc) * rng.choice([-0.8, 2]) * rng.uniform(0.3, 1)
    if rng.random() < lesions / 3:
        spots = np.clip(_noise(image, rng, 40) + _noise(image, rng, 4) * 0.6 - 1.5, 0, 1)
        gain *= 1 + spots * rng.uniform(-0.8, 1.5)
    field = view.field
    if image.ndim == 3:
        gain, field = cv2.merge([gain] * 3), cv2.merge([field] * 3)
    image = image * gain
    if rng.random() < 0.3:
        image = _blur(image, rng.uniform(0.002, 0.007))
    image /= float((image * field)[::2, ::2].max()) * rng.uniform(0.75, 1.1) + 1e-3
    image = np.clip(image, 1e-4, 1) ** float(np.exp(rng.normal(-0.05, 0.2)))
    image += (rng.random(image.shape, dtype=np.float32) - 0.5) * rng.uniform(0, 3.5 * grain)
    return np.clip(image, 0, 1) * field
