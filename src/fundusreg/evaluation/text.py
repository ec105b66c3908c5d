"""An evaluation's figures as text: a Markdown table, which reads as well in a terminal."""

from collections.abc import Iterable, Sequence
from math import isfinite

from fundusreg.evaluation.scoring import Score
from fundusreg.evaluation.summary import by_category, mean_category_auc, summarise

_LISTED = 10


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table with its columns lined up, the first to the left and the others to the right."""
    cells = [[str(cell).replace("|", r"\|") for cell in row] for row in (header, *rows)]
    first, *others = (max(3, *map(len, column)) for column in zip(*cells, strict=True))
    cells.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in others)])
    lines = ([row[0].ljust(first), *map(str.rjust, row[1:], others)] for row in cells)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def pixels(*errors: float) -> str:
    """Errors to two decimals, or `fail` where there was no transform."""
    return " / ".join(f"{error:.2f}" if isfinite(error) else "fail" for error in errors)


def describe(scores: Sequence[Score]) -> str:
    """The figures by category, then those of the whole set and its worst pairs."""
    groups, total = by_category(scores), summarise(scores)
    rows = []
    for name, group in [*(groups.items() if len(groups) > 1 else ()), ("all", scores)]:
        part = summarise(group)
        errors, at_256 = pixels(*part.landmark_error_px), pixels(part.rmse_256[1])
        rows.append(
            [name, part.pairs, f"{part.auc:.3f}", errors, f"{part.within_10_px:.0%}", at_256]
        )
    header = ["Category", "Pairs", "AUC", "Error quartiles, px", "< 10 px", "RMSE 256"]
    lines = [markdown_table(header, rows), ""]
    if len(groups) > 1:
        lines.append(f"Mean AUC of the categories: {mean_category_auc(scores):.3f}")
    lines += [
        f"RMSE at 256: quartiles {pixels(*total.rmse_256)}, {total.within_10_at_256:.0%} under 10",
        "Verdicts: " + ", ".join(f"{count} {name}" for name, count in total.verdicts.items()),
        f"Wrong accepts: {len(total.wrong_accepts)} {' '.join(total.wrong_accepts)}".rstrip(),
    ]
    if total.bounded:
        lines.append(
            f"The error bound holds on {total.bound_holds:.0%} of the {total.bounded} pairs that "
            f"have one, at a median {total.bound_to_error:.1f} times the error"
        )
    lines.append("Seconds a pair: quartiles " + " / ".join(f"{s:.3f}" for s in total.seconds))
    worst = sorted(scores, key=lambda score: -score.landmark_error_px)[:_LISTED]
    listed = (
        [s.id, s.verdict, pixels(s.landmark_error_px), pixels(s.error_px).replace("fail", "none")]
        for s in worst
    )
    lines += ["", markdown_table(["Worst pairs", "Verdict", "Error, px", "Bound, px"], listed)]
    return "\n".join(lines)
