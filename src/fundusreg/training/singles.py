"""Folders of single images: `images/`, and where labelled `disc/` with the same stems."""

from collections.abc import Collection
from pathlib import Path

from fundusreg.arrays import Array, Size, size_of
from fundusreg.errors import InputError
from fundusreg.io.read import read, read_mask
from fundusreg.simulation.scene import Scene


def load_singles(folder: Path, *, discs: bool, exclude: Collection[str] = ()) -> dict[Path, Scene]:
    """The scene of each image whose stem is not in `exclude`. With `discs`, each needs a mask."""
    images = _files_in(folder / "images")
    masks = {path.stem: path for path in _files_in(folder / "disc")} if discs else {}
    scenes = {}
    for path in images:
        if path.stem in exclude:
            continue
        if discs and path.stem not in masks:
            raise InputError(f"{path}: has no mask of the same name in {folder / 'disc'}.")
        pixels = read(path).pixels
        if pixels.min() == pixels.max():
            raise InputError(f"{path}: is blank.")
        disc = read_disc(masks[path.stem], size_of(pixels)) if discs else None
        scenes[path] = Scene.of(pixels, disc)
    return scenes


def read_disc(path: Path, size: Size) -> Array:
    """A disc mask, checked against the size of its image."""
    mask = read_mask(path)
    if size_of(mask) != size:
        raise InputError(
            f"{path}: is {mask.shape[1]} × {mask.shape[0]} px, "
            f"and its image is {size[0]} × {size[1]}."
        )
    if mask.mean() > 0.5:
        raise InputError(f"{path}: marks most of the image. The disc must be bright, on black.")
    return mask


def _files_in(folder: Path) -> list[Path]:
    files = sorted(
        path
        for path in folder.glob("[!.]*")
        if path.is_file() and path.name.lower() not in ("thumbs.db", "desktop.ini")
    )
    if not files:
        raise InputError(f"{folder}: is missing or empty.")
    return files
