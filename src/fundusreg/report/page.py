"""The self-contained page that shows aligned images: for a pair, a series, a mosaic or a lesion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from fundusreg import __version__
from fundusreg.arrays import Array, Size, size_of
from fundusreg.geometry import Transform
from fundusreg.io.text import blank_text
from fundusreg.registration.result import Registration
from fundusreg.report import scene
from fundusreg.report.display import PREVIEW_SIDE, data_url, jpeg, preview

if TYPE_CHECKING:
    from jinja2 import Environment

_MANY_LAYERS, _MANY_LAYERS_SIDE = 6, 1024


@dataclass(frozen=True)
class Layer:
    """One image in the viewer."""

    name: str
    """Shown on the page, so never a file name."""
    pixels: Array
    """Grey or RGB, of any type. It may be a reduced copy."""
    transform: Transform | None = None
    """Carries the image into the page's frame. None if it is there already."""
    mask: Array | None = None
    """A region of this image, such as a lesion, to draw as an outline."""


@dataclass(frozen=True)
class Section:
    """A table, a picture or a paragraph below the viewer. All of it is shown as plain text."""

    title: str
    text: str = ""
    header: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()
    picture: bytes | Array | None = None
    """A PNG or JPEG file's contents, or pixels."""


def render_page(
    title: str,
    layers: Sequence[Layer],
    *,
    size: Size | None = None,
    result: Registration | None = None,
    verdict: str = "",
    reason: str = "",
    facts: Mapping[str, str] | None = None,
    sections: Sequence[Section] = (),
) -> str:
    """The HTML of a page that works offline.

    The first layer is the reference, and `size` is the frame's size where that layer is a reduced
    copy. A pair's `result` supplies the verdict, reason, figures, evidence and change of area.
    """
    first = layers[0]
    size = size or (first.transform.fixed_size if first.transform else size_of(first.pixels))
    overlays = scene.overlays(result) if result else {"aligned": True}
    side = PREVIEW_SIDE if len(layers) <= _MANY_LAYERS else _MANY_LAYERS_SIDE
    shown = []
    for layer in layers:
        frame = size if overlays["aligned"] or layer is first else size_of(layer.pixels)
        picture = preview(blank_text(layer.pixels), layer.transform, side)
        lines = [] if layer.mask is None else scene.outlines(layer.mask, layer.transform, frame)
        shown.append(scene.layer(layer.name, picture, frame) | {"outlines": lines})
    return render(
        "report.html",
        title=title,
        verdict=verdict or (result.verdict if result else ""),
        reason=reason or (result.reason if result else ""),
        facts={**(scene.facts(result) if result else {}), **(facts or {})},
        scene={"layers": shown, **overlays},
        sections=[(section, _picture_url(section.picture)) for section in sections],
    )


def render_pair(pair_id: str, result: Registration, layers: Sequence[Mapping[str, Any]]) -> str:
    """The report of one pair, from its two finished `scene.layer`s."""
    return render("report.html", title=pair_id, sections=(), **scene.view(result, layers))


def _picture_url(picture: bytes | Array | None) -> str:
    if picture is None:
        return ""
    return data_url(picture if isinstance(picture, bytes) else jpeg(preview(picture)))


def render(template: str, **values: object) -> str:
    """Fill in one of the templates in `assets`, with all text escaped."""
    return _templates().get_template(template).render(values)


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined
    from markupsafe import Markup

    environment = Environment(
        loader=PackageLoader("fundusreg.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    assets = files("fundusreg.report") / "assets"
    environment.globals["asset"] = lambda name: Markup((assets / name).read_text("utf-8"))
    environment.globals["version"] = __version__
    return environment
