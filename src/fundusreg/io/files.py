"""One message, with the file's name and the cause, for whatever goes wrong in reading it."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from fundusreg.errors import InputError


@contextmanager
def reading(path: str | PathLike[str], kind: str) -> Iterator[Path]:
    """Read `path`, a file of some `kind` ("image"), in this block.

    An InputError from the block gets the path put before its message. Any other error from a
    decoder means a damaged file; its text is left out, since it may quote a patient's details.
    """
    file = Path(path)
    try:
        if not file.is_file():
            raise InputError("is a folder, not a file." if file.is_dir() else "no such file.")
        if not file.stat().st_size:
            raise InputError("is empty (0 bytes).")
        yield file
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except PermissionError:
        raise InputError(f"{path}: may not be read (permission denied).") from None
    except MemoryError:
        raise InputError(f"{path}: does not fit in memory, or is damaged.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text. Save the {kind} as UTF-8.") from None
    except Exception:
        raise InputError(f"{path}: is cut off or damaged, or is not a valid {kind}.") from None
