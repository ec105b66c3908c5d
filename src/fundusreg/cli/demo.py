"""`fundusreg demo`."""

from pathlib import Path
from typing import Annotated

import typer

from fundusreg.cli.study import exit_for


def demo(
    out: Annotated[Path, typer.Option("--out", "-o", help="The result folder.")] = Path("demo"),
) -> None:
    """Draw a pair with a known transform, register it, and print its true error."""
    from fundusreg.evaluation.demo import run_demo

    result, errors = run_demo(out)
    print("Drew two views of one retina, from different directions and under different light.")
    print(f"{result.verdict}: {result.reason}")
    if result.estimate is not None:
        print(f"Mean error before: {errors.before:.1f} px")
        print(f"True error after:  {errors.after:.2f} px (stated bound {result.error_px:.2f} px)")
    print(f"Open {out / 'report.html'}")
    raise exit_for([result.verdict])
