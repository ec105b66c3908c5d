"""`fundusreg mosaic`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fundusreg.cli.study import Out, exit_for


def mosaic(
    images: Annotated[list[Path], Argument(help="Overlapping fields of one eye, in any order.")],
    out: Out,
    scale: Annotated[float, Option(help="At 1, the middlemost field keeps its size.")] = 1.0,
) -> None:
    """Join overlapping fields into one picture."""
    from fundusreg.studies.mosaic import mosaic

    result = mosaic(images, out, scale=scale)
    print(f"{result.verdict}: {result.reason}")
    for index in result.left_out:
        print(f"Left out: field {index + 1} ({images[index]})")
    if result.left_out:
        print(f'To join one by hand, run: fundusreg review "{out}"  Then run this command again.')
    if result.pictures:
        print(f"Open {out / 'report.html'}")
    raise exit_for({result.verdict})
