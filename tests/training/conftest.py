import numpy as np
import pytest

from fundusreg.io.write import write_image
from fundusreg.networks.disc import find_disc
from fundusreg.simulation.drawing import draw_retina


@pytest.fixture(scope="session")
def singles(tmp_path_factory):
    """A folder of four drawn eyes with their discs."""
    folder = tmp_path_factory.mktemp("singles")
    for seed in range(4):
        image = draw_retina(seed, 256)
        write_image(folder / f"images/eye{seed}.png", image)
        write_image(folder / f"disc/eye{seed}.png", find_disc(image).mask * np.uint8(255))
    return folder


@pytest.fixture(scope="session")
def table(singles, tmp_path_factory):
    """A `pairs.csv` of eight simulated pairs with discs."""
    from fundusreg.training.experiments.pairs import experiment_pairs

    folder = tmp_path_factory.mktemp("table")
    experiment_pairs([singles], folder, discs=True, count=8, exclude=None, seed=1)
    return folder / "simulated-pairs/pairs.csv"


@pytest.fixture(autouse=True)
def one_thread():
    pytest.importorskip("torch").set_num_threads(1)
