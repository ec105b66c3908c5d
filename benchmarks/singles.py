"""The single photographs that the benchmarks draw on: SINGLES/<set>/images/*.jpg."""

from pathlib import Path

_SAME_EYE = {"fives/23_A": "fives/22_A", "angiography/non_ffa_12": "angiography/non_ffa_11"}


def photographs(singles: Path, collection: str = "*") -> list[Path]:
    """The photographs of one set, or of all, in a fixed order."""
    return sorted(singles.glob(f"{collection}/images/*.jpg"))


def name_of(path: Path) -> str:
    """A name such as `hrf/01_h`."""
    return f"{path.parents[1].name}/{path.stem}"


def eye_of(path: Path) -> str:
    """A name that photographs known to show one eye share."""
    return _SAME_EYE.get(name_of(path), name_of(path))
