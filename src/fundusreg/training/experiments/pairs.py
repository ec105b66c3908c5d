"""The pairs of an experiment: a user's table, or one simulated from single images."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator

from fundusreg.arrays import size_of
from fundusreg.errors import InputError
from fundusreg.evaluation.datasets import Pair, read_pairs
from fundusreg.geometry.transform import apply_matrix
from fundusreg.io.atomic import atomic_folder
from fundusreg.io.tables import write_csv
from fundusreg.io.write import write_image
from fundusreg.networks import inputs
from fundusreg.simulation.pairs import LabelledPair, angiogram_pair, visit_pair
from fundusreg.simulation.scene import Scene
from fundusreg.training.singles import load_singles
from fundusreg.training.sources import excluded_ids, holds_singles

_HEIGHT = 256
_COLUMNS = ("id", "fixed", "moving", "points", "category", "eye", "fixed_disc", "moving_disc")


def experiment_pairs(
    paths: Sequence[Path],
    output: Path,
    *,
    discs: bool,
    count: int,
    exclude: Path | None,
    seed: int,
) -> list[Pair]:
    """The pairs of one table, or `count` pairs simulated from single images into `output`."""
    left_out = excluded_ids(exclude)
    if not all(holds_singles(path) for path in paths):
        if len(paths) > 1:
            raise InputError("An experiment takes one table of pairs, or folders of single images.")
        return [pair for pair in read_pairs(paths[0]) if pair.id not in left_out]
    scenes = [
        scene
        for path in paths
        for scene in load_singles(path, discs=discs, exclude=left_out).values()
        if not discs or scene.disc_centre is not None
    ]
    if not scenes:
        raise InputError("No image is left to simulate pairs from.")
    folder = output / "simulated-pairs"
    _simulate(scenes, angiogram_pair if discs else visit_pair, count, seed, folder)
    return read_pairs(folder)


def _simulate(
    scenes: list[Scene],
    simulate: Callable[[Scene, int, Generator], LabelledPair],
    count: int,
    seed: int,
    folder: Path,
) -> None:
    rng = np.random.default_rng(seed)
    eyes = np.resize(rng.permutation(len(scenes)), count)
    with atomic_folder(folder) as staging:
        rows = [
            _written(simulate(scenes[eye], _HEIGHT, rng), f"{number:04}", staging) | {"eye": eye}
            for number, eye in enumerate(eyes, 1)
        ]
        write_csv(staging / "pairs.csv", _COLUMNS, rows)


def _written(pair: LabelledPair, name: str, folder: Path) -> dict[str, str]:
    row = {"id": name, "category": pair.category, "points": f"{name}-points.csv"}
    for column in ("fixed", "moving", "fixed_disc", "moving_disc"):
        if (image := getattr(pair, column)) is not None:
            row[column] = f"{name}-{column}.png"
            shown = image > 0.5 if column.endswith("disc") else image
            write_image(folder / row[column], np.round(255 * shown).astype(np.uint8))
    points = [
        apply_matrix(np.linalg.inv(inputs.to_unit(size_of(image))), unit)
        for image, unit in ((pair.fixed, pair.fixed_points), (pair.moving, pair.moving_points))
    ]
    header = ("x_fixed", "y_fixed", "x_moving", "y_moving")
    write_csv(folder / row["points"], header, np.hstack(points).round(3).tolist())
    return row
