"""Train one network, from data in memory to its ONNX file and loss curve."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from fundusreg.arrays import Array
from fundusreg.networks.model import Model
from fundusreg.simulation.pairs import angiogram_pair, visit_pair
from fundusreg.simulation.scene import Scene
from fundusreg.training import aligning, segmenting
from fundusreg.training.aligning import DiscPair, KeypointPair
from fundusreg.training.export import export
from fundusreg.training.loop import Example, device_named, fit, stacked
from fundusreg.training.matchers import AffineMatcher, RigidMatcher
from fundusreg.training.plots import write_loss_curve
from fundusreg.training.regressors import Regressor
from fundusreg.training.settings import Network, Recipe, Settings
from fundusreg.training.sources import Data
from fundusreg.training.unets import CompactUNet, paper_unet

Draw = Callable[[Generator], Example]


def train(
    data: Data, settings: Settings, folder: Path, *, device: str = "cpu", rigid: Model | None = None
) -> list[float]:
    """Train or resume, write the network's files into `folder`, and return each step's loss.

    `rigid` is the trained first step, from whose results `keypoint-affine` may learn.
    """
    target, name = device_named(device), settings.network
    scale = np.ones(2)
    if name.segments:
        draw = _frames(data, settings)
    elif name is Network.DISC_FINE:
        draw, scale = _disc_pairs(data, settings)
    else:
        draw = _keypoint_pairs(data, settings, rigid)
    loss = segmenting.mask_loss if name.segments else aligning.alignment_loss(settings)
    torch.manual_seed(settings.seed)
    model = build(settings)
    losses = fit(
        model,
        draw,
        loss,
        settings,
        checkpoint=folder / f"{name}.checkpoint",
        data_digest=data.digest(),
        device=target,
    )
    rng = np.random.default_rng(settings.seed)
    examples = stacked([draw(rng) for _ in range(3)], torch.device("cpu"))
    images = examples["image" if name.segments else "pair"]
    export(model, images, settings, scale, folder / f"{name}.onnx")
    write_loss_curve(losses, name, folder)
    return losses


def build(settings: Settings) -> nn.Module:
    """The untrained network."""
    name, width, size = settings.network, settings.width, settings.size
    rigid, luo = name is Network.KEYPOINT_RIGID, name is Network.DISC_FINE
    if settings.recipe is Recipe.PAPER:
        if name.segments:
            return paper_unet(width)
        hidden = (512, 256, 64) if luo else (256,)
        return Regressor(width, hidden, rigid=rigid, coordinates=settings.coordinates)
    if name.segments:
        return CompactUNet(segmenting.channels_of(settings), width)
    return RigidMatcher(size, width) if rigid else AffineMatcher(size, width, 4 if luo else 2)


def _frames(data: Data, settings: Settings) -> Draw:
    """A table's fixed images teach the angiography network, and its moving ones the other."""
    side = "moving" if settings.network is Network.DISC_COLOUR else "fixed"
    real = [
        Scene.of(getattr(pair, side), getattr(pair, f"{side}_disc"), as_is=True)
        for pair in data.pairs
    ]
    return segmenting.frames(data.scenes + real, settings)


def _disc_pairs(data: Data, settings: Settings) -> tuple[Draw, Array]:
    scale = np.ones(2)  # as the simulator's pairs have
    if data.pairs:
        scale = aligning.usual_scale([DiscPair.of(pair, settings) for pair in data.pairs])
    scenes = [scene for scene in data.scenes if scene.disc_centre is not None]
    source = Data(data.pairs, scenes).source(
        lambda pair: (DiscPair.of(pair, settings), scale if pair in data.pairs else np.ones(2)),
        lambda drawn, rng: (drawn[0].varied(rng), drawn[1]),
        lambda scene, rng: angiogram_pair(scene, settings.size, rng),
    )
    return lambda rng: aligning.disc_example(*source(rng), settings, rng), scale


def _keypoint_pairs(data: Data, settings: Settings, rigid: Model | None) -> Draw:
    source = data.source(
        lambda pair: KeypointPair.of(pair, settings.size),
        KeypointPair.varied,
        lambda scene, rng: visit_pair(scene, settings.size, rng),
    )
    return lambda rng: aligning.keypoint_example(source(rng), rigid, settings, rng)
