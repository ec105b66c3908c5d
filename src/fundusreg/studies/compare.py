"""Compare the lesions of one eye between two modalities, or two visits."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fundusreg.arrays import Array
from fundusreg.errors import InputError
from fundusreg.io.image import ImageSource, Laterality
from fundusreg.io.read import read_mask
from fundusreg.parallel import both
from fundusreg.registration.pipeline import register
from fundusreg.registration.prepare import Prepared, prepare
from fundusreg.registration.result import Registration, Verdict
from fundusreg.report.decisions import Choice, decide, result_in_force
from fundusreg.report.folder import read_summary
from fundusreg.studies.comparison.agreement import measure_agreement
from fundusreg.studies.comparison.change import measure_change
from fundusreg.studies.comparison.files import MEASURES, write_comparison
from fundusreg.studies.comparison.growth import Etdrs, measure_growth
from fundusreg.studies.comparison.result import Comparison
from fundusreg.studies.comparison.scale import check_scale, find_scale
from fundusreg.studies.comparison.settings import Settings
from fundusreg.studies.comparison.shared import SharedField
from fundusreg.studies.stamps import PairFolder, as_source, clear

_TOLERANCE = 0.01  # of the fixed image's width
_SIDES = ("fixed", "moving")
_FILES = ("ignore_fixed", "ignore_moving", "landmarks", "weights")
_CONFIRMED = "Confirmed when comparing."


def compare(
    fixed: ImageSource,
    moving: ImageSource,
    fixed_lesion: ImageSource | None = None,
    moving_lesion: ImageSource | None = None,
    *,
    out: str | PathLike[str] | None = None,
    pair_id: str | None = None,
    frames: tuple[int | None, int | None] = (None, None),
    registration: Registration | None = None,
    confirm: bool = False,
    use_lesions: bool = False,
    inputs: Iterable[object] = (),
    **options: Any,
) -> Comparison:
    """Align two images with their lesions ignored, and measure both in the fixed image's frame.

    The fixed image is the reference modality, or the earlier visit. Each lesion is a mask of its
    image's size; with neither, the result is a change map. `options` are the fields of `Settings`
    and the keywords of `register`. A `registration` made before is used as it is, and
    `use_lesions` lets the lesions take part in the fit.

    An alignment that needs review is measured only with `confirm`, or after a decision on the
    review page in `out`. That folder gets the tables, the picture and the report, none of which is
    written over an image, a mask or one of the further `inputs`.
    """
    settings = Settings.among(options)
    options = _for_register(options, settings)
    if (fixed_lesion is None) != (moving_lesion is None):
        raise InputError(
            "Give a lesion mask for both images, or for neither. "
            "Where an image shows no lesion, give an empty mask."
        )
    settings.mode(masks=fixed_lesion is not None)
    images = both(lambda: prepare(fixed, frame=frames[0]), lambda: prepare(moving, frame=frames[1]))
    check_scale(*images, settings)
    if settings.fovea is not None:
        settings = replace(settings, laterality=_check_grid(*images, settings))
    inputs = [fixed, moving, fixed_lesion, moving_lesion, *inputs, *options.values()]
    inputs += options.get("via") or ()
    masks = []
    for side, source, image in zip(_SIDES, (fixed_lesion, moving_lesion), images, strict=True):
        if source is not None:
            masks.append(_mask_of(source, image, f"{side} lesion"))
            if not use_lesions:
                further = options.get(f"ignore_{side}")
                if further is not None:
                    source = masks[-1] | _mask_of(further, image, f"{side} ignore")
                options[f"ignore_{side}"] = as_source(source)
    if registration:
        _check_sizes(registration, *images)

    if out is None:
        result = registration or register(*images, **options)
        if confirm and result.verdict == Verdict.REVIEW:
            result = replace(result, verdict=Verdict.ACCEPT, reason=_CONFIRMED)
    else:
        made_from = options | {"given": bool(registration)}
        sources = as_source(fixed), as_source(moving)
        pair = PairFolder(Path(out), pair_id or "", *sources, frames, made_from)
        # An alignment that is there already is kept, and with it any decision on it.
        is_done = not registration and pair.is_done(transforms_only=True)
        fresh = None if is_done else registration or register(*images, **options)
        clear(pair.folder, MEASURES, inputs)
        if fresh:
            pair.write(fresh, transforms_only=True, inputs=inputs)
        if confirm and result_in_force(out).verdict == Verdict.REVIEW:
            decide(out, Choice.ACCEPTED, note=_CONFIRMED)
        result = result_in_force(out)

    comparison = Comparison(result)
    if result.verdict == Verdict.ACCEPT:
        comparison = _measure(result, SharedField(*images, result.transform), masks, settings)
    if out is not None:
        write_comparison(Path(out), read_summary(out).id, comparison, images, masks, inputs)
    return comparison


def _for_register(options: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """The keywords that are not settings, with each file as a Path."""
    options = {name: value for name, value in options.items() if name not in vars(settings)}
    if (via := options.get("via")) is not None:
        options["via"] = list(map(as_source, via if isinstance(via, list | tuple) else [via]))
    return options | {name: as_source(options[name]) for name in _FILES if name in options}


def _measure(
    result: Registration, field: SharedField, masks: list[Array], settings: Settings
) -> Comparison:
    points = field.fixed.field_points()
    points = points[field.shows(points)]
    if not len(points):
        raise InputError("Under this alignment, the two images share no retina.")
    scale = find_scale(field.fixed, field.moving, field.transform, points, settings)
    if not masks:
        return Comparison(result, scale, change=measure_change(field, scale))
    lesions = field.lesions(*masks)
    if settings.mode(masks=True) == "modalities":
        pixels = settings.tolerance or _TOLERANCE * field.fixed.size[0]
        tolerance = settings.tolerance_mm or pixels * scale.pixel_area**0.5
        agreement = measure_agreement(lesions.fixed, lesions.moving, scale, tolerance)
        return Comparison(result, scale, lesions, agreement=agreement)
    etdrs = None
    if settings.fovea is not None:
        etdrs = Etdrs(settings.fovea, Laterality(str(settings.laterality)), scale.spacing)
    growth = measure_growth(field, lesions, scale, settings.years, etdrs)
    return Comparison(result, scale, lesions, growth=growth)


def _mask_of(source: ImageSource, image: Prepared, role: str) -> Array:
    mask = read_mask(source)
    name = source if isinstance(source, str | PathLike) else f"The {role} mask"
    if mask.shape[::-1] != image.size:
        sizes = "is {} × {} px, but its image is {} × {} px.".format(*mask.shape[::-1], *image.size)
        raise InputError(f"{name}: {sizes}")
    if np.count_nonzero(mask) > 0.9 * mask.size:
        raise InputError(f"{name}: marks nearly the whole image. Save the lesion white on black.")
    return mask


def _check_grid(fixed: Prepared, moving: Prepared, settings: Settings) -> Laterality:
    """Check that an ETDRS grid can be placed, and return the eye."""
    fovea = tuple(settings.fovea or ())
    if len(fovea) != 2 or not all(0 <= v < n for v, n in zip(fovea, fixed.size, strict=True)):
        raise InputError(f"The fovea, {fovea}, must be an (x, y) inside the fixed image.")
    given, stated = Laterality.parse(settings.laterality), fixed.laterality or moving.laterality
    if given and stated and given != stated:
        raise InputError(
            f"The laterality was given as {given}, but the image's file says {stated}."
        )
    if eye := given or stated:
        return eye
    raise InputError("ETDRS sectors need the laterality (OD or OS), and neither image states it.")


def _check_sizes(result: Registration, fixed: Prepared, moving: Prepared) -> None:
    transform = result.estimate
    if transform and (transform.fixed_size, transform.moving_size) != (fixed.size, moving.size):
        raise InputError("The registration was made from images of other sizes than these.")
