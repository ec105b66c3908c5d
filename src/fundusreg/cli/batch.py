"""`fundusreg batch`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fundusreg.cli.study import Method, Model, Out, TransformsOnly, Weights, exit_for

_ERRORS_SHOWN = 5


def batch(
    table: Annotated[
        Path,
        Argument(
            help="CSV or xlsx: pairs (id, fixed, moving) or a cohort (subject, eye, date, path)."
        ),
    ],
    out: Out,
    method: Method = "auto",
    model: Model = "auto",
    weights: Weights = None,
    transforms_only: TransformsOnly = False,
    dates: Annotated[
        str | None, Option(help="day-first or month-first, for dates such as 03/04/2021.")
    ] = None,
    jobs: Annotated[
        int | None, Option("--jobs", "-j", min=1, help="Cores to use. Default: all.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
) -> None:
    """Register many pairs, or a cohort. Run it again to resume."""
    from rich import progress
    from rich.console import Console

    from fundusreg.studies.batch import batch

    console = Console(stderr=True)
    bar = progress.Progress(
        "Registering",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        "left",
        console=console,
        transient=True,
        refresh_per_second=2,
        speed_estimate_period=120,
        disable=not console.is_terminal,
    )
    task = bar.add_task("", total=None)

    def show(done: int, total: int) -> None:
        before = bar.tasks[0].completed
        bar.update(task, completed=done, total=total)
        # A log file gets a line for each twentieth of the rows, in place of the bar.
        if bar.disable and done < total and 20 * done // total > 20 * before // total:
            left = progress.TimeRemainingColumn().render(bar.tasks[0])
            console.print(f"Registering {done}/{total}, {left} left")

    with bar:
        result = batch(
            table,
            out,
            method=method,
            model=model,
            weights=weights,
            transforms_only=transforms_only,
            dates=dates,
            jobs=jobs,
            scheduler=scheduler,
            progress=show,
        )
    counts = result.counts
    tally = ", ".join(f"{counts[v]} {v}" for v in ("accept", "review", "reject", "error"))
    kept = f" {result.kept} were kept from an earlier run." if result.kept else ""
    print(f"{len(result.rows)} rows: {tally}.{kept}")
    for row in [row for row in result.rows if row["verdict"] == "error"][:_ERRORS_SHOWN]:
        print(f"  {row['id']}: {row['reason']}")
    print(f"Every row is in {result.table}")
    if counts["review"] or counts["reject"]:
        print(f'To confirm or correct alignments, run: fundusreg review "{out}"')
    raise exit_for(counts)
