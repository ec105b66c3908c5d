"""`fundusreg register`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fundusreg.cli.study import Out, TransformsOnly, exit_for

Mask = Annotated[Path | None, Option(help="A mask of a region to keep out of the fit.")]
Frame = Annotated[int | None, Option(help="The frame to read, from 0, if the file has several.")]


def register(
    fixed: Annotated[Path, Argument(help="The image whose grid the result is on.")],
    moving: Annotated[Path, Argument(help="The image to move onto it.")],
    out: Out,
    method: Annotated[str, Option(help="auto, disc (Luo 2020) or keypoint (Peng 2021).")] = "auto",
    model: Annotated[
        str, Option(help="auto, rigid, similarity, affine, quadratic or deformable.")
    ] = "auto",
    via: Annotated[
        list[Path] | None,
        Option(help="A frame that links the two, such as an earlier phase. Repeat it for more."),
    ] = None,
    ignore_fixed: Mask = None,
    ignore_moving: Mask = None,
    landmarks: Annotated[Path | None, Option(help="A table of point pairs to start from.")] = None,
    weights: Annotated[Path | None, Option(help="A folder from `fundusreg train`.")] = None,
    disc_scale: Annotated[
        tuple[float, float] | None, Option(metavar="X Y", help="The disc method's coarse scale.")
    ] = None,
    frame: Annotated[int | None, Option(help="The frame to read from both files, from 0.")] = None,
    fixed_frame: Frame = None,
    moving_frame: Frame = None,
    pair_id: Annotated[str | None, Option("--id", help="The name that the report shows.")] = None,
    transforms_only: TransformsOnly = False,
) -> None:
    """Align two images of one eye, and write the transform, the verdict and a report.

    Exit status: 0 accepted, 1 rejected, 2 bad input, 3 written but needs review.
    """
    from fundusreg.parallel import both
    from fundusreg.registration import pipeline
    from fundusreg.registration.prepare import prepare
    from fundusreg.report.folder import write_result

    frames = (
        frame if fixed_frame is None else fixed_frame,
        frame if moving_frame is None else moving_frame,
    )
    options: dict[str, Any] = {
        "method": method,
        "model": model,
        "weights": weights,
        "via": via,
        "ignore_fixed": ignore_fixed,
        "ignore_moving": ignore_moving,
        "landmarks": landmarks,
        "disc_scale": disc_scale,
    }
    images = both(lambda: prepare(fixed, frame=frames[0]), lambda: prepare(moving, frame=frames[1]))
    result = pipeline.register(*images, **options)
    files = write_result(
        out,
        result,
        fixed,
        moving,
        pair_id=pair_id,
        frames=frames,
        options=options,
        transforms_only=transforms_only,
        inputs=[*(via or ()), ignore_fixed, ignore_moving, landmarks],
    )
    print(f"{result.verdict}: {result.reason}")
    if result.error_px < float("inf"):
        print(f"Error bound {result.error_px:.1f} px, overlap {result.overlap:.0%}.")
    print(f"Wrote {', '.join(files)} in {out}")
    raise exit_for([result.verdict])
