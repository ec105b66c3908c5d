"""Time every feature through the library and the command, on drawn images of several sizes.

    python benchmarks/features.py --sizes 400 768 2912 10000

Library times are the best of three warm calls (one, over 3,000 px). Command times are those of
one whole process, and peak memory is that of the hungriest command.
"""

import argparse
import tempfile
import time
import timeit
from pathlib import Path

import cv2
import numpy as np
from resources import run_command

import fundusreg
from fundusreg.evaluation.text import markdown_table
from fundusreg.geometry.resample import grid
from fundusreg.report.folder import write_result
from fundusreg.simulation.drawing import draw_pair, draw_retina

DRAWN = 1456  # Larger images are these, enlarged.


def draw_files(folder, size):
    """Write JPEG images and PNG masks of one size, and return their paths by name."""
    pair = draw_pair(7, size=min(size, DRAWN))
    disc = cv2.GaussianBlur(fundusreg.segment_disc(pair.fixed).astype(np.float32), (0, 0), 2)
    grain = np.random.default_rng(0).normal(0, 6, disc.shape)
    late = ((150 - 110 * disc + grain) * (pair.fixed.max(axis=2) > 20)).astype(np.uint8)
    lesion = cv2.circle(np.zeros_like(late), (len(late) // 2,) * 2, len(late) // 12, 255, -1)
    images = {
        "fixed.jpg": pair.fixed,
        "moving.jpg": pair.moving,
        "turned.jpg": np.rot90(pair.moving),
        "stranger.jpg": draw_retina(8, len(late)),
        "late.jpg": np.dstack([late] * 3),
        "mask.png": lesion[..., None],
    }
    for name, pixels in images.items():
        pixels = cv2.resize(np.ascontiguousarray(pixels[..., ::-1]), (size, size))
        cv2.imwrite(str(folder / name), pixels if "jpg" in name else (pixels > 127) * np.uint8(255))
    (folder / "pairs.csv").write_text("fixed,moving\n" + "fixed.jpg,moving.jpg\n" * 4)
    return {Path(name).stem: folder / name for name in [*images, "pairs.csv"]}


def library_calls(files, fresh):
    fixed, moving, mask = files["fixed"], files["moving"], files["mask"]
    result = fundusreg.register(fixed, moving)
    transform, pixels = result.transform, fundusreg.read(moving).pixels
    labels = fundusreg.read(mask).pixels
    points = np.random.default_rng(0).uniform(0, len(pixels), (1_000_000, 2))
    nodes = transform.to_moving(grid(*[np.linspace(0, len(pixels), 64)] * 2)).astype(np.float32)
    x, y = cv2.split(cv2.resize(nodes, transform.fixed_size))
    return {
        "read": lambda: fundusreg.read(moving),
        "register, easy": lambda: fundusreg.register(fixed, moving),
        "register, turned 90°": lambda: fundusreg.register(fixed, files["turned"]),
        "register, late phase": lambda: fundusreg.register(files["late"], moving),
        "register, rejected": lambda: fundusreg.register(fixed, files["stranger"]),
        "warp": lambda: transform.warp(pixels),
        "bare cv2.remap": lambda: cv2.remap(pixels, x, y, cv2.INTER_LINEAR),
        "warp a mask": lambda: transform.warp(labels, labels=True),
        "a million points to moving": lambda: transform.to_moving(points),
        "a million points to fixed": lambda: transform.to_fixed(points),
        "result folder with report": lambda: write_result(fresh(), result, fixed, moving),
        "compare": lambda: fundusreg.compare(fixed, moving, mask, mask, between="visits"),
        "series of 3": lambda: fundusreg.register_series([fixed, moving, moving]),
        "mosaic of 2": lambda: fundusreg.mosaic([fixed, moving]),
        "batch of 4": lambda: fundusreg.batch(files["pairs"], fresh()),
    }


def commands(files, fresh):
    fixed, moving, mask, result = files["fixed"], files["moving"], files["mask"], fresh()
    lesions = "--between", "visits", "--fixed-lesion", mask, "--moving-lesion", mask
    return {
        "--help": ["--help"],
        "register, easy": ["register", fixed, moving, "-o", result],
        "register, turned 90°": ["register", fixed, files["turned"], "-o", fresh()],
        "register, late phase": ["register", files["late"], moving, "-o", fresh()],
        "register, rejected": ["register", fixed, files["stranger"], "-o", fresh()],
        "apply to an image": ["apply", result, moving, "-o", f"{fresh()}.png"],
        "apply to a mask": ["apply", result, mask, "-o", f"{fresh()}.png"],
        "export a field": ["export", result, "-o", f"{fresh()}.nii.gz"],
        "compare": ["compare", fixed, moving, *lesions, "-o", fresh()],
        "series of 3": ["series", fixed, moving, files["turned"], "-o", fresh()],
        "mosaic of 2": ["mosaic", fixed, moving, "-o", fresh()],
        "batch of 4": ["batch", files["pairs"], "-o", fresh()],
    }


def measure(size):
    """The library's and the command's figures at one size, each by the feature's name."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = draw_files(folder, size)

        def fresh():
            return folder / str(time.perf_counter_ns())

        library = {
            feature: f"{min(timeit.repeat(call, number=1, repeat=1 if size > 3000 else 3)):.3f}"
            for feature, call in library_calls(files, fresh).items()
        }
        runs = {feature: run_command(*args) for feature, args in commands(files, fresh).items()}
    command = {feature: f"{seconds:.2f}" for feature, (seconds, _) in runs.items()}
    command["Peak MB of register"] = f"{runs['register, easy'][1]:.0f}"
    command["Peak MB of any"] = f"{max(peak for _, peak in runs.values()):.0f}"
    return library, command


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sizes", type=int, nargs="+", default=[400, 768, 2912, 10_000])
    sizes = parser.parse_args().sizes
    columns = zip(*map(measure, sizes), strict=True)
    for title, figures in zip(("Library", "Command"), columns, strict=True):
        rows = [[feature, *(one[feature] for one in figures)] for feature in figures[0]]
        print(markdown_table([title, *(f"{size} px" for size in sizes)], rows), end="\n\n")


if __name__ == "__main__":
    main()
