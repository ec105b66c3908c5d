"""Folder names for the ids in a user's table."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable

_PLAIN = re.compile(r"\w([\w .+-]{0,58}[\w+-])?")
_TAKEN = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|corrected|.*\.(csv|json|html)", re.I)


def folder_names(ids: Iterable[str]) -> list[str]:
    """A folder name for each of distinct ids, which is safe and unique on any file system.

    A plain id is its own name. Any other keeps its letters and digits, and gains a digest.
    """
    names, seen = [], set()
    for name in ids:
        key = unicodedata.normalize("NFC", name).casefold()
        if not _PLAIN.fullmatch(name) or _TAKEN.fullmatch(name) or key in seen:
            stem = "_".join(re.findall(r"\w+", name))[:40] or "id"
            name = f"{stem}~{hashlib.sha256(name.encode()).hexdigest()[:10]}"
        seen.add(key)
        names.append(name)
    return names
