"""A series to look at: the aligned stack, the flicker animation and the page."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fundusreg.arrays import Array
from fundusreg.geometry import Transform
from fundusreg.io.image import ImageSource
from fundusreg.io.read import read
from fundusreg.io.text import blank_text
from fundusreg.registration.prepare import Prepared
from fundusreg.registration.result import Verdict
from fundusreg.report.display import preview
from fundusreg.report.page import Layer, Section, render_page
from fundusreg.studies.rows import pixels_cell
from fundusreg.studies.series.result import Series

_FLICKER_SIDE, _FLICKER_MS = 800, 600


@dataclass(frozen=True, eq=False)
class Shown:
    """An accepted image."""

    name: str
    source: ImageSource
    frame: int | None
    prepared: Prepared
    transform: Transform


def write_stack(path: Path, images: Sequence[Shown], spacing: tuple[float, float] | None) -> None:
    """One page for each image, with its own values, in a type that holds them all."""
    import tifffile

    dtype = np.result_type(*(image.prepared.working.pixels for image in images))
    is_colour = any(image.prepared.working.pixels.ndim == 3 for image in images)

    def pages() -> Iterator[Array]:
        for image in images:
            pixels = image.transform.warp(blank_text(read(image.source, frame=image.frame).pixels))
            pixels = pixels.astype(dtype, copy=False)
            yield np.dstack([pixels] * 3) if is_colour and pixels.ndim == 2 else pixels

    shape = (len(images), *images[0].transform.fixed_size[::-1], *([3] if is_colour else []))
    metadata: dict[str, Any] = {"axes": "TYXS"[: len(shape)], "Labels": [i.name for i in images]}
    for_imagej = dtype == np.uint8 or not is_colour  # Its own format has no deeper RGB.
    tifffile.imwrite(
        path,
        pages(),
        shape=shape,
        dtype=dtype,
        photometric="rgb" if is_colour else "minisblack",
        imagej=for_imagej,
        bigtiff=not for_imagej and math.prod(shape) * dtype.itemsize > 4e9,
        resolution=(1 / spacing[0], 1 / spacing[1]) if spacing else None,
        resolutionunit="NONE",
        metadata=metadata | ({"unit": "mm"} if spacing else {}),
    )


def write_flicker(path: Path, images: Sequence[Shown]) -> None:
    """A GIF that shows the aligned images in turn, each under its name."""
    from PIL import Image, ImageDraw

    def frame(image: Shown) -> Image.Image:
        pixels = preview(blank_text(image.prepared.working.pixels), image.transform, _FLICKER_SIDE)
        picture = Image.fromarray(pixels)
        ImageDraw.Draw(picture).text(
            (8, 6), image.name, "white", font_size=18, stroke_width=2, stroke_fill="black"
        )
        if picture.mode == "L":
            return picture
        sample = cv2.resize(np.asarray(picture), (160, 160), interpolation=cv2.INTER_NEAREST)
        return picture.quantize(palette=Image.fromarray(sample).quantize(255))

    first, *others = map(frame, images)
    first.save(
        path, save_all=True, append_images=others, duration=_FLICKER_MS, loop=0, optimize=False
    )


def page(series: Series, names: Sequence[str], images: Sequence[Prepared]) -> str:
    """The report: the accepted images in the viewer, and each image's verdict below it."""
    order = sorted(range(len(names)), key=lambda index: index != series.reference)
    titles = [name[:1].upper() + name[1:] for name in names]
    layers = [
        Layer(titles[index], images[index].working.pixels, transform)
        for index in order
        if (transform := series.transforms[index])
    ]
    rows = [
        (title, r.verdict, pixels_cell(r.error_px), r.reason)
        for title, r in zip(titles, series.results, strict=True)
    ]
    loops = [
        (
            " and ".join(titles[i] for i in loop.images),
            f"{loop.gap_px:.2f}",
            "yes" if loop.closed else "no",
        )
        for loop in series.loops
    ]
    sections = [
        Section("Images", header=("Image", "Verdict", "Error bound, px", "Reason"), rows=rows)
    ]
    if loops:
        text = "Two images are registered to each other, and both ways to the reference compared."
        sections.append(Section("Loops", text, ("Images", "Mean gap, px", "Closes"), loops))
    missing = ", ".join(names[index] for index in series.left_out)
    return render_page(
        "Series",
        layers,
        verdict=Verdict.REVIEW if missing else Verdict.ACCEPT,
        reason=f"Left out: {missing}. The table says why."
        if missing
        else "All images are aligned.",
        facts={"Aligned": f"{len(layers)} of {len(names)}", "Reference": titles[series.reference]},
        sections=sections,
    )
