"""Luo et al. 2020: cross-validation, the ablation, and the subgroups (its Tables 1 to 4)."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from fundusreg.arrays import Array, size_of
from fundusreg.errors import InputError
from fundusreg.evaluation.datasets import Pair
from fundusreg.evaluation.statistics import as_mean, as_quartiles, balanced_folds, mask_scores
from fundusreg.networks import disc, inputs
from fundusreg.networks.model import Model, load
from fundusreg.networks.segmenter import sight
from fundusreg.simulation.pairs import LabelledPair
from fundusreg.training.experiments.results import BEFORE, Scores, misses, table, write_tables
from fundusreg.training.settings import Network, Settings
from fundusreg.training.sources import Data
from fundusreg.training.tables import load_pair
from fundusreg.training.train import train

_SIDE = 256
_UNETS = {"fixed": Network.DISC_ANGIOGRAPHY, "moving": Network.DISC_COLOUR}
_DIGITS = {"RMSE": 2, "DSC": 3, "TRE": 2}
_SUBGROUP = "TD-A"
_COARSE = "Coarse alone"
_RIVALS = ((BEFORE, "Baseline"), ("Baseline", "TS"), ("TS", "TD"), (_COARSE, "TD"))


def run(
    rows: list[Pair],
    fine: Settings,
    unet: Settings,
    folder: Path,
    *,
    folds: int = 5,
    subgroup: str | None = None,
    device: str = "cpu",
) -> str:
    """Train and score every fold, write the results into `folder`, and return the tables."""
    pairs = [load_pair(row, discs=True, size=max(fine.size, unet.size)) for row in rows]
    initial = [_measures(pair, np.eye(3))["RMSE"] for pair in pairs]
    fold_of = balanced_folds([row.eye for row in rows], initial, [1] * folds, fine.seed)
    categories = np.array([pair.category for pair in pairs])
    methods = {
        "Baseline": replace(fine, staged=False, loss="rmse"),
        "TS": replace(fine, loss="rmse"),
        "TD": fine,
    }
    if subgroup is not None:
        if len(set(fold_of[categories == subgroup])) < 2:
            raise InputError(f"Too few pairs have the category {subgroup!r} to train on it alone.")
        methods[_SUBGROUP] = fine
    scores, outlines = (Scores(rows, (fold_of + 1).tolist()) for _ in range(2))
    for fold in range(folds):
        home, held_out = folder / f"fold-{fold + 1}", np.flatnonzero(fold_of == fold).tolist()
        others = [pair for pair, its in zip(pairs, fold_of, strict=True) if its != fold]
        masks = {}
        for side, network in _UNETS.items():
            train(Data(others), replace(unet, network=network), home, device=device)
            for index in held_out:
                masks[side, index] = _segmented(getattr(pairs[index], side), load(network, home))
                truth = getattr(pairs[index], f"{side}_disc") > 0.5
                outlines.methods[network][index] = mask_scores(masks[side, index], truth)
        for index in held_out:
            scores.methods[BEFORE][index] = _measures(pairs[index], np.eye(3))
        for name, settings in methods.items():
            chosen = [pair for pair in others if name != _SUBGROUP or pair.category == subgroup]
            train(Data(chosen), settings, home / name, device=device)
            model = load(Network.DISC_FINE, home / name)
            for index in held_out:
                discs = masks["fixed", index], masks["moving", index]
                start, matrix = _registered(pairs[index], discs, model, staged=settings.staged)
                if name == "TS":
                    scores.methods[_COARSE][index] = _measures(pairs[index], start)
                scores.methods[name][index] = _measures(pairs[index], matrix)
    scores.write(folder / "scores.csv")
    outlines.write(folder / "disc-scores.csv")
    labels = {"RMSE": "landmark RMSE (px at 256)", "DSC": "disc Dice", "TRE": "centroid error (px)"}
    scores.plot(labels, folder / "boxplots.png")
    return write_tables(_tables(scores, outlines, categories), folder)


def _segmented(image: Array, model: Model) -> Array:
    sighting = sight(image, model)
    return sighting.mask(size_of(image)) if sighting else np.zeros(image.shape[:2], bool)


def _registered(
    pair: LabelledPair, discs: tuple[Array, Array], model: Model, *, staged: bool
) -> tuple[Array, Array]:
    """The matrices before and after the fine stage."""
    fixed = disc.Side.of(pair.fixed, discs[0], model.size)
    moving = disc.Side.of(pair.moving, discs[1], model.size)
    stretch = disc.shape_scale(size_of(pair.fixed), size_of(pair.moving))
    start = disc.coarse(fixed.disc, moving.disc, stretch * model.scale) if staged else np.eye(3)
    return start, disc.fine(model, fixed, moving, start)


def _measures(pair: LabelledPair, matrix: Array) -> dict[str, float]:
    """Section 2.3, on the true discs."""
    assert pair.fixed_disc is not None and pair.moving_disc is not None
    size = (_SIDE, _SIDE)
    fixed, moving = inputs.resized(pair.fixed_disc, size), inputs.resized(pair.moving_disc, size)
    centres = (np.array([inputs.centroid(mask)]) for mask in (pair.fixed_disc, pair.moving_disc))
    landmarks = misses(matrix, pair.fixed_points, pair.moving_points, _SIDE)
    return {
        "RMSE": np.sqrt(np.mean(landmarks**2)),
        "DSC": mask_scores(inputs.sampled(moving, matrix, size) > 0.5, fixed > 0.5)["Dice"],
        "TRE": misses(matrix, next(centres), next(centres), _SIDE)[0],
    }


def _tables(scores: Scores, outlines: Scores, categories: Array) -> list[str]:
    def cells(
        method: str, summary: Callable[[Array, int], str], among: Array | None = None
    ) -> list[str]:
        return [summary(scores.of(method, name, among), digits) for name, digits in _DIGITS.items()]

    ablation = [method for method in scores.methods if method != _SUBGROUP]
    columns = list(outlines.methods[Network.DISC_COLOUR][0])
    groups = {"all": np.ones(len(categories), bool)} | {
        re.sub(r"[\W_]+", " ", name): categories == name for name in sorted(set(categories) - {""})
    }
    summaries = {"quartiles": as_quartiles, "mean ± SD": as_mean}
    return [
        table(
            "Disc segmentation, mean ± SD",
            ["Network", *columns],
            (
                [network, *(as_mean(outlines.of(network, name), 3) for name in columns)]
                for network in outlines.methods
            ),
        ),
        *(
            table(
                f"Ablation, {title}",
                ["Method", *_DIGITS],
                ([method, *cells(method, summary)] for method in ablation),
            )
            for title, summary in summaries.items()
        ),
        scores.tests(_RIVALS, list(_DIGITS)),
        *(
            table(
                f"Subgroups, {title}",
                ["Method", "Scored on", *_DIGITS],
                (
                    [method, f"{name} ({among.sum()})", *cells(method, summary, among)]
                    for method in scores.methods
                    if method.startswith("TD")
                    for name, among in groups.items()
                ),
            )
            for title, summary in summaries.items()
        ),
    ]
