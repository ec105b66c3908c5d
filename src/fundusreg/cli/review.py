"""`fundusreg review`."""

from pathlib import Path
from typing import Annotated

import typer


def review(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A result, or a whole batch.")],
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port on this machine; 0 takes a free one.")
    ] = 0,
    open_browser: Annotated[bool, typer.Option("--open", help="Open the link too.")] = False,
    export: Annotated[
        bool, typer.Option("--export", help="Write the clicked landmarks as a pairs.csv, and stop.")
    ] = False,
) -> None:
    """Grade results in the browser, and rescue failures with landmarks."""
    if export:
        from fundusreg.report.export import export_landmarks
        from fundusreg.report.study import Study

        print(export_landmarks(Study(folder)))
        return

    from fundusreg.report.server import ReviewServer

    server = ReviewServer(folder, port)
    count = len(server.desk.study.folders)
    typer.echo(f"{count} {'pair' if count == 1 else 'pairs'} to review. Open this link:")
    typer.echo(f"{server.url}\nEach decision is saved at once. Ctrl+C stops the server.")
    if open_browser:
        typer.launch(server.url)
    if warning := server.run():
        typer.echo(warning, err=True)
