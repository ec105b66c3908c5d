"""A result as a notebook shows it: the verdict and one picture, with no script."""

from fundusreg.arrays import Array
from fundusreg.io.text import blank_text
from fundusreg.registration.result import Registration
from fundusreg.report import display, scene
from fundusreg.report.page import render

_SIDE = 640


def result_html(result: Registration, images: tuple[Array, Array] | None) -> str:
    """A fragment of HTML. `images` are the fixed and the moving image, at any size."""
    picture = ""
    if images:
        fixed = display.preview(blank_text(images[0]), side=_SIDE)
        moving = display.preview(blank_text(images[1]), result.estimate, _SIDE)
        combine = display.checkerboard if result.estimate else display.side_by_side
        picture = display.data_url(display.jpeg(combine(fixed, moving)))
    return render("notebook.html", result=result, facts=scene.facts(result), picture=picture)
