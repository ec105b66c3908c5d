"""`fundusreg evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from fundusreg.cli.study import Method, Model, Weights
from fundusreg.errors import InputError


def evaluate(
    pairs: Annotated[
        Path, typer.Argument(help="A pairs.csv, a folder that holds one, or the FIRE release.")
    ],
    out: Annotated[
        Path, typer.Option("--out", "-o", help="The folder for the tables and the plot.")
    ] = Path("evaluation"),
    method: Method = "auto",
    model: Model = "auto",
    weights: Weights = None,
    swap: Annotated[
        bool, typer.Option("--swap", help="Exchange the fixed and the moving image.")
    ] = False,
    ignore_lesions: Annotated[
        bool, typer.Option("--ignore-lesions", help="Keep the table's lesion masks out of the fit.")
    ] = False,
    size: Annotated[
        int | None,
        typer.Option(min=1, help="Give errors as if the fixed image were this many pixels square."),
    ] = None,
) -> None:
    """Score a method against landmarks."""
    from rich.console import Console
    from rich.progress import track

    from fundusreg.evaluation.datasets import read_pairs
    from fundusreg.evaluation.outputs import check_folder, write_evaluation
    from fundusreg.evaluation.scoring import score_pairs
    from fundusreg.evaluation.text import describe
    from fundusreg.registration.pipeline import check_options

    check_options(method=method, model=model, weights=weights)
    listed = [pair.swapped() if swap else pair for pair in read_pairs(pairs)]
    if ignore_lesions and not any(pair.fixed_lesion or pair.moving_lesion for pair in listed):
        raise InputError(f"{pairs}: names no mask in a fixed_lesion or moving_lesion column.")
    check_folder(out, [pairs])
    options = {"method": method, "model": model, "ignore_lesions": ignore_lesions}
    scoring = score_pairs(listed, side=size, weights=weights, **options)
    scores = list(track(scoring, "Registering", len(listed), console=Console(stderr=True)))
    failed = [score for score in scores if score.verdict == "error"]
    if len(failed) == len(scores):
        raise InputError(failed[0].reason)
    settings = options | {"own_weights": weights is not None, "swap": swap, "size": size}
    write_evaluation(out, scores, settings, [pairs])
    if size:
        print(f"Errors are scaled to {size} × {size} px.\n")
    print(f"{describe(scores)}\n\nEvery pair, the summary and the success curve are in {out}")
    if failed:
        raise InputError(
            f"{len(failed)} of the pairs could not be run, and count as failures. "
            f"The first: {failed[0].reason}"
        )
