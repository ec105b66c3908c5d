"""Carry a file of any supported kind from one image of a registered pair to the other."""

from collections.abc import Iterable
from pathlib import Path

from fundusreg.errors import InputError
from fundusreg.geometry import Transform
from fundusreg.io.atomic import atomic_file
from fundusreg.io.geojson import carry_geojson
from fundusreg.io.outlines import Carrier
from fundusreg.io.points import carry_table
from fundusreg.io.read import looks_like_labels, read, read_labels
from fundusreg.io.text import blank_text
from fundusreg.io.write import write_image

_TABLES, _ROIS, _GEOJSON = (".csv", ".tsv", ".txt"), (".roi", ".zip"), (".geojson", ".json")


def carry_file(
    transform: Transform,
    source: Path,
    target: Path,
    *,
    labels: bool | None = None,
    corner: bool | None = None,
    frame: int | None = None,
    inputs: Iterable[object] = (),
) -> str:
    """Carry `source` from the moving image to the fixed one, and say what was done.

    `labels` says whether an image is a mask, and `corner` whether a table or GeoJSON counts from a
    pixel's corner; None leaves them to the file. None of `inputs` is written over.
    """
    inputs, suffix = [source, *inputs], source.suffix.lower().replace(".xlsx", ".csv")
    family = next((group for group in (_TABLES, _ROIS, _GEOJSON) if suffix in group), None)
    if family is None:
        return _carry_image(transform, source, target, labels, frame, inputs)
    if target.suffix.lower() not in family:
        raise InputError(f"{target}: must end in {' or '.join(family)}, to hold {source.name}.")
    carrier = Carrier(transform)
    with atomic_file(target, inputs=inputs) as temporary:
        if family is _TABLES:
            carry_table(carrier, source, temporary, corner)
        elif family is _GEOJSON:
            carry_geojson(carrier, source, temporary, corner)
        else:
            from fundusreg.io.rois import carry_rois

            carry_rois(carrier, source, temporary)
    done = f"Carried {carrier.count} point{'s' * (carrier.count != 1)}."
    if not carrier.outside:
        return done
    width, height = transform.moving_size
    return (
        f"{done} Check the direction and the units: {carrier.outside} lay outside "
        f"the {width} × {height} px image that they were carried from."
    )


def _carry_image(
    transform: Transform,
    source: Path,
    target: Path,
    labels: bool | None,
    frame: int | None,
    inputs: list[object],
) -> str:
    image, palette = read(source, frame=frame), None
    if image.size != transform.moving_size:
        sizes = "{} × {} px, but the image that was registered is {} × {} px"
        advice = "Use the image, or a mask drawn on it, at its original size."
        if image.size == transform.fixed_size:
            advice = "It fits the pair's other image: add or drop --inverse to go the other way."
        raise InputError(
            f"{source}: is {sizes.format(*image.size, *transform.moving_size)}. {advice}"
        )
    if labels is None:
        labels = looks_like_labels(image.pixels)
    if labels:
        pixels, palette = read_labels(source, frame=frame)
    else:
        pixels = blank_text(image.pixels)
    write_image(target, transform.warp(pixels, labels=labels), palette=palette, inputs=inputs)
    if labels:
        return "Warped as a mask, keeping its values."
    return "Warped as an image." + " Text round it was blanked." * (pixels is not image.pixels)
