"""Peng et al. 2021: the losses and the steps of its Table 1, on held-out eyes."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fundusreg.arrays import Array
from fundusreg.evaluation.datasets import Pair
from fundusreg.evaluation.metrics import auc
from fundusreg.evaluation.statistics import as_mean, balanced_folds
from fundusreg.networks import keypoint
from fundusreg.networks.model import Model, load
from fundusreg.simulation.pairs import LabelledPair
from fundusreg.training.experiments.results import BEFORE, Scores, misses, table, write_tables
from fundusreg.training.settings import Network, Settings
from fundusreg.training.sources import Data
from fundusreg.training.tables import load_pair, well_spread
from fundusreg.training.train import train

_SIDE = 512
_SETS = {"training": 381, "validation": 61, "test": 50}
_RIVALS = (
    ("Rigid (LNCC)", "Rigid"),
    ("Rigid (MSE)", "Rigid"),
    ("Rigid", "Rigid + Affine"),
    ("Affine", "Rigid + Affine"),
    ("Rigid + Affine", "Rigid + Overlap + Affine"),
)


def run(rows: list[Pair], rigid: Settings, folder: Path, *, device: str = "cpu") -> str:
    """Train and score every row of the table, write the results into `folder`, and return them."""
    pairs = [load_pair(row, discs=False, size=rigid.size) for row in rows]
    initial = [_measures(pair, np.eye(3))["RMSE"] for pair in pairs]
    parts = balanced_folds([row.eye for row in rows], initial, list(_SETS.values()), rigid.seed)
    data = Data([pair for pair, part in zip(pairs, parts, strict=True) if part == 0])
    held_out = np.flatnonzero(parts > 0).tolist()
    affine = replace(rigid, network=Network.KEYPOINT_AFFINE)
    methods = {
        "Rigid (LNCC)": ("rigid-lncc", replace(rigid, loss="lncc")),
        "Rigid (MSE)": ("rigid-mse", replace(rigid, loss="mse")),
        "Rigid": ("weights", rigid),
        "Affine": ("affine-alone", replace(affine, staged=False, overlap=False)),
        "Rigid + Affine": ("no-overlap", replace(affine, overlap=False)),
        "Rigid + Overlap + Affine": ("weights", affine),
    }
    scores = Scores(rows, [list(_SETS)[part] for part in parts])
    scores.methods[BEFORE] = {index: _measures(pairs[index], np.eye(3)) for index in held_out}
    for name, (home, settings) in methods.items():
        second = settings.network is Network.KEYPOINT_AFFINE and settings.staged
        first = load(Network.KEYPOINT_RIGID, folder / "weights") if second else None
        train(data, settings, folder / home, device=device, rigid=first)
        steps = [(first, False)] if first else []
        steps.append((load(settings.network, folder / home), second and settings.overlap))
        for index in held_out:
            scores.methods[name][index] = _measures(pairs[index], _registered(pairs[index], steps))
    scores.write(folder / "scores.csv")
    scores.plot(
        {"RMSE": "landmark RMSE on the test set (px at 512)"}, folder / "boxplots.png", parts == 2
    )
    tables = [
        table(
            f"The {title} set, {among.sum()} pairs ({len(data.pairs)} were trained on)",
            ["Method", "AUC", "RMSE"],
            (
                [
                    method,
                    f"{auc(scores.of(method, 'mean error', among)):.2f}",
                    as_mean(scores.of(method, "RMSE", among), 2),
                ]
                for method in scores.methods
            ),
        )
        for title, among in (("validation", parts == 1), ("test", parts == 2))
    ]
    return write_tables([*tables, scores.tests(_RIVALS, ["RMSE"], parts == 2)], folder)


def _registered(pair: LabelledPair, steps: list[tuple[Model, bool]]) -> Array:
    matrix = keypoint.estimate(pair.fixed, pair.moving, steps)
    return np.eye(3) if matrix is None else matrix


def _measures(pair: LabelledPair, matrix: Array) -> dict[str, float]:
    """On the landmarks other than the three that training would take, if there are any."""
    errors = misses(matrix, pair.fixed_points, pair.moving_points, _SIDE)
    if len(errors) > 3:
        errors = np.delete(errors, well_spread(pair.fixed_points))
    return {"mean error": errors.mean(), "RMSE": np.sqrt(np.mean(errors**2))}
