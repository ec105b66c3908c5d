"""Training data: labelled pairs from tables, and scenes from folders of single images."""

import hashlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from numpy.random import Generator

from fundusreg.errors import InputError
from fundusreg.evaluation.datasets import read_pairs
from fundusreg.io.tables import read_table
from fundusreg.simulation.pairs import LabelledPair
from fundusreg.simulation.scene import Scene
from fundusreg.training.settings import Settings
from fundusreg.training.singles import load_singles
from fundusreg.training.tables import load_pair

T = TypeVar("T")


@dataclass
class Data:
    """What one network learns from."""

    pairs: list[LabelledPair] = field(default_factory=list)
    scenes: list[Scene] = field(default_factory=list)

    def digest(self) -> str:
        """A fingerprint of the images and labels, by which a checkpoint knows its data."""
        digest = hashlib.sha256()
        for scene in self.scenes:
            for layers in scene.levels[-1]:
                digest.update(layers.tobytes())
        for pair in self.pairs:
            for part in vars(pair).values():
                digest.update(part.tobytes() if hasattr(part, "tobytes") else b"")
        return digest.hexdigest()

    def source(
        self,
        prepare: Callable[[LabelledPair], T],
        vary: Callable[[T, Generator], T],
        simulate: Callable[[Scene, Generator], LabelledPair],
    ) -> Callable[[Generator], T]:
        """Draws one of the pairs, varied, or a new pair from one of the scenes, each as often."""
        prepared = [prepare(pair) for pair in self.pairs]

        def draw(rng: Generator) -> T:
            index = int(rng.integers(-len(prepared), len(self.scenes)))
            if index < 0:
                return vary(prepared[index], rng)
            return prepare(simulate(self.scenes[index], rng))

        return draw


def holds_singles(path: Path) -> bool:
    """Whether `path` is a folder of single images, and not a table or a table's folder."""
    tabled = (path / "pairs.csv").exists() or (path / "Ground Truth").exists()
    return (path / "images").is_dir() and not tabled


def load_data(paths: Sequence[Path], settings: Settings, exclude: Collection[str] = ()) -> Data:
    """Read and check everything, but for the stems and ids in `exclude`."""
    data, discs = Data(), settings.network.needs_discs
    for path in paths:
        if holds_singles(path):
            data.scenes += load_singles(path, discs=discs, exclude=exclude).values()
        else:
            data.pairs += [
                load_pair(pair, discs=discs, size=settings.size)
                for pair in read_pairs(path)
                if pair.id not in exclude
            ]
    if not data.pairs and not data.scenes:
        raise InputError("Every image is excluded, so there is nothing to train on.")
    if discs and not data.pairs and all(scene.disc_centre is None for scene in data.scenes):
        raise InputError("Every disc mask is empty, so there is nothing to learn.")
    return data


def excluded_ids(table: Path | None) -> set[str]:
    """The `id` column of a table, if there is a table."""
    return {row.text("id") for row in read_table(table, ["id"]).rows} if table else set()
