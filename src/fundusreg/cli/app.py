"""The `fundusreg` command: its table of subcommands and its exit statuses."""

import sys
from importlib import import_module

import typer

from fundusreg.errors import InputError

# Each is a function of the same name in the module of the same name.
_COMMANDS = (
    "demo",
    "register",
    "apply",
    "export",
    "compare",
    "batch",
    "series",
    "mosaic",
    "review",
    "segment_disc",
    "evaluate",
    "train",
    "experiment",
)

app = typer.Typer(
    help="Align retinal images across visits and modalities.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.callback()(lambda: None)
for _name in _COMMANDS:
    _command = getattr(import_module(f"fundusreg.cli.{_name}"), _name)
    if isinstance(_command, typer.Typer):
        app.add_typer(_command, name=_name)
    else:
        app.command()(_command)


def main(args: list[str] | None = None) -> None:
    """Run the command. Bad input ends it with one message and exit status 2."""
    try:
        app(args, prog_name="fundusreg")
    except (InputError, OSError) as error:
        print(f"fundusreg: {error}", file=sys.stderr)
        sys.exit(2)
