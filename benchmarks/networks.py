"""The figures of the model card: disc outlines, and both papers' methods with no verdict.

    python benchmarks/networks.py DATA [discs] [frames] [disc] [keypoint] [--weights DIR]

DATA holds pairs/late-phase, pairs/fire and singles/angiography. Times leave out reading the files.
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np

from fundusreg.evaluation import metrics
from fundusreg.evaluation.datasets import read_pairs
from fundusreg.evaluation.statistics import as_mean, as_quartiles, mask_scores
from fundusreg.io.read import read, read_mask, read_reduced
from fundusreg.io.write import write_image
from fundusreg.networks import disc, keypoint


def discs(args):
    pairs = read_pairs(args.data / "pairs/late-phase")
    for side in "fixed", "moving":
        scores = []
        for pair in pairs:
            found = disc.find_disc(read(getattr(pair, side)).pixels, weights=args.weights)
            truth = read_mask(getattr(pair, f"{side}_disc"))
            scores.append(mask_scores(found.mask if found else truth & False, truth))
        columns = {name: np.array([row[name] for row in scores]) for name in scores[0]}
        print(side, *(f"{name} {as_mean(values, 3)}" for name, values in columns.items()), sep="; ")
        print("  Dice", as_quartiles(columns["Dice"], 3), "missed", (columns["Dice"] == 0).sum())


def frames(args):
    """These frames have no labels, so the outlines are drawn to be looked at."""
    for path in sorted((args.data / "singles/angiography/images").iterdir()):
        pixels = read(path).pixels
        found = disc.find_disc(pixels, weights=args.weights)
        print(path.stem, f"{found.confidence:.2f}" if found else "no disc")
        if found and args.overlays:
            shown = np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels.copy()
            edge = cv2.dilate(found.mask.view(np.uint8), np.ones((5, 5))) > found.mask
            shown[edge] = 0, 255, 0
            write_image(args.overlays / f"{path.stem}.png", shown)


def errors(method, pairs, measure, side, weights):
    found, seconds = [], []
    for pair in pairs:
        (fixed, step, size), (moving, moving_step, _) = map(read_reduced, (pair.fixed, pair.moving))
        start = time.process_time()
        transform = method.propose(fixed.pixels, moving.pixels, weights=weights)
        seconds.append(time.process_time() - start)
        if transform is None:
            found.append(np.inf)
            continue
        landed = transform.to_fixed((pair.moving_points + 0.5) / moving_step - 0.5)
        found.append(measure((landed + 0.5) * step - 0.5, pair.fixed_points, size, side))
    print(f"median {np.median(seconds):.3f} s of processor time a pair")
    categories = np.array([pair.category for pair in pairs])
    found = np.array(found)
    return {"all": found} | {name: found[categories == name] for name in np.unique(categories)}


def disc_method(args):
    pairs = read_pairs(args.data / "pairs/late-phase")
    for name, found in errors(disc, pairs, metrics.rmse, 256, args.weights).items():
        print(name, "RMSE", as_quartiles(found, 2), f"within 10: {np.mean(found <= 10):.2f}")


def keypoint_method(args):
    pairs = read_pairs(args.data / "pairs/fire")
    for name, found in errors(keypoint, pairs, metrics.mean_error, 512, args.weights).items():
        print(
            name, f"AUC {metrics.auc(found):.3f}", as_quartiles(found, 2), f"max {found.max():.1f}"
        )


if __name__ == "__main__":
    parts = {"discs": discs, "frames": frames, "disc": disc_method, "keypoint": keypoint_method}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--overlays", type=Path, help="a folder for the frames' outlines")
    args = parser.parse_args()
    for part in args.parts:
        parts[part](args)
