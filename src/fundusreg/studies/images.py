"""The images of a series or a mosaic."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from os import PathLike

import cv2

from fundusreg.errors import InputError
from fundusreg.io.image import ImageSource
from fundusreg.registration.prepare import Prepared, prepare
from fundusreg.studies.stamps import as_source


def listed(images: Iterable[ImageSource], study: str, most: int) -> list[ImageSource]:
    """Two to `most` images. `study` ("A series") begins the message if there are more or fewer."""
    sources = [images] if isinstance(images, str | PathLike) else list(images)
    if not 2 <= len(sources) <= most:
        raise InputError(f"{study} needs a list of 2 to {most} images; got {len(sources)}.")
    return [as_source(source) for source in sources]


def prepare_all(sources: Sequence[ImageSource]) -> list[Prepared]:
    """Prepare each image, two at a time where OpenCV's thread setting allows it."""
    with ThreadPoolExecutor(2 if cv2.getNumThreads() > 1 else 1) as pool:
        return list(pool.map(prepare, sources))


def label(source: ImageSource) -> str:
    """An image's file as the user gave it. Empty for an array."""
    return str(source) if isinstance(source, PathLike) else ""
