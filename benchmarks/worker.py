"""Run one tool on a list of pairs, for peers.py. It needs only that tool's own environment.

Reads {"tool", "pairs"} as JSON from the first file, and writes where each pair's moving landmarks
landed to the second. Each pair is timed from files to transform, after one untimed pair.
"""

import json
import resource
import sys
import time
from pathlib import Path

import cv2
import numpy as np


def fundusreg():
    import fundusreg

    def run(fixed, moving):
        result = fundusreg.register(fixed, moving)
        return result.estimate and result.transform.to_fixed, result.verdict, result.error_px

    return run


def retinalysis():
    from rtnls_registration import Registration

    registration = Registration()

    def run(fixed, moving):
        images = (cv2.cvtColor(cv2.imread(path), cv2.COLOR_BGR2RGB) for path in (moving, fixed))
        return registration(*images).apply, "accept", np.inf

    return run


def sift():
    """The usual recipe: green channel at up to 1024 px, CLAHE, ratio test, RANSAC homography."""
    detector, clahe = cv2.SIFT_create(5000), cv2.createCLAHE(2.0, (8, 8))

    def describe(path):
        green = cv2.imread(path)[..., 1]
        scale = min(1.0, 1024 / max(green.shape))
        small = cv2.resize(green, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        keys, descriptors = detector.detectAndCompute(clahe.apply(small), None)
        return (np.array([key.pt for key in keys]) + 0.5) / scale - 0.5, descriptors, scale

    def run(fixed, moving):
        (targets, known, scale), (sources, sought, _) = describe(fixed), describe(moving)
        matches = cv2.BFMatcher().knnMatch(sought, known, k=2)
        good = [a for a, b in matches if a.distance < 0.8 * b.distance]
        sources, targets = sources[[m.queryIdx for m in good]], targets[[m.trainIdx for m in good]]
        matrix, _ = cv2.findHomography(sources, targets, cv2.RANSAC, 3 / scale)
        if matrix is None:
            return None, "reject", np.inf
        return lambda points: cv2.perspectiveTransform(points[None], matrix)[0], "accept", np.inf

    return run


def attempt(run, pair):
    start, reason = time.perf_counter(), ""
    try:
        to_fixed, verdict, bound = run(pair["fixed"], pair["moving"])
    except Exception as error:  # A tool that raises has failed this pair only.
        to_fixed, verdict, bound, reason = None, "reject", np.inf, repr(error)
    seconds = time.perf_counter() - start
    points = np.array(pair["points"])
    landed = np.asarray(to_fixed(points)) if to_fixed else np.full_like(points, np.nan)
    told = {"verdict": verdict, "reason": reason, "bound": bound, "seconds": seconds}
    return {"landed": landed.tolist(), "told": told}


def peak_megabytes():
    """This process's peak resident memory. Linux's getrusage would count the parent's too."""
    if sys.platform == "linux":
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main():
    job = json.loads(Path(sys.argv[1]).read_text())
    run = {"fundusreg": fundusreg, "retinalysis": retinalysis, "sift": sift}[job["tool"]]()
    attempt(run, job["pairs"][0])
    results = [attempt(run, pair) for pair in job["pairs"]]
    Path(sys.argv[2]).write_text(json.dumps({"results": results, "peak_mb": peak_megabytes()}))


if __name__ == "__main__":
    main()
