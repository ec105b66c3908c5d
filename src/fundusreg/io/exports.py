"""Write a transform in another tool's format, chosen by the file's extension."""

import csv
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from fundusreg.arrays import Array
from fundusreg.errors import InputError
from fundusreg.geometry import Transform
from fundusreg.geometry.fit import spans_plane
from fundusreg.geometry.resample import grid
from fundusreg.geometry.transform import homogeneous
from fundusreg.io import itk
from fundusreg.io.atomic import atomic_file

_FIELDS = (".nii.gz", ".nii", ".mha")
_MATRICES = (".tfm", ".yml", ".yaml", ".xml", ".txt", ".npy")
_LANDMARKS_ACROSS = (4, 8, 12, 17, 24, 33, 45)
_TOLERANCE_PX = 0.05


def export_transform(transform: Transform, target: Path, *, inputs: Iterable[object] = ()) -> str:
    """Write `transform` to `target`, and say what the file holds."""
    known = (*_FIELDS, *_MATRICES, ".csv")
    suffix = next((suffix for suffix in known if target.name.lower().endswith(suffix)), None)
    if suffix is None:
        raise InputError(f"{target}: the extension chooses the format: {', '.join(known)}.")
    matrix = transform.matrix
    if suffix in _MATRICES and matrix is None:
        raise InputError(
            f"{target}: a matrix cannot hold this {transform.model} transform, which is curved. "
            "Export a displacement field (.nii.gz, .mha), or register with --model affine."
        )
    with atomic_file(target, inputs=inputs) as path:
        if suffix in _MATRICES and matrix is not None:
            return _write_matrix(path, suffix, matrix)
        if suffix in _FIELDS:
            (itk.write_mha if suffix == ".mha" else itk.write_nifti)(path, transform)
            return "An ITK displacement field, fixed to moving, in pixels."
        return _write_bigwarp(path, transform)


def _write_matrix(path: Path, suffix: str, to_moving: Array) -> str:
    if suffix == ".tfm":
        itk.write_tfm(path, to_moving)
        return "An ITK affine transform, fixed to moving, in pixels."
    to_fixed = np.linalg.inv(homogeneous(to_moving))[:2]
    if suffix == ".txt":
        np.savetxt(path, to_fixed, "%.17g")
    elif suffix == ".npy":
        with path.open("wb") as file:
            np.save(file, to_fixed)
    else:  # in memory, since OpenCV cannot open every path on Windows
        storage = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
        storage.write("matrix", to_fixed)
        path.write_text(storage.releaseAndGetString())
    return "A 2×3 matrix for cv2.warpAffine, moving to fixed."


def _write_bigwarp(path: Path, transform: Transform) -> str:
    """A lattice of landmarks, as coarse as BigWarp's thin-plate spline allows."""
    from scipy.interpolate import RBFInterpolator

    probes, truth = _lattice(transform, 80)
    if not spans_plane(_lattice(transform, _LANDMARKS_ACROSS[-1])[0]):
        raise InputError("The two images hardly overlap, so there is no room for landmarks.")
    for count in _LANDMARKS_ACROSS:
        fixed, moving = _lattice(transform, count)
        if not spans_plane(fixed):
            continue
        spline = RBFInterpolator(fixed, moving, kernel="thin_plate_spline")
        error = np.linalg.norm(spline(probes) - truth, axis=1).max(initial=0)
        if error <= _TOLERANCE_PX:
            break
    with path.open("w", newline="") as file:  # all quoted, as BigWarp writes it
        pairs = enumerate(np.c_[moving, fixed].round(4).tolist())
        rows = ([f"Pt-{number}", "true", *pair] for number, pair in pairs)
        csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
    return (
        f"{len(fixed)} BigWarp landmarks. Their thin-plate spline is within {error:.2f} px of the "
        "transform where the images overlap."
    )


def _lattice(transform: Transform, count: int) -> tuple[Array, Array]:
    """(fixed, moving) points in the overlap, closer at its edges, where a spline strays most."""
    spread = (1 - np.cos(np.linspace(0, np.pi, count))) / 4 + np.linspace(0, 0.5, count)
    fixed = grid(*(spread * (side - 1) for side in transform.fixed_size)).reshape(-1, 2)
    moving = transform.to_moving(fixed).clip(0, np.subtract(transform.moving_size, 1))
    fixed = transform.to_fixed(moving)
    kept = np.flatnonzero(
        ((fixed > -0.5) & (fixed < np.subtract(transform.fixed_size, 0.5))).all(1)
    )
    cells = np.rint(fixed[kept] * 4 * count / transform.fixed_size)  # clipping makes near twins
    kept = kept[np.sort(np.unique(cells, axis=0, return_index=True)[1])]
    return fixed[kept], moving[kept]
