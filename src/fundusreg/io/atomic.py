"""Writing that leaves either the whole result or what was there before."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from secrets import token_hex

from fundusreg.errors import InputError


def refuse_overwrite(target: str | PathLike[str], inputs: Iterable[object]) -> None:
    """Raise InputError if `target` is one of `inputs`, under any name or link.

    Inputs that are not paths (arrays, None) are passed over.
    """
    for source in inputs:
        with suppress(OSError):
            if isinstance(source, str | PathLike) and Path(target).samefile(source):
                raise InputError(f"{target}: is an input, so it is not written over.")


@contextmanager
def atomic_file(target: str | PathLike[str], *, inputs: Iterable[object] = ()) -> Iterator[Path]:
    """Give a temporary path of the same file name, which becomes `target` if the block succeeds."""
    target = Path(target)
    if target.is_dir():
        raise InputError(f"{target}: is a folder, where a file name is needed.")
    refuse_overwrite(target, inputs)
    with atomic_folder(target.parent) as staging:
        yield staging / target.name


@contextmanager
def atomic_folder(
    folder: str | PathLike[str], *, inputs: Iterable[object] = (), stale: Iterable[str] = ()
) -> Iterator[Path]:
    """Give an empty staging folder, whose files all move into `folder` if the block succeeds.

    Files that `folder` already holds stay, unless they are written anew or match a glob pattern
    in `stale` (the outputs of an earlier run). Neither happens to one of `inputs`.
    """
    folder, inputs = Path(folder), list(inputs)
    created = [parent for parent in (folder, *folder.parents) if not parent.exists()]
    work = folder / f".fundusreg-{token_hex(6)}"
    try:
        try:
            (work / "new").mkdir(parents=True)
        except OSError as error:
            raise InputError(f"{folder}: cannot be written to ({error.strerror}).") from error
        yield work / "new"
        _move_in(work, folder, inputs, stale)
        created = []
    finally:
        shutil.rmtree(work, ignore_errors=True)
        for parent in created:
            with suppress(OSError):
                parent.rmdir()


def _move_in(work: Path, folder: Path, inputs: list[object], stale: Iterable[str]) -> None:
    staged = (path for path in sorted((work / "new").rglob("*")) if path.is_file())
    moves = [(path, folder / path.relative_to(work / "new")) for path in staged]
    outgoing = {target for _, target in moves if target.exists()}
    outgoing |= {path for pattern in stale for path in folder.glob(pattern) if path.is_file()}
    for target in outgoing:
        refuse_overwrite(target, inputs)
        if target.is_dir():
            raise InputError(f"{target}: is a folder, where a file is to be written.")
    # A lone rename is atomic. Several are undone if one fails, so the old files are set aside.
    if len(outgoing | {target for _, target in moves}) > 1 or not moves:
        moves = [(path, work / str(number)) for number, path in enumerate(outgoing)] + moves
    done = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.replace(source)
        raise
