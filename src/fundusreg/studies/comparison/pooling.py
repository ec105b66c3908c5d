"""Which pairs go into which of a study's figures, and the figures in words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from fundusreg.studies.comparison import statistics
from fundusreg.studies.comparison.files import shown
from fundusreg.studies.comparison.result import Comparison
from fundusreg.studies.comparison.statistics import Estimate

_LEFT_OUT = {"review": "awaiting review", "reject": "rejected", "error": "could not be run"}


@dataclass(frozen=True)
class Answer:
    """A study's pooled figures. The moving image is judged against the fixed one."""

    estimates: list[Estimate]
    notes: list[str]
    unit: str
    lengths: list[tuple[float, float]]
    """The (fixed, moving) total lengths of the pairs in the Bland-Altman plot."""

    def __str__(self) -> str:
        lines = [*self.notes, ""]
        for row in self.estimates:
            interval = "" if row.low is None else f"95% CI {shown(row.low)} to {shown(row.high)}, "
            lines.append(f"{row.measure:<30}{shown(row.value):>9}  ({interval}n = {row.n})")
        return "\n".join(lines).rstrip()


def pool(measured: Sequence[tuple[str, Comparison]], verdicts: Sequence[str]) -> Answer:
    """Pool (subject, comparison) pairs. `verdicts` are those of all rows, measured or not."""
    counts = Counter(verdicts)
    left_out = ", ".join(
        f"{counts[key]} {words}" for key, words in _LEFT_OUT.items() if counts[key]
    )
    notes = [f"Measured {len(measured)} of {len(verdicts)} pairs."]
    if left_out:
        notes.append(f"Left out of every figure: {left_out}.")
    unit = "mm" if any(c.scale.unit == "mm" for _, c in measured) else "px"
    scaled = [(subject, c) for subject, c in measured if c.scale.unit == unit]
    if len(scaled) < len(measured):
        notes.append(
            f"Left out of lengths and areas, for want of a scale: {len(measured) - len(scaled)}."
        )
    if nominal := sum(c.scale.nominal for _, c in scaled):
        notes.append(f"Pairs in nominal millimetres, not corrected for axial length: {nominal}.")

    estimates, lengths = [], []
    if every := [(c.agreement, subject) for subject, c in measured if c.agreement]:
        estimates += statistics.detection([a for a, _ in every], [s for _, s in every])
        marked = [(c.agreement, s) for s, c in scaled if c.agreement and c.agreement.lesions]
        estimates += statistics.lengths([a for a, _ in marked], [s for _, s in marked], unit)
        lengths = [(a.fixed.length, a.moving.length) for a, _ in marked]
    grown = [(subject, c.figures) for subject, c in scaled if c.growth]
    for name in dict.fromkeys(name for _, figures in grown for name in figures if "growth" in name):
        known = [(value, s) for s, figures in grown if (value := figures.get(name)) is not None]
        estimates.append(
            statistics.mean(f"mean_{name}", [v for v, _ in known], [s for _, s in known])
        )
    return Answer(estimates, notes, unit, lengths)
