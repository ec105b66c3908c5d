"""The TRANSFORM argument that `apply` and `export` share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from fundusreg.geometry import Transform

TransformArgument = Annotated[
    Path,
    typer.Argument(metavar="TRANSFORM", help="A result folder, or a transform.json."),
]
InverseOption = Annotated[
    bool, typer.Option("--inverse", help="Go the other way: from the fixed image to the moving.")
]


@contextmanager
def transform_in_force(path: Path, inverse: bool) -> Iterator[tuple["Transform", list[Path]]]:
    """Give the transform at `path`, as a reviewer left it, and the files not to write over.

    A rejected result ends the command with status 1; an unconfirmed one with 3, after the block.
    """
    from fundusreg.io.transforms import load_transform
    from fundusreg.registration.result import Verdict
    from fundusreg.report.decisions import DECISIONS, result_in_force
    from fundusreg.report.folder import OUTPUTS, RESULT, TRANSFORM

    folder = path.parent if path.name == TRANSFORM and path.with_name(RESULT).exists() else path
    if not folder.is_dir():
        transform = load_transform(path)
        yield transform.inverse() if inverse else transform, [path]
        return
    result = result_in_force(folder)
    if result.verdict == Verdict.REJECT:
        typer.echo(f"fundusreg: {folder}: this pair was rejected. {result.reason}", err=True)
        raise typer.Exit(1)
    kept = [folder / name for name in (*OUTPUTS, DECISIONS)]
    yield result.transform.inverse() if inverse else result.transform, kept
    if result.verdict == Verdict.REVIEW:
        typer.echo(f"This alignment is not confirmed. Run: fundusreg review {folder}", err=True)
        raise typer.Exit(3)
