import csv
import os
import shutil

import pytest

from fundusreg.io.write import write_image
from fundusreg.simulation.drawing import draw_pair, draw_retina

# Any process that opens poison.png dies, and the disk is full below a folder named "full".
SABOTAGE = """
import errno, os, sys

def hook(event, args):
    if event == "open" and str(args[0]).endswith("poison.png"):
        os._exit(11)
    if event == "open" and "full" in str(args[0]).split(os.sep) and "w" in (args[1] or ""):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

sys.addaudithook(hook)
"""


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    folder, pair = tmp_path_factory.mktemp("drawn"), draw_pair(0, 320)
    images = {"a": pair.fixed, "b": pair.moving, "c": draw_pair(0, 320, rotation=-4).moving}
    for name, pixels in (images | {"stranger": draw_retina(1, 320), "poison": pair.moving}).items():
        write_image(folder / f"{name}.png", pixels)
    (folder / "damaged.png").write_bytes((folder / "a.png").read_bytes()[:900])
    return folder


@pytest.fixture
def table(drawn, tmp_path):
    """Write lines as a table, beside the drawn images."""
    shutil.copytree(drawn, tmp_path, dirs_exist_ok=True)

    def write(*lines):
        (tmp_path / "table.csv").write_text("\n".join(lines), encoding="utf-8")
        return tmp_path / "table.csv"

    return write


@pytest.fixture
def results(tmp_path):
    """Read out/results.csv as rows by id."""

    def read():
        with (tmp_path / "out" / "results.csv").open(encoding="utf-8", newline="") as file:
            return {row["id"]: row for row in csv.DictReader(file)}

    return read


@pytest.fixture
def sabotage(tmp_path, monkeypatch):
    """Processes that start from now on run SABOTAGE first."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text(SABOTAGE)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
