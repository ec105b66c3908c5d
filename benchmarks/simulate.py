"""Write simulated clinic pairs as a folder that `fundusreg evaluate` reads.

    python benchmarks/simulate.py SINGLES -o clinic --seed 2

Odd and even seeds draw on different eyes, so tune on one and report the other.
"""

import argparse
import csv
import zlib
from pathlib import Path

import numpy as np
from PIL import Image
from rich.progress import track
from singles import eye_of, name_of, photographs

from fundusreg.simulation.clinic import CATEGORIES, clinic_pair
from fundusreg.simulation.tissue import dissect

SHARES = {"hrf": 0.35, "fives": 0.15, "idrid": 0.13, "angiography": 0.3, "palm": 0.07}
OCTA_SHARES = {"hrf": 0.75, "fives": 0.25}  # small macular vessels need the vessel masks


def pick(singles, category, seed, rng):
    shares = OCTA_SHARES if category == "octa" else SHARES
    paths = photographs(singles, rng.choice(list(shares), p=list(shares.values())))
    paths = [p for p in paths if zlib.crc32(eye_of(p).encode()) // 8 % 2 == seed % 2]
    return paths[rng.integers(len(paths))]


def load(path):
    masks = list((path.parents[1] / "vessels").glob(f"{path.stem}.*"))
    vessels = np.asarray(Image.open(masks[0]).convert("L")) if masks else None
    bright = path.parents[1].name == "angiography" and not path.stem.startswith("non_ffa")
    return dissect(np.asarray(Image.open(path).convert("RGB")), vessels, bright=bright)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("singles", type=Path, help=f"holds the sets {', '.join(SHARES)}")
    parser.add_argument("-o", "--out", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--count", type=int, default=125)
    args = parser.parse_args()
    for part in ("images", "points"):
        (args.out / part).mkdir(parents=True, exist_ok=True)
    rows = [["id", "fixed", "moving", "points", "category", "eye", "source", "overlap"]]
    for index in track(range(args.count), "Simulating"):
        rng = np.random.default_rng([args.seed, index])
        category, pair = CATEGORIES[index % len(CATEGORIES)], None
        while pair is None:
            source = pick(args.singles, category, args.seed, rng)
            pair = clinic_pair(load(source), category, rng)
        name = f"{category}{index:03}"
        files = [f"images/{name}_1.png", f"images/{name}_2.png", f"points/{name}.txt"]
        Image.fromarray(pair.fixed).save(args.out / files[0])
        Image.fromarray(pair.moving).save(args.out / files[1])
        np.savetxt(args.out / files[2], np.hstack([pair.fixed_points, pair.moving_points]), "%.3f")
        rows.append(
            [name, *files, category, eye_of(source), name_of(source), f"{pair.overlap:.2f}"]
        )
    with (args.out / "pairs.csv").open("w", newline="", encoding="utf-8") as table:
        csv.writer(table).writerows(rows)


if __name__ == "__main__":
    main()
