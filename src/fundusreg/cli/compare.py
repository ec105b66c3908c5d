"""`fundusreg compare`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from fundusreg.cli.study import Method, Model, Out, Weights, exit_for
from fundusreg.errors import InputError


def compare(
    fixed: Annotated[
        Path,
        typer.Argument(
            help="The reference modality or the earlier visit. Alone: a table of pairs."
        ),
    ],
    out: Out,
    moving: Annotated[Path | None, typer.Argument(help="The other image.")] = None,
    fixed_lesion: Annotated[
        Path | None, Option("--fixed-lesion", "--fixed-mask", help="A mask of the fixed image.")
    ] = None,
    moving_lesion: Annotated[
        Path | None, Option("--moving-lesion", "--moving-mask", help="A mask of the moving image.")
    ] = None,
    between: Annotated[
        str | None,
        Option(help="modalities or visits. It is visits with --years, --fovea or no masks."),
    ] = None,
    confirm: Annotated[
        bool, Option("--confirm", help="Measure an alignment that needs review: you have looked.")
    ] = False,
    tolerance: Annotated[
        float | None,
        Option(help="How far apart, in fixed pixels, one line may lie. Default: 1% of the width."),
    ] = None,
    tolerance_mm: Annotated[float | None, Option(help="The same in millimetres.")] = None,
    spacing_mm: Annotated[
        float | None, Option(help="Millimetres to a fixed pixel. Default: from the files.")
    ] = None,
    axial_length: Annotated[
        float | None, Option(help="The eye's, in mm, to correct the scale by Bennett's formula.")
    ] = None,
    device_axial_length: Annotated[
        float, Option(help="The axial length that the uncorrected scale assumes.")
    ] = 24.0,
    fovea: Annotated[
        tuple[float, float] | None,
        Option(metavar="X Y", help="The fovea in the fixed image, for ETDRS sectors."),
    ] = None,
    laterality: Annotated[str | None, Option(help="OD or OS. Default: from the files.")] = None,
    years: Annotated[float | None, Option(help="The time between the visits, for rates.")] = None,
    use_lesions: Annotated[
        bool,
        Option("--use-lesions", help="Let the lesions guide the fit, which favours agreement."),
    ] = False,
    method: Method = "auto",
    model: Model = "auto",
    weights: Weights = None,
    via: Annotated[list[Path] | None, Option(help="As for register.")] = None,
    landmarks: Annotated[Path | None, Option(help="As for register.")] = None,
    ignore_fixed: Annotated[
        Path | None, Option(help="A further mask to keep out of the fit.")
    ] = None,
    ignore_moving: Annotated[Path | None, Option(help="The same for the moving image.")] = None,
    fixed_frame: Annotated[int | None, Option(min=0, help="Which frame of the file.")] = None,
    moving_frame: Annotated[int | None, Option(min=0, help="Which frame of the file.")] = None,
    pair_id: Annotated[str | None, Option("--id", help="The pair's name in the outputs.")] = None,
) -> None:
    """Measure lesion agreement between modalities, or change between visits."""
    shared = {
        "between": between,
        "confirm": confirm,
        "tolerance": tolerance,
        "tolerance_mm": tolerance_mm,
        "spacing_mm": spacing_mm,
        "device_axial_length": device_axial_length,
        "years": years,
        "use_lesions": use_lesions,
        "method": method,
        "model": model,
        "weights": weights,
        "frames": (fixed_frame, moving_frame),
    }
    own = {
        "fixed_lesion": fixed_lesion,
        "moving_lesion": moving_lesion,
        "axial_length": axial_length,
        "fovea": fovea,
        "laterality": laterality,
        "via": via or None,
        "landmarks": landmarks,
        "ignore_fixed": ignore_fixed,
        "ignore_moving": ignore_moving,
        "pair_id": pair_id,
    }
    own = {name: value for name, value in own.items() if value is not None}
    if moving is not None:
        verdicts = _pair(fixed, moving, out, shared | own)
    elif fixed.suffix.lower() not in (".csv", ".tsv", ".txt", ".xlsx"):
        raise InputError(f"{fixed}: give a second image, or a table (.csv or .xlsx) of pairs.")
    elif own:
        name = next(iter(own)).removeprefix("pair_")
        raise InputError(f"With a table, {name} belongs to each pair: give it as a column.")
    else:
        verdicts = _table(fixed, out, shared)
    if "review" in verdicts:
        print(
            f'To confirm or correct an alignment, run: fundusreg review "{out}"\n'
            "Then run this command again. Or, once you have looked, add --confirm."
        )
    raise exit_for(verdicts)


def _pair(fixed: Path, moving: Path, out: Path, options: dict[str, Any]) -> set[str]:
    from fundusreg.studies.compare import compare
    from fundusreg.studies.comparison.files import shown

    comparison = compare(fixed, moving, out=out, **options)
    print(f"{comparison.registration.verdict}: {comparison.registration.reason}")
    for name, value in comparison.figures.items():
        print(f"  {name:<28}{shown(value):>10}")
    print(*comparison.notes, sep="\n")
    if comparison.agreement and not options["between"]:
        print("This is agreement between modalities. For growth, add --between visits.")
    print(f"Open {out / 'report.html'}")
    return {comparison.registration.verdict}


def _table(table: Path, out: Path, options: dict[str, Any]) -> set[str]:
    from rich.console import Console
    from rich.progress import track

    from fundusreg.studies.comparison.study import compare_study

    progress = partial(track, description="Comparing", console=Console(stderr=True))
    study = compare_study(table, out, progress=progress, **options)
    print(
        f"{study.answer}\n\nEach pair's figures, or why it has none, are in {out / 'results.csv'}"
    )
    return {str(row["verdict"]) for row in study.rows}
