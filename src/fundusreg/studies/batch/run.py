"""Run a table's jobs, and write results.csv."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from fundusreg.errors import InputError
from fundusreg.io.atomic import refuse_overwrite
from fundusreg.io.tables import write_csv
from fundusreg.report.study import TABLE
from fundusreg.studies.batch.jobs import CRASHED, Job, Outcome, Settings
from fundusreg.studies.batch.plan import read_plan
from fundusreg.studies.batch.workers import Workers, cluster_workers, local_workers
from fundusreg.studies.options import checked_options
from fundusreg.studies.rows import Cells
from fundusreg.studies.stamps import clear


@dataclass(frozen=True)
class Batch:
    """What a batch did."""

    table: Path
    """results.csv."""
    rows: list[Cells] = field(repr=False)
    """Its rows, as text by column, in the order of the input."""
    kept: int
    """How many of them an earlier run had done."""

    @property
    def counts(self) -> Counter[str]:
        """How many rows have each verdict, after people's decisions."""
        return Counter(row["final_verdict"] for row in self.rows)


def batch(
    table: str | PathLike[str],
    out: str | PathLike[str],
    *,
    method: str = "auto",
    model: str = "auto",
    weights: str | PathLike[str] | None = None,
    transforms_only: bool = False,
    dates: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Batch:
    """Register a table's pairs (id, fixed, moving) or its cohort (subject, eye, date, path).

    Work that `out` holds already is kept. `dates` is "day-first" or "month-first", for a table
    that does not show which. Rows run on `jobs` cores (all by default), or on the Dask cluster at
    the address `scheduler`. `progress` is called with the rows done and the rows in all.
    """
    if jobs is not None and (jobs < 1 or scheduler):
        cause = "does not go with a scheduler, whose workers set it" if scheduler else "is under 1"
        raise InputError(f"The number of jobs {cause}.")
    root, report = Path(out).absolute(), progress or (lambda done, total: None)
    settings = Settings(root, checked_options(method, model, weights), transforms_only)
    plan = read_plan(Path(table), settings, dates)
    refuse_overwrite(root / TABLE, [table])
    if root.is_file():
        raise InputError(f"{out}: is a file, where a folder is needed.")
    rows = {name: dict.fromkeys(plan.columns, "") | cells for name, cells in plan.rows.items()}
    done = kept = 0
    place = cluster_workers(scheduler) if scheduler else local_workers(jobs, len(plan.jobs))
    try:
        with place as workers:
            root.mkdir(parents=True, exist_ok=True)
            if not os.access(root, os.W_OK):
                raise InputError(f"{out}: cannot be written to (permission denied).")
            report(0, len(rows))
            for outcome in _outcomes(plan.jobs, workers):
                if not outcome.kept and done == kept:
                    clear(root, [TABLE])  # It would speak of results that are being replaced.
                for name, cells in outcome.rows.items():
                    rows[name] |= {"id": name, **cells}
                done, kept = done + len(outcome.rows), kept + outcome.kept * len(outcome.rows)
                report(done, len(rows))
        write_csv(root / TABLE, plan.columns, rows.values())
    except OSError as error:
        raise InputError(
            f"{out}: cannot be written to ({error.strerror or error}). "
            "Finished work is kept: mend that, and run the same command again."
        ) from error
    return Batch(Path(out, TABLE), list(rows.values()), kept)


def _outcomes(jobs: Sequence[Job], workers: Workers) -> Iterator[Outcome]:
    """Run the jobs, a few at a time, and yield what each gives."""
    waiting, crashed = deque(jobs), []
    running: dict[Future[Outcome], Job] = {}
    while waiting or running:
        while waiting and len(running) < workers.capacity():
            job = waiting.popleft()
            running[workers.submit(job)] = job
        for future in wait(running, timeout=5, return_when=FIRST_COMPLETED).done:
            job = running.pop(future)
            if isinstance(future.exception(), workers.crash):
                crashed.append(job)
            else:
                yield future.result()

    def survives(call: Callable[[], object]) -> bool:
        return not isinstance(workers.submit(call).exception(), workers.crash)

    # Alone, a job has all the memory, and cannot be blamed for its neighbour's crash.
    for job in crashed:
        again = job.after_crash(survives)
        try:
            yield workers.submit(again).result()
        except workers.crash:
            yield again.failed(CRASHED)
