"""Transforms for ITK and the tools built on it, from fixed to moving points in pixel units."""

import struct
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from isal import isal_zlib

from fundusreg.arrays import Array
from fundusreg.geometry import Transform
from fundusreg.geometry.resample import densify, grid, node_positions

_NODES = 512  # exact displacements along the longer side; they are linear in between
_CELLS_AT_ONCE = 32


def write_tfm(path: Path, matrix: Array) -> None:
    """Write a 2×3 fixed-to-moving matrix as an ITK affine transform."""
    parameters = " ".join(map(repr, [*matrix[:, :2].ravel().tolist(), *matrix[:, 2].tolist()]))
    path.write_text(
        "#Insight Transform File V1.0\n#Transform 0\nTransform: AffineTransform_double_2_2\n"
        f"Parameters: {parameters}\nFixedParameters: 0 0\n"
    )


def write_mha(path: Path, transform: Transform) -> None:
    """Write the displacement field as a MetaImage."""
    width, height = transform.fixed_size
    header = (
        "ObjectType = Image\nNDims = 2\nBinaryData = True\nBinaryDataByteOrderMSB = False\n"
        "CompressedData = False\nTransformMatrix = 1 0 0 1\nOffset = 0 0\nElementSpacing = 1 1\n"
        f"DimSize = {width} {height}\nElementNumberOfChannels = 2\nElementType = MET_DOUBLE\n"
        "ElementDataFile = LOCAL\n"
    )
    with path.open("wb") as file:
        file.write(header.encode())
        file.writelines(_strips(transform, *_nodes(transform)))


def write_nifti(path: Path, transform: Transform) -> None:
    """Write the displacement field as NIfTI-1, compressed if the name ends in .gz."""
    header = bytearray(352)
    struct.pack_into("<i", header, 0, 348)  # sizeof_hdr
    struct.pack_into("<8h", header, 40, 5, *transform.fixed_size, 1, 1, 2, 1, 1)  # dim
    struct.pack_into("<3h", header, 68, 1007, 64, 64)  # a vector of doubles, of 64 bits
    struct.pack_into("<10f", header, 76, *[1] * 8, len(header), 1)  # pixdim, vox_offset, scl_slope
    # ITK's x and y point the other way from NIfTI's, so its identity is a half turn here.
    struct.pack_into("<2h3f", header, 252, 1, 1, 0, 0, 1)  # qform_code, sform_code, quatern
    struct.pack_into("<12f", header, 280, *np.diag([-1, -1, 1, 1])[:3].ravel())  # srow
    header[344:348] = b"n+1\0"
    nodes, step = _nodes(transform)
    planes = (np.ascontiguousarray(nodes[..., axis]) for axis in range(2))
    blocks = chain([bytes(header)], *(_strips(transform, plane, step) for plane in planes))
    with path.open("wb") as file:
        if path.suffix.lower() == ".gz":
            gzip = isal_zlib.compressobj(1, wbits=31)
            file.writelines(map(gzip.compress, blocks))
            file.write(gzip.flush())
        else:
            file.writelines(blocks)


def _nodes(transform: Transform) -> tuple[Array, int]:
    step = 2 * max(1, max(transform.fixed_size) // (2 * _NODES))
    lattice = grid(*(node_positions(side, step) for side in transform.fixed_size))
    return (transform.to_moving(lattice) - lattice).astype(np.float32), step


def _strips(transform: Transform, nodes: Array, step: int) -> Iterator[bytes]:
    """Doubles, the only type that ITK's displacement transform takes, for a few rows at a time."""
    width, height = transform.fixed_size
    for cell in range(0, -(-height // step), _CELLS_AT_ONCE):
        rows = min(_CELLS_AT_ONCE * step, height - cell * step)
        dense = densify(nodes[cell : cell + _CELLS_AT_ONCE + 2], step, width, rows)
        yield dense.astype("<f8").tobytes()
