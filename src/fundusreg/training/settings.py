"""What a training run is asked to do. Importing this needs neither PyTorch nor NumPy."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from fundusreg.errors import InputError


class Network(StrEnum):
    """The five networks. Each is stored as its name plus `.onnx`."""

    DISC_COLOUR = "disc-colour"
    DISC_ANGIOGRAPHY = "disc-angiography"
    DISC_FINE = "disc-fine"
    KEYPOINT_RIGID = "keypoint-rigid"
    KEYPOINT_AFFINE = "keypoint-affine"

    @property
    def segments(self) -> bool:
        """Whether this is one of the two U-Nets."""
        return self in (Network.DISC_COLOUR, Network.DISC_ANGIOGRAPHY)

    @property
    def needs_discs(self) -> bool:
        """Whether this is one of Luo's networks, which learn from disc masks."""
        return self.startswith("disc")


class Recipe(StrEnum):
    """A network's form, with the settings that suit it."""

    PAPER = "paper"
    COMPACT = "compact"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything that decides a run's result. A checkpoint resumes only under equal settings."""

    network: Network
    recipe: Recipe
    size: int
    width: int
    steps: int
    rate: float
    optimiser: str
    loss: str
    batch: int = 16
    seed: int = 0
    passes: int = 1
    """How many times inference applies the network, each time to the last result."""
    coordinates: bool = False
    """Give a ResNet two more channels, holding x and y."""
    staged: bool = True
    """False trains an affine network on unaligned pairs, as both papers' ablations do."""
    overlap: bool = True
    """Mask each image by the other's field before Peng's affine step."""

    def __post_init__(self) -> None:
        if self.size < 64 or self.size % 32:
            raise InputError(f"--size must be a multiple of 32 and at least 64, not {self.size}.")
        for name, least in (("width", 1), ("steps", 1), ("batch", 2), ("passes", 1), ("seed", 0)):
            if (value := getattr(self, name)) < least:
                raise InputError(f"--{name} must be at least {least}, not {value}.")
        if not self.rate > 0:
            raise InputError(f"--rate must be above 0, not {self.rate}.")
        if self.coordinates and (self.network.segments or self.recipe is Recipe.COMPACT):
            raise InputError("--coordinates applies only to the papers' registration networks.")


# size, width, steps, rate, optimiser, loss. The papers give no number of steps.
_RECIPES = {
    Recipe.PAPER: {
        Network.DISC_COLOUR: (256, 64, 5000, 1e-3, "sgd", "mask"),
        Network.DISC_ANGIOGRAPHY: (256, 64, 5000, 1e-3, "sgd", "mask"),
        Network.DISC_FINE: (256, 64, 10000, 1e-3, "adam", "dual"),
        Network.KEYPOINT_RIGID: (512, 64, 20000, 1e-4, "radam", "keypoint"),
        Network.KEYPOINT_AFFINE: (512, 64, 20000, 1e-4, "radam", "keypoint"),
    },
    Recipe.COMPACT: {
        Network.DISC_COLOUR: (128, 8, 7000, 5e-3, "adamw", "mask"),
        Network.DISC_ANGIOGRAPHY: (128, 8, 7000, 5e-3, "adamw", "mask"),
        Network.DISC_FINE: (256, 12, 5000, 4e-3, "adamw", "dual"),
        Network.KEYPOINT_RIGID: (256, 8, 2000, 4e-3, "adamw", "keypoint"),
        Network.KEYPOINT_AFFINE: (256, 8, 800, 4e-3, "adamw", "keypoint"),
    },
}


def settings_for(network: Network, recipe: Recipe = Recipe.PAPER, **changes: Any) -> Settings:
    """A recipe's settings for a network, with each change that is not None."""
    size, width, steps, rate, optimiser, loss = _RECIPES[recipe][network]
    settings = Settings(
        network=network,
        recipe=recipe,
        size=size,
        width=width,
        steps=steps,
        rate=rate,
        optimiser=optimiser,
        loss=loss,
    )
    if recipe is Recipe.COMPACT and network.segments:
        settings = replace(settings, passes=2)
    elif recipe is Recipe.COMPACT:
        settings = replace(settings, batch=8, passes=1 if network is Network.KEYPOINT_RIGID else 3)
    return replace(settings, **{key: value for key, value in changes.items() if value is not None})
