"""Loss curves and box plots."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.ndimage import uniform_filter1d

from fundusreg.arrays import Array
from fundusreg.io.atomic import atomic_file
from fundusreg.io.tables import write_csv


def write_loss_curve(losses: Sequence[float], name: str, folder: Path) -> None:
    """Write each step's loss as `NAME-loss.csv`, and plot it as `NAME-loss.png`."""
    write_csv(folder / f"{name}-loss.csv", ["step", "loss"], enumerate(losses, 1))
    figure = Figure(figsize=(6, 3.5), layout="constrained")
    axes = figure.subplots()
    steps = np.arange(1, len(losses) + 1)
    axes.plot(steps, losses, color="0.8", linewidth=0.5, label="each step")
    axes.plot(steps, uniform_filter1d(losses, len(losses) // 25 + 1), label="running mean")
    axes.set(title=name, xlabel="step", ylabel="training loss", ylim=(0, None))
    axes.legend()
    _save(figure, folder / f"{name}-loss.png")


def write_box_plots(measures: Mapping[str, Mapping[str, Array]], path: Path) -> None:
    """A panel for each measure, with a box for each method."""
    figure = Figure(figsize=(2.5 + 3.2 * len(measures), 3.6), layout="constrained")
    panels = figure.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    for axes, (measure, methods) in zip(panels, measures.items(), strict=True):
        finite = [values[np.isfinite(values)] for values in methods.values()]
        axes.boxplot(finite, orientation="horizontal")
        axes.set_yticks(range(1, len(methods) + 1), list(methods), parse_math=False)
        axes.set(xlabel=measure, xlim=(0, None))
    panels[0].invert_yaxis()
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    with atomic_file(path) as draft:
        figure.savefig(draft, dpi=110)
