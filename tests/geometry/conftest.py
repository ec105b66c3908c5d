import numpy as np
import pytest

from fundusreg.geometry import fit_points
from fundusreg.geometry.resample import grid


@pytest.fixture(scope="session")
def known():
    """Make a seeded transform of a model, from a 300×240 fixed image."""

    def make(model, seed=0, scale=1.0):
        rng = np.random.default_rng(seed)
        fixed = grid(np.linspace(0, 299, 12), np.linspace(0, 239, 12)).reshape(-1, 2)
        z = (fixed - (150, 120)) @ (1, 1j) / 150
        z += rng.normal(0, 0.02) * z**2 + rng.normal(0, 0.02) * z * abs(z) ** 2
        z = (z * np.exp(1j * rng.uniform(-np.pi, np.pi)) * 150 + 200 + 200j) * scale
        size = (round(400 * scale),) * 2
        moving = np.c_[z.real, z.imag]
        return fit_points(fixed, moving, model=model, fixed_size=(300, 240), moving_size=size)

    return make
