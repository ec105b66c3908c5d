"""Examples and the loss for the two U-Nets."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from fundusreg.networks import inputs
from fundusreg.simulation.scene import Scene
from fundusreg.simulation.views import disc_frame
from fundusreg.training.loop import Batch, Example
from fundusreg.training.losses import dice_loss
from fundusreg.training.settings import Network, Recipe, Settings


def channels_of(settings: Settings) -> int:
    """Only the compact colour network sees colour, which tells a disc from atrophy."""
    colour = settings.network is Network.DISC_COLOUR and settings.recipe is Recipe.COMPACT
    return 3 if colour else 1


def frames(scenes: list[Scene], settings: Settings) -> Callable[[Generator], Example]:
    """A source of random frames. In colour, eyes with atrophy come up to four times as often."""
    modality = settings.network.removeprefix("disc-")
    shares = np.array([1 + (modality == "colour") * min(1.5 * one.atrophy, 3) for one in scenes])
    shares /= shares.sum()
    close_ups = settings.recipe is Recipe.COMPACT  # the paper's U-Net takes no second look

    def draw(rng: Generator) -> Example:
        scene = scenes[rng.choice(len(scenes), p=shares)]
        image, disc = disc_frame(scene, modality, settings.size, rng, close_ups=close_ups)
        return {"image": inputs.planes(image, channels_of(settings)), "disc": disc[None]}

    return draw


def mask_loss(model: nn.Module, batch: Batch) -> Tensor:
    """Dice plus cross-entropy. The second makes a frame without a disc count."""
    logits, disc = model(batch["image"]), batch["disc"]
    entropy = functional.binary_cross_entropy_with_logits(logits, disc)
    return dice_loss(logits.sigmoid(), disc, smooth=0.002) + 5 * entropy
