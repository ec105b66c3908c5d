"""`register`: from two images and a user's options to a judged result."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

from fundusreg.errors import InputError
from fundusreg.geometry import MODELS, fit_points
from fundusreg.geometry.fit import spans_plane
from fundusreg.io.image import ImageSource
from fundusreg.parallel import both, one_blas_thread
from fundusreg.registration.auto import register_auto
from fundusreg.registration.chain import find_links, register_chain
from fundusreg.registration.judge import judge_unrefined
from fundusreg.registration.landmarks import Landmarks, register_landmarks
from fundusreg.registration.pair import Pair
from fundusreg.registration.prepare import Prepared, prepare
from fundusreg.registration.published import register_published
from fundusreg.registration.result import Registration, Verdict

METHODS = ("auto", "disc", "keypoint")


def register(
    fixed: ImageSource | Prepared,
    moving: ImageSource | Prepared,
    *,
    method: str = "auto",
    model: str = "auto",
    weights: str | PathLike[str] | None = None,
    via: Sequence[ImageSource | Prepared] | ImageSource | None = None,
    ignore_fixed: ImageSource | None = None,
    ignore_moving: ImageSource | None = None,
    landmarks: Landmarks | None = None,
    disc_scale: tuple[float, float] | None = None,
) -> Registration:
    """Align `moving` with `fixed`, and judge the result.

    Args:
        fixed, moving: Paths, grey (H, W) or RGB (H, W, 3) arrays, images or prepared images.
        method: "auto", "disc" (Luo et al. 2020) or "keypoint" (Peng et al. 2021).
        model: "auto", "rigid", "similarity", "affine", "quadratic" or "deformable".
        weights: A folder from `fundusreg train`, in place of the shipped networks.
        via: Frames that link the two, such as earlier phases of an angiogram, in any order.
        ignore_fixed, ignore_moving: Masks of regions to keep out of the fit and the check.
        landmarks: A file of point pairs, or (fixed, moving) arrays of shape (N, 2), to start from.
        disc_scale: The (x, y) scale of the "disc" method's coarse stage.

    Raises:
        InputError: A file or an option cannot be used. Images that do not match raise nothing:
            the verdict is "reject".
    """
    check_options(method=method, model=model, weights=weights)
    between = _frames(via)
    if (method != "auto") + bool(between) + (landmarks is not None) > 1:
        raise InputError("A method, via and landmarks each set the starting point: give only one.")
    if disc_scale is not None and method != "disc":
        raise InputError("A disc scale applies to the method 'disc' alone.")
    with one_blas_thread():
        first, second = both(
            lambda: prepare(fixed, ignore=ignore_fixed),
            lambda: prepare(moving, ignore=ignore_moving),
        )
        auto = partial(register_auto, weights=weights)
        if method != "auto":
            result = register_published(first, second, method, weights, disc_scale)
        elif landmarks is not None:
            result = replace(register_landmarks(first, second, landmarks), method="landmarks")
        elif not between:
            result = auto(first, second)
        elif links := find_links([first, *map(prepare, between), second], auto):
            result = register_chain(links, first, second)
        else:
            result = auto(first, second)
            result = replace(result, reason=f"The frames in between gave no chain. {result.reason}")
        result = conclude(result, first, second, model)
    return replace(result, previews=(first.preview, second.preview))


def check_options(
    *, method: str = "auto", model: str = "auto", weights: str | PathLike[str] | None = None
) -> None:
    """Raise InputError unless `register` can take these options."""
    for name, value, choices in ("method", method, METHODS), ("model", model, ("auto", *MODELS)):
        if value not in choices:
            raise InputError(f"The {name} must be one of {', '.join(choices)}; got {value!r}.")
    if method != "auto" and model in ("quadratic", "deformable"):
        raise InputError(f"The method {method!r} is affine, and gives no {model} transform.")
    if weights is not None and not Path(weights).is_dir():
        raise InputError(f"{weights}: no such folder of weights.")


def _frames(
    via: Sequence[ImageSource | Prepared] | ImageSource | None,
) -> list[ImageSource | Prepared]:
    if isinstance(via, str) or not isinstance(via, Sequence):
        return [] if via is None else [via]
    return list(via)


def conclude(result: Registration, fixed: Prepared, moving: Prepared, model: str) -> Registration:
    """Hold a result to the model that was asked for, and to the eyes that the headers name."""
    return _with_sides(_as_model(result, fixed, moving, model), fixed, moving)


def _as_model(result: Registration, fixed: Prepared, moving: Prepared, model: str) -> Registration:
    """The member of a model that is closest to a result over the overlap."""
    if result.estimate is None or model in ("auto", result.estimate.model):
        return result
    points, _ = Pair(fixed, moving, result.estimate).overlap(result.estimate)
    if not spans_plane(points) or len(points) < 6:
        points = fixed.field_points()
    partners = result.estimate.to_moving(points)
    fitted = fit_points(
        points, partners, model=model, fixed_size=fixed.size, moving_size=moving.size
    )
    return judge_unrefined(fitted, result, points, f"{model} model")


def _with_sides(result: Registration, fixed: Prepared, moving: Prepared) -> Registration:
    """Lower the verdict by a step where the files' headers name different eyes."""
    if not (fixed.laterality and moving.laterality) or fixed.laterality is moving.laterality:
        return result
    sides = (
        f"The headers say that the fixed image is of the {fixed.laterality.name.lower()} eye "
        f"and the moving one of the {moving.laterality.name.lower()}"
    )
    if result.verdict is Verdict.ACCEPT:
        return replace(result, verdict=Verdict.REVIEW, reason=f"{sides}, yet the images match.")
    return Registration(Verdict.REJECT, f"{sides}.", method=result.method)
