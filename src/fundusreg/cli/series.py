"""`fundusreg series`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fundusreg.cli.study import Method, Model, Out, TransformsOnly, Weights, exit_for


def series(
    images: Annotated[list[Path], Argument(help="The images of one eye, in their order in time.")],
    out: Out,
    reference: Annotated[
        Path | None, Option(help="The image that the others are aligned to. Default: the first.")
    ] = None,
    method: Method = "auto",
    model: Model = "auto",
    weights: Weights = None,
    transforms_only: TransformsOnly = False,
) -> None:
    """Align all images of one eye to one reference."""
    from fundusreg.studies.series import register_series

    if reference and reference.resolve() not in [image.resolve() for image in images]:
        images = [reference, *images]
    aligned = register_series(
        images,
        out,
        reference=reference or 0,
        method=method,
        model=model,
        weights=weights,
        transforms_only=transforms_only,
    )
    for number, (image, result) in enumerate(zip(images, aligned.results, strict=True), 1):
        print(f"image {number} ({image}): {result.verdict}. {result.reason}")
    if aligned.left_out:
        print(f"Left out: {', '.join(str(images[index]) for index in aligned.left_out)}")
        print(f'To confirm or correct, run: fundusreg review "{out}"  Then run this command again.')
    print(f"Open {out / ('results.csv' if transforms_only else 'report.html')}")
    raise exit_for({result.verdict for result in aligned.results})
