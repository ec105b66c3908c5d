"""The pictures of a comparison, as PNG files' contents. Colours are safe for colour blindness."""

from collections.abc import Sequence
from io import BytesIO
from typing import TYPE_CHECKING

import cv2
import numpy as np

from fundusreg.arrays import Array, size_of
from fundusreg.io.text import blank_text
from fundusreg.report.display import preview
from fundusreg.studies.comparison.growth import RINGS_MM, Etdrs
from fundusreg.studies.comparison.result import Comparison
from fundusreg.studies.comparison.shared import Lesions, SharedField
from fundusreg.studies.comparison.statistics import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SIDE = 880
_FIXED, _MOVING, _BOTH = (230, 159, 0), (86, 180, 233), (255, 255, 255)


def draw_comparison(comparison: Comparison, field: SharedField) -> bytes:
    """The lesions or the change over the fixed image, dimmed outside the shared field."""
    from matplotlib.patches import Patch

    width, height = field.fixed.size
    ground = preview(blank_text(field.fixed.working.pixels), side=_SIDE)
    ground = ground if ground.ndim == 2 else cv2.cvtColor(ground, cv2.COLOR_RGB2GRAY)
    ground = (ground * np.where(field.mask(ground.shape), 0.75, 0.3)).astype(np.uint8)
    picture = np.dstack([ground] * 3)
    figure, axes = _figure(7.5, 0.7 + 7.3 * min(height / width, 1.3))
    frame = (-0.5, width - 0.5, height - 0.5, -0.5)
    if comparison.lesions:
        _paint(picture, comparison.lesions, 0.65 if comparison.growth else 1)
        names = ("Lost", "Gained") if comparison.growth else ("Fixed only", "Moving only")
        keys = zip((*names, "Both"), (_FIXED, _MOVING, _BOTH), strict=True)
        handles = [Patch(label=n, facecolor=f"#{bytes(c).hex()}", edgecolor="k") for n, c in keys]
        figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False)
    axes.imshow(picture, extent=frame)
    if comparison.change:
        reach = max(np.log(1.5), 2 * comparison.change.threshold)
        shown = axes.imshow(
            comparison.change.log_ratio, "PuOr_r", vmin=-reach, vmax=reach, extent=frame
        )
        ticks = reach * np.array([-1, -0.5, 0, 0.5, 1])
        bar = figure.colorbar(shown, location="bottom", fraction=0.03, pad=0.02, aspect=40)
        bar.set_ticks(ticks.tolist(), labels=[f"{tick:+.0%}" for tick in np.expm1(ticks)])
        bar.set_label("Brightness of the moving image against the fixed one")
    if comparison.growth and comparison.growth.etdrs:
        _draw_grid(axes, comparison.growth.etdrs)
    axes.set(xlim=frame[:2], ylim=frame[2:])
    axes.set_axis_off()
    return _png(figure)


def draw_bland_altman(
    fixed: Sequence[float], moving: Sequence[float], levels: Sequence[Estimate], unit: str
) -> bytes:
    """Each pair's difference in total length against its mean, with the bias and the two limits."""
    figure, axes = _figure(7, 4.6)
    axes.axhline(0, color="0.75", linewidth=0.8)
    for name, level in zip(("Bias", "Lower limit", "Upper limit"), levels, strict=True):
        if level.value is not None:
            axes.axhline(level.value, color="0.2", linestyle="-" if name == "Bias" else "--")
            where = axes.get_yaxis_transform()
            axes.text(1.01, level.value, f"{name} {level.value:.3g}", transform=where, va="center")
        if level.low is not None and level.high is not None:
            axes.axhspan(level.low, level.high, color="0.5", alpha=0.13, linewidth=0)
    axes.scatter(np.add(fixed, moving) / 2, np.subtract(moving, fixed), color="#0072b2", zorder=3)
    axes.set_xlabel(f"Mean of the two total lengths ({unit})")
    axes.set_ylabel(f"Moving less fixed ({unit})")
    return _png(figure)


def _paint(picture: Array, lesions: Lesions, opacity: float) -> None:
    """Shrink the masks so that the thinnest line still shows."""
    fixed, moving = (
        cv2.resize(mask * np.uint8(255), size_of(picture), interpolation=cv2.INTER_AREA) > 0
        for mask in (lesions.fixed, lesions.moving)
    )
    for region, colour in (
        (fixed > moving, _FIXED),
        (moving > fixed, _MOVING),
        (fixed & moving, _BOTH),
    ):
        picture[region] = (1 - opacity) * picture[region] + opacity * np.array(colour)


def _draw_grid(axes: "Axes", etdrs: Etdrs) -> None:
    def draw(millimetres: Array) -> None:
        points = np.c_[millimetres.real, millimetres.imag] / etdrs.spacing_mm + etdrs.fovea
        axes.plot(*points.T, color="#f0e442", linewidth=0.8)

    for radius in RINGS_MM:
        draw(radius * np.exp(1j * np.linspace(0, 2 * np.pi, 120)))
    for quarter in range(4):
        draw(np.array(RINGS_MM) * np.exp(1j * np.pi * (quarter / 2 + 0.25)))
    nasal = 3.25 / etdrs.spacing_mm[0] * (1 if etdrs.laterality == "R" else -1)
    for letter, offset in ("N", nasal), ("T", -nasal):
        x, y = etdrs.fovea
        axes.text(x + offset, y, letter, color="#f0e442", ha="center", va="center", clip_on=True)


def _figure(width: float, height: float) -> tuple["Figure", "Axes"]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height), dpi=120, layout="constrained")
    return figure, figure.add_subplot()


def _png(figure: "Figure") -> bytes:
    file = BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()
