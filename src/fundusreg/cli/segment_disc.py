"""`fundusreg segment-disc`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option


def segment_disc(
    image: Annotated[Path, Argument(help="A retinal image.")],
    output: Annotated[Path, Option("--output", "-o", help="The mask to write: .png or .tif.")],
    modality: Annotated[
        str | None,
        Option(help="'colour', or 'angiography' for any grey modality. [default: from the image]"),
    ] = None,
    weights: Annotated[Path | None, Option(help="A folder written by 'fundusreg train'.")] = None,
    frame: Annotated[int | None, Option(help="Which image of a file that holds several.")] = None,
) -> None:
    """Outline the optic disc. If none is in view, the mask is empty and the exit status is 1."""
    import numpy as np

    from fundusreg.io.read import read
    from fundusreg.io.write import write_image
    from fundusreg.networks.disc import find_disc

    pixels = read(image, frame=frame).pixels
    disc = find_disc(pixels, modality=modality, weights=weights)
    mask = np.zeros(pixels.shape[:2], np.uint8) if disc is None else disc.mask * np.uint8(255)
    write_image(output, mask, inputs=[image])
    if disc is None:
        print(f"{image}: no optic disc was found, so {output} is empty.", file=sys.stderr)
        raise Exit(1)
    x, y = disc.centre
    print(
        f"The disc is centred on ({x:.1f}, {y:.1f}) and covers {disc.mask.sum()} px "
        f"({disc.modality} network, confidence {disc.confidence:.2f}). Wrote {output}"
    )
