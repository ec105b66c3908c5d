"""`fundusreg export`."""

from pathlib import Path
from typing import Annotated

import typer

from fundusreg.cli.in_force import InverseOption, TransformArgument, transform_in_force


def export(
    transform: TransformArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The file to write; its extension is the format.")
    ],
    inverse: InverseOption = False,
) -> None:
    """Write a transform for ITK, OpenCV or BigWarp.

    \b
    .nii.gz .nii .mha          ITK displacement field, fixed to moving
    .tfm                       ITK affine transform, fixed to moving (linear models)
    .yml .yaml .xml .txt .npy  OpenCV 2x3 matrix, moving to fixed (linear models)
    .csv                       BigWarp landmarks
    """
    from fundusreg.io.exports import export_transform

    with transform_in_force(transform, inverse) as (mapping, inputs):
        typer.echo(f"Wrote {output}. {export_transform(mapping, output, inputs=inputs)}")
