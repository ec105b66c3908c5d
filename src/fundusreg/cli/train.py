"""`fundusreg train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fundusreg.errors import InputError
from fundusreg.training.extra import require_training
from fundusreg.training.settings import Network, Recipe, settings_for

Size = Annotated[int | None, Option(help="Side of the network's input, in pixels.")]
Width = Annotated[int | None, Option(help="Channels of the first layer; the papers have 64.")]
Steps = Annotated[int | None, Option(help="Batches to train on.")]
Rate = Annotated[float | None, Option(help="Initial learning rate.")]
Seed = Annotated[int, Option(help="Seed of the initial weights and of every random draw.")]
Device = Annotated[str, Option(help="A PyTorch device, such as cpu, cuda or cuda:1.")]
Coordinates = Annotated[
    bool, Option("--coordinates", help="Give the papers' ResNets x and y as two more channels.")
]
Exclude = Annotated[
    Path | None, Option(help="A table whose 'id' column names the images or pairs to leave out.")
]


def train(
    network: Annotated[Network, Argument(help="The network to train.")],
    data: Annotated[
        list[Path],
        Argument(help="Tables of pairs, or folders with images/ (and disc/) to simulate from."),
    ],
    output: Annotated[Path, Option("--output", "-o", help="Folder of weights, for --weights.")],
    recipe: Annotated[
        Recipe, Option(help="The paper's network, or the shipped one, which suits a CPU.")
    ] = Recipe.PAPER,
    size: Size = None,
    width: Width = None,
    steps: Steps = None,
    batch: Annotated[int | None, Option(help="Examples in a step.")] = None,
    rate: Rate = None,
    passes: Annotated[int | None, Option(help="Times that the network is applied in use.")] = None,
    coordinates: Coordinates = False,
    rigid: Annotated[
        Path | None, Option(help="Weights whose rigid network keypoint-affine is to follow.")
    ] = None,
    exclude: Exclude = None,
    seed: Seed = 0,
    device: Device = "cpu",
) -> None:
    """Train one network and write it as ONNX. Run it again to resume after an interruption."""
    settings = settings_for(
        network,
        recipe,
        size=size,
        width=width,
        steps=steps,
        batch=batch,
        rate=rate,
        passes=passes,
        coordinates=coordinates,
        seed=seed,
    )
    if rigid and network is not Network.KEYPOINT_AFFINE:
        raise InputError("--rigid applies only to keypoint-affine.")
    require_training("Training")
    from fundusreg.networks.model import load
    from fundusreg.training import train as training
    from fundusreg.training.sources import excluded_ids, load_data

    first_step = load(Network.KEYPOINT_RIGID, rigid) if rigid else None
    examples = load_data(data, settings, excluded_ids(exclude))
    print(f"Training on {len(examples.pairs)} pairs and {len(examples.scenes)} single images.")
    losses = training.train(examples, settings, output, device=device, rigid=first_step)
    last = losses[-50:]
    print(f"Final loss {sum(last) / len(last):.4f}. Wrote {output / f'{network}.onnx'}")
