"""The files that an evaluation writes: a table of pairs, a summary and the success curves."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, astuple, fields
from pathlib import Path

import numpy as np

from fundusreg.errors import InputError
from fundusreg.evaluation import metrics
from fundusreg.evaluation.scoring import Score
from fundusreg.evaluation.summary import by_category, mean_category_auc, summarise
from fundusreg.io.atomic import atomic_folder, refuse_overwrite
from fundusreg.io.records import record_text
from fundusreg.io.tables import write_csv

FILES = ("scores.csv", "summary.json", "success.png")
_VERSION = 1


def check_folder(folder: Path, inputs: Sequence[object]) -> None:
    """Refuse a folder that `write_evaluation` would refuse, before the time is spent."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file, where a folder is needed.")
    for name in FILES:
        refuse_overwrite(folder / name, inputs)


def write_evaluation(
    folder: Path, scores: Sequence[Score], settings: Mapping[str, object], inputs: Iterable[object]
) -> None:
    """Write `FILES` into `folder`, with the `settings` that were used in the summary."""
    groups = by_category(scores)
    record = {
        "settings": settings,
        "all": asdict(summarise(scores)),
        "categories": {name: asdict(summarise(group)) for name, group in groups.items()},
        "mean_category_auc": mean_category_auc(scores),
    }
    strict = json.loads(json.dumps(record), parse_constant=lambda _: None)  # JSON has no infinity.
    with atomic_folder(folder, inputs=inputs) as staging:
        table, summary, plot = (staging / name for name in FILES)
        write_scores(table, scores)
        summary.write_text(record_text("evaluation", _VERSION, strict), encoding="utf-8")
        curves = [("all", scores), *(groups.items() if len(groups) > 1 else ())]
        plot_success(plot, {"": curves})


def write_scores(path: Path, scores: Sequence[Score]) -> None:
    """One row for each pair."""
    rows = ([round(v, 4) if isinstance(v, float) else v for v in astuple(s)] for s in scores)
    write_csv(path, [field.name for field in fields(Score)], rows)


def plot_success(path: Path, panels: Mapping[str, Iterable[tuple[str, Sequence[Score]]]]) -> None:
    """One titled panel for each set of named curves. The first curve of each is drawn boldest."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(1.2 + 4.6 * len(panels), 4.2), layout="constrained")
    thresholds = np.linspace(0, metrics.THRESHOLDS[-1], 501)
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, curves) in zip(row, panels.items(), strict=True):
        labels: list[str] = []
        for name, scores in curves:
            errors = [score.landmark_error_px for score in scores]
            share = 100 * metrics.success_curve(errors, thresholds)
            axes.plot(thresholds, share, linewidth=1.3 if labels else 2.6)
            labels.append(f"{name} ({len(errors)}): AUC {metrics.auc(errors):.3f}")
        for text in axes.legend(axes.lines, labels, loc="lower right").get_texts():
            text.set_parse_math(False)
        axes.set_title(title, parse_math=False)
        axes.set(xlabel="Mean landmark error (px)", xlim=(0, thresholds[-1]), ylim=(0, 101))
        axes.grid(alpha=0.3)
    row[0].set_ylabel("Pairs under that error (%)")
    figure.savefig(path, dpi=130)
