"""What a person decided about a result, and the result that is then in force."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from enum import StrEnum
from os import PathLike
from pathlib import Path

from fundusreg.errors import InputError
from fundusreg.io.atomic import atomic_file
from fundusreg.io.records import reading_record, record_text
from fundusreg.registration.result import Registration, Verdict
from fundusreg.report.folder import (
    OUTPUTS,
    RESULT,
    TRANSFORM,
    fingerprint,
    load_result,
    read_summary,
)

DECISIONS, CORRECTED = "decisions.json", "corrected"
DECISION_COLUMNS = ("decision", "decided_at", "note", "final_verdict", "final_transform")
_VERSION = 1


class Choice(StrEnum):
    """What a person can say about a result."""

    ACCEPTED = "accepted"
    REJECTED = "rejected"
    CORRECTED = "corrected"
    """The result in the `corrected` folder, made from clicked landmarks, is accepted."""
    UNDECIDED = "undecided"
    """An earlier decision is taken back."""


@dataclass(frozen=True)
class Decision:
    """One entry of a folder's decisions.json."""

    choice: Choice
    time: str
    """ISO 8601, in UTC."""
    result: str
    """The fingerprint of the automatic result that it was made on."""
    images: str
    """The digest of the images that the landmarks were clicked on."""
    note: str = ""
    landmarks: list[list[float]] = field(default_factory=list)
    """Rows of x_fixed, y_fixed, x_moving, y_moving."""
    correction: str | None = None
    """The fingerprint of the corrected result."""


def read_decisions(folder: str | PathLike[str]) -> list[Decision]:
    """All decisions on a folder's result, oldest first."""
    path = Path(folder, DECISIONS)
    if not path.exists():
        return []
    with reading_record(path, "decisions", _VERSION) as record:
        return [Decision(**row | {"choice": Choice(row["choice"])}) for row in record["decisions"]]


def standing(folder: str | PathLike[str]) -> tuple[Decision | None, bool]:
    """The latest decision, if there is one, and whether its result has changed since."""
    folder, history = Path(folder), read_decisions(folder)
    if not history or history[-1].choice == Choice.UNDECIDED:
        return None, False
    last = history[-1]
    stale = last.result != _fingerprint(folder)
    if last.choice == Choice.CORRECTED:
        stale = stale or last.correction != _fingerprint(folder / CORRECTED)
    return last, stale


def _fingerprint(folder: Path) -> str | None:
    return fingerprint(folder) if (folder / RESULT).exists() else None


def decide(
    folder: str | PathLike[str],
    choice: Choice,
    *,
    note: str = "",
    landmarks: Sequence[Sequence[float]] = (),
) -> Decision:
    """Add a decision on a folder's present result. It is on the disk when this returns.

    For a correction, write the corrected result into the folder's `corrected` folder first.
    """
    folder, summary = Path(folder), read_summary(folder)
    if choice == Choice.ACCEPTED and summary.verdict == Verdict.REJECT:
        raise InputError("This pair has no transform to accept. Correct it with landmarks.")
    decision = Decision(
        choice=Choice(choice),
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        result=fingerprint(folder),
        images=summary.images,
        note=note,
        landmarks=[[float(value) for value in row] for row in landmarks],
        correction=fingerprint(folder / CORRECTED) if choice == Choice.CORRECTED else None,
    )
    history = [asdict(entry) for entry in (*read_decisions(folder), decision)]
    with atomic_file(folder / DECISIONS) as path, path.open("w", encoding="utf-8") as file:
        file.write(record_text("decisions", _VERSION, {"decisions": history}))
        file.flush()
        os.fsync(file.fileno())
    if choice != Choice.CORRECTED and (folder / CORRECTED).is_dir():
        # A withdrawn correction must not be picked up. Its landmarks stay in the history.
        for name in OUTPUTS:
            (folder / CORRECTED / name).unlink(missing_ok=True)
        if not any((folder / CORRECTED).iterdir()):
            (folder / CORRECTED).rmdir()
    return decision


def result_in_force(folder: str | PathLike[str]) -> Registration:
    """A folder's result as a person left it: confirmed, corrected or rejected.

    With no decision, or a stale one, it is the automatic result. A `corrected` folder is
    accepted for as long as the decision that made it stands, and needs review after that.
    """
    here = Path(folder).resolve()
    if here.name == CORRECTED and (here.parent / DECISIONS).exists():
        decision, stale = standing(here.parent)
        if decision and decision.correction and not stale:
            return result_in_force(here.parent)
        reason = "The pair has changed since this correction was made. Review it again."
        return replace(load_result(here), verdict=Verdict.REVIEW, reason=reason)
    decision, stale = standing(folder)
    if decision is None or stale:
        return load_result(folder)
    reason = f"{decision.choice.capitalize()} on review, {decision.time[:10]}."
    if decision.choice == Choice.REJECTED:
        return Registration(Verdict.REJECT, reason, method=read_summary(folder).method)
    result = load_result(Path(folder, CORRECTED) if decision.correction else folder)
    return replace(result, verdict=Verdict.ACCEPT, reason=reason)


def decision_cells(folder: str | PathLike[str], root: str | PathLike[str]) -> dict[str, str]:
    """A result's `DECISION_COLUMNS` in the results.csv of the study in `root`."""
    folder, (decision, stale) = Path(folder), standing(folder)
    verdict = read_summary(folder).verdict if (folder / RESULT).exists() else "error"
    cells = dict.fromkeys(DECISION_COLUMNS, "")
    if decision:
        choice = f"stale: {decision.choice}" if stale else str(decision.choice)
        cells |= {"decision": choice, "decided_at": decision.time, "note": decision.note}
        if not stale:
            verdict = Verdict.REJECT if decision.choice == Choice.REJECTED else Verdict.ACCEPT
            folder = folder / CORRECTED if decision.correction else folder
    if verdict == Verdict.ACCEPT:
        cells["final_transform"] = (folder / TRANSFORM).relative_to(root).as_posix()
    return cells | {"final_verdict": str(verdict)}


def clicked_landmarks(folder: Path) -> list[list[float]]:
    """The latest landmarks that were clicked on a folder's present images."""
    images = read_summary(folder).images
    clicked = [d.landmarks for d in read_decisions(folder) if d.landmarks and d.images == images]
    return clicked[-1] if clicked else []
