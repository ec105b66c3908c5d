"""`fundusreg experiment`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from fundusreg.cli.train import Coordinates, Device, Exclude, Rate, Seed, Size, Steps, Width
from fundusreg.training.extra import require_training
from fundusreg.training.settings import Network, Recipe, settings_for

experiment = Typer(
    help="Run a paper's experiment: its folds, ablation, tables and plots.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Data = Annotated[
    list[Path], Argument(help="A table of pairs, or folders with images/ to simulate pairs from.")
]
Output = Annotated[Path, Option("--output", "-o", help="Folder for the results and the weights.")]
Pairs = Annotated[int, Option(min=1, help="How many pairs to simulate from single images.")]


@experiment.command()
def disc(
    data: Data,
    output: Output,
    pairs: Pairs = 117,
    folds: Annotated[int, Option(min=2, help="Folds of the cross-validation.")] = 5,
    subgroup: Annotated[
        str | None, Option(help="Also train on the pairs of this category alone (TD-A).")
    ] = None,
    size: Size = None,
    width: Width = None,
    steps: Steps = None,
    rate: Rate = None,
    coordinates: Coordinates = False,
    unet_recipe: Annotated[Recipe, Option(help="The form of the two U-Nets.")] = Recipe.PAPER,
    unet_steps: Annotated[int | None, Option(min=1, help="Batches for each U-Net.")] = None,
    exclude: Exclude = None,
    seed: Seed = 0,
    device: Device = "cpu",
) -> None:
    """Luo et al. 2020. Run it again to resume after an interruption."""
    shared = {"size": size, "width": width, "seed": seed}
    fine = settings_for(
        Network.DISC_FINE, Recipe.PAPER, steps=steps, rate=rate, coordinates=coordinates, **shared
    )
    unet = settings_for(Network.DISC_COLOUR, unet_recipe, steps=unet_steps, **shared)
    require_training("An experiment")
    from fundusreg.training.experiments import luo
    from fundusreg.training.experiments.pairs import experiment_pairs

    rows = experiment_pairs(data, output, discs=True, count=pairs, exclude=exclude, seed=seed)
    print(luo.run(rows, fine, unet, output, folds=folds, subgroup=subgroup, device=device))


@experiment.command()
def keypoint(
    data: Data,
    output: Output,
    pairs: Pairs = 492,
    recipe: Annotated[
        Recipe, Option(help="The paper's networks, or the compact ones.")
    ] = Recipe.PAPER,
    size: Size = None,
    width: Width = None,
    steps: Steps = None,
    rate: Rate = None,
    coordinates: Coordinates = False,
    exclude: Exclude = None,
    seed: Seed = 0,
    device: Device = "cpu",
) -> None:
    """Peng et al. 2021. Run it again to resume after an interruption."""
    rigid = settings_for(
        Network.KEYPOINT_RIGID,
        recipe,
        size=size,
        width=width,
        steps=steps,
        rate=rate,
        coordinates=coordinates,
        seed=seed,
    )
    require_training("An experiment")
    from fundusreg.training.experiments import peng
    from fundusreg.training.experiments.pairs import experiment_pairs

    rows = experiment_pairs(data, output, discs=False, count=pairs, exclude=exclude, seed=seed)
    print(peng.run(rows, rigid, output, device=device))
