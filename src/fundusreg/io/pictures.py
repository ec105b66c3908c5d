"""PNG, BMP, WebP and GIF, read with Pillow."""

import logging
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np
from PIL.Image import Exif
from PIL.ImageFile import ImageFile

from fundusreg.arrays import Array
from fundusreg.io.image import check_size, choose_frame
from fundusreg.io.pixels import upright

_ORIENTATION = 0x0112

# Cameras write faulty EXIF blocks, of which only the orientation is used.
warnings.filterwarnings("ignore", module=r"PIL\.TiffImagePlugin")
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())  # colour profile warnings


def exif_orientation(block: bytes) -> int:
    """The orientation in an EXIF block; 1 (upright) if it gives none, as viewers assume."""
    exif = Exif()
    try:
        exif.load(block)
        return int(exif.get(_ORIENTATION, 1))
    except Exception:
        return 1


def read_picture(path: Path, kind: str, frame: int | None) -> tuple[Array, Array | None]:
    """Return (upright samples, palette or None). `kind` is Pillow's name, such as "Png"."""
    # Image.open would import every plugin, and apply a size limit of its own.
    opener = getattr(import_module(f"PIL.{kind}ImagePlugin"), f"{kind}ImageFile")
    with path.open("rb") as file:
        picture: ImageFile = opener(file)
        check_size(*picture.size)
        count = getattr(picture, "n_frames", 1)
        picture.seek(choose_frame(frame, count))
        # Pillow is slower than libpng, and cuts 16-bit colour to 8 bits.
        if kind == "Png" and picture.mode != "P" and count == 1:
            import imagecodecs

            samples = imagecodecs.png_decode(path.read_bytes())
        else:
            samples = np.array(picture)
        palette = None
        if picture.mode == "P":
            palette = np.array(picture.getpalette(), np.uint8).reshape(-1, 3)
        return upright(samples, exif_orientation(picture.info.get("exif", b""))), palette
