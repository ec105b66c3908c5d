"""Strict JSON files that name their format and its version."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from typing import Any

from fundusreg.errors import InputError
from fundusreg.io.files import reading


def record_text(kind: str, version: int, fields: Mapping[str, Any], indent: int | None = 1) -> str:
    """The contents of a file of some `kind`, such as "result"."""
    record = {"format": f"fundusreg-{kind}", "version": version, **fields}
    return json.dumps(record, indent=indent, allow_nan=False) + "\n"


@contextmanager
def reading_record(path: str | PathLike[str], kind: str, version: int) -> Iterator[dict[str, Any]]:
    """Give a file's fields, up to `version`. An error in the block means that it is damaged."""
    with reading(path, f"{kind} file") as file:
        record = json.loads(file.read_bytes())
        if record.get("format") != f"fundusreg-{kind}":
            raise InputError(f"is not a fundusreg {kind} file.")
        if record["version"] > version:
            raise InputError(
                f"has format version {record['version']}, and this release reads up to "
                f"version {version}. Upgrade fundusreg."
            )
        yield record
