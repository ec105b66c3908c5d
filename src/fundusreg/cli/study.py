"""What the commands that take many images share: options, and the exit status."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

Out = Annotated[Path, Option("--out", "-o", help="The folder to write.")]
Method = Annotated[str, Option(help="As for register.")]
Model = Annotated[str, Option(help="As for register.")]
Weights = Annotated[Path | None, Option(help="As for register.")]
TransformsOnly = Annotated[
    bool, Option("--transforms-only", help="Write no pictures or reports, which is quicker.")
]


def exit_for(verdicts: Collection[str]) -> typer.Exit:
    """Status 1 if anything was rejected or failed, else 3 if anything needs review, else 0."""
    if "reject" in verdicts or "error" in verdicts:
        return typer.Exit(1)
    return typer.Exit(3 if "review" in verdicts else 0)
