"""`fundusreg apply`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from fundusreg.cli.in_force import InverseOption, TransformArgument, transform_in_force


class Origin(StrEnum):
    """Where (0, 0) lies in the top-left pixel."""

    CENTRE = "centre"
    CORNER = "corner"


def apply(
    transform: TransformArgument,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="An image, a mask, a table of points (.csv, .tsv, .txt, .xlsx), "
            "ImageJ ROIs (.roi, .zip) or GeoJSON.",
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")],
    inverse: InverseOption = False,
    labels: Annotated[
        bool | None,
        typer.Option(
            "--labels/--no-labels",
            help="Whether the image is a mask, whose values must not be blended. "
            "By default this is told from its pixels.",
        ),
    ] = None,
    origin: Annotated[
        Origin | None,
        typer.Option(
            help="Where (0, 0) lies in the first pixel, for tables and GeoJSON. "
            "By default the centre, or the corner for QuPath's shapes and ImageJ's centroids."
        ),
    ] = None,
    frame: Annotated[
        int | None, typer.Option(help="Which image of a file that holds several, from 0.")
    ] = None,
) -> None:
    """Carry an image, mask, points or outlines from the moving image to the fixed, or back."""
    from fundusreg.io.carry import carry_file

    corner = None if origin is None else origin == Origin.CORNER
    with transform_in_force(transform, inverse) as (mapping, inputs):
        done = carry_file(
            mapping, file, output, labels=labels, corner=corner, frame=frame, inputs=inputs
        )
        typer.echo(f"Wrote {output}. {done}")
