"""Register a drawn pair, whose true mapping is known."""

from math import inf
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fundusreg.errors import InputError
from fundusreg.evaluation.metrics import mean_error
from fundusreg.io.atomic import atomic_folder
from fundusreg.io.read import read
from fundusreg.io.write import write_image
from fundusreg.registration.pipeline import register
from fundusreg.registration.result import Registration
from fundusreg.report.folder import RESULT, read_summary, write_result
from fundusreg.simulation.drawing import draw_pair

_SIZE = 1024
_ID = "demo"


class Errors(NamedTuple):
    """The true mean error over the overlap, in pixels."""

    before: float
    after: float


def run_demo(folder: Path) -> tuple[Registration, Errors]:
    """Write fixed.png and moving.png into `folder`, and their result as `register` does."""
    fixed, moving = folder / "fixed.png", folder / "moving.png"
    pair = draw_pair(0, _SIZE, shift=0.16, rotation=7, zoom=1.08)
    for path, pixels in (fixed, pair.fixed), (moving, pair.moving):
        if path.exists() and not np.array_equal(read(path).pixels, pixels):
            raise InputError(f"{path}: is not the demo's image. Choose another folder with -o.")
    if (folder / RESULT).exists() and read_summary(folder).id != _ID:
        raise InputError(f"{folder}: holds another pair's result. Choose another folder with -o.")
    result = register(pair.fixed, pair.moving)
    with atomic_folder(folder) as staging:
        write_image(staging / fixed.name, pair.fixed)
        write_image(staging / moving.name, pair.moving)
    write_result(folder, result, fixed, moving, pair_id=_ID)
    size, truth, points = (_SIZE, _SIZE), pair.fixed_points, pair.moving_points
    landed = result.estimate.to_fixed(points) if result.estimate else np.full_like(truth, inf)
    return result, Errors(mean_error(points, truth, size), mean_error(landed, truth, size))
