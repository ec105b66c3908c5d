"""Measure mosaics: landmark errors against those of the pairs alone, then time and memory.

    python benchmarks/mosaic.py FIRE -o mosaics

FIRE is whatever `fundusreg evaluate` reads. Each group of pairs that shares three or more image
files, and is of the category P, is one real mosaic. The seven-field set is simulated, and is timed
as the whole command in a fresh process. The mosaics stay in the folder, to be looked at.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from PIL import Image
from resources import run_command
from scipy.cluster.hierarchy import DisjointSet

import fundusreg
from fundusreg.evaluation.datasets import Pair, read_pairs
from fundusreg.evaluation.text import markdown_table
from fundusreg.report.sources import digest
from fundusreg.simulation.camera import Camera, shared_points
from fundusreg.simulation.drawing import draw_view

# The ETDRS fields of a right eye, in degrees from the middle of the set: disc, macula, temporal,
# then the upper and lower temporal and nasal fields.
GAZES = [(9, 0), (-5, 0), (-19, 0), (-8, -17), (-8, 17), (15, -16), (15, 16)]


def real_eyes(source):
    """Lists of pairs, each list joined by shared images. Copies of one file become one path."""
    pairs = [pair for pair in read_pairs(source) if pair.category == "P"]
    paths, groups, eyes = {}, DisjointSet(), {}
    for number, pair in enumerate(pairs):
        fixed, moving = (paths.setdefault(digest(p), p) for p in (pair.fixed, pair.moving))
        pairs[number] = Pair(pair.id, fixed, moving, pair.fixed_points, pair.moving_points)
        groups.add(fixed)
        groups.add(moving)
        groups.merge(fixed, moving)
    for pair in pairs:
        if groups.subset_size(pair.fixed) > 2:
            eyes.setdefault(groups[pair.fixed], []).append(pair)
    return list(eyes.values())


def seven_fields(folder, size):
    """Write the simulated fields, and return the pairs that overlap by a tenth or more."""
    folder.mkdir(parents=True, exist_ok=True)
    cameras = [Camera(size, 35, gaze, 2 * (n % 3 - 1), 0.02) for n, gaze in enumerate(GAZES)]
    paths = [folder / f"{size}-{number}.jpg" for number in range(1, 8)]
    for visit, (camera, path) in enumerate(zip(cameras, paths, strict=True)):
        if not path.exists():
            flash = np.random.default_rng(visit).uniform(0.65, 1)
            Image.fromarray((draw_view(0, camera, visit) * flash).astype(np.uint8)).save(
                path, quality=92
            )
    pairs = []
    for i, j in itertools.combinations(range(7), 2):
        if len(points := shared_points(cameras[i], cameras[j], margin=0.06)) > 300:
            partners = cameras[i].carry(points, cameras[j])
            pairs.append(Pair(f"{i + 1}-{j + 1}", paths[i], paths[j], points, partners))
    return pairs


def files_of(pairs):
    return sorted({path for pair in pairs for path in (pair.fixed, pair.moving)})


def accuracy(name, pairs, out):
    """The table's row. Errors are in each pair's fixed pixels, over the pairs accepted alone."""
    files = files_of(pairs)
    mosaic = fundusreg.mosaic(files, out)
    placed, errors = dict(zip(files, mosaic.transforms, strict=True)), []
    for pair in pairs:
        alone = fundusreg.register(pair.fixed, pair.moving)
        if alone.verdict == "accept" and placed[pair.fixed] and placed[pair.moving]:
            joint = placed[pair.moving].then(placed[pair.fixed].inverse())
            landed = [way.to_fixed(pair.moving_points) for way in (alone.transform, joint)]
            errors.append(np.linalg.norm(landed - pair.fixed_points, axis=-1).mean(axis=1))
    alone, joint = np.mean(errors, axis=0)
    fields = f"{len(files) - len(mosaic.left_out)} of {len(files)}"
    figures = (f"{value:.2f}" for value in (alone, joint, joint / alone))
    return [name, fields, f"{len(errors)} of {len(pairs)}", *figures]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("fire", type=Path, nargs="?", help="without it, only the simulated set")
    parser.add_argument("-o", "--out", type=Path, required=True)
    parser.add_argument("--size", type=int, default=2912, help="of the simulated fields")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs")
    args = parser.parse_args()
    seven = seven_fields(args.out / "fields", args.size)
    rows = [
        accuracy(", ".join(pair.id for pair in pairs), pairs, args.out / pairs[0].id)
        for pairs in (real_eyes(args.fire) if args.fire else [])
    ]
    rows.append(accuracy("Seven fields, simulated", seven, args.out / "seven"))
    print(markdown_table(["Eye", "Fields", "Pairs", "Alone, px", "Mosaic, px", "Ratio"], rows))
    runs = [
        run_command("mosaic", *files_of(seven), "-o", args.out / "seven")
        for _ in range(args.repeats)
    ]
    if runs:
        seconds, megabytes = np.median(runs, axis=0)
        print(f"\nSeven {args.size}² fields, all outputs: {seconds:.1f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
