"""Make review.png, the README's picture of the review page. Needs Chromium on PATH.

    python docs/images/screenshot.py

The images are simulated visits and angiograms of skimage.data.retina() (CC0), and drawn eyes.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright
from skimage.data import retina

import fundusreg
from fundusreg.io.write import write_image
from fundusreg.report.folder import write_result
from fundusreg.simulation import devices
from fundusreg.simulation.camera import Camera
from fundusreg.simulation.drawing import draw_pair, draw_retina
from fundusreg.simulation.tissue import dissect


def pairs():
    """Yield (id, fixed, moving)."""
    photograph, rng = retina(), np.random.default_rng(0)
    camera = Camera(1024, 48.0, (-2.0, 1.0), 7.0)
    scene = devices.angiogram(dissect(photograph), camera, rng)
    angiogram = devices.expose(scene, camera, rng, level=80, noise=0.02)
    yield "simulated-angiogram", photograph, angiogram
    yield "wrong-eye", draw_retina(0), draw_retina(1)
    for seed in range(8):
        pair = draw_pair(seed, shift=0.05 + 0.04 * seed)
        yield f"drawn-eye-{seed + 1}", pair.fixed, pair.moving


def photograph_page(link, target):
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 740})
        page.goto(link)
        for key, count in ("r", 1), ("a", 2), ("a", 3):
            if key == "a":
                page.click(f"#rows li:has-text('drawn-eye-{count}')")
            page.wait_for_function("() => review?.view")
            page.keyboard.press(key)
            page.wait_for_selector(f"#count:has-text('{count} of')")
        page.click("#rows li:has-text('simulated-angiogram')")
        page.wait_for_function("() => review.view")
        page.keyboard.press("2")
        page.wait_for_selector("#message", state="hidden")
        page.screenshot(path=target)
    Image.open(target).convert("RGB").save(target, optimize=True)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        study = Path(scratch, "study")
        for name, *images in pairs():
            paths = [Path(scratch, f"{name}-{side}.png") for side in range(2)]
            for path, pixels in zip(paths, images, strict=True):
                write_image(path, pixels)
            result = fundusreg.register(*paths)
            write_result(study / name, result, *paths, pair_id=name, transforms_only=True)
        command = [sys.executable, "-m", "fundusreg", "review", study]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                link = next(line for line in server.stdout if line.startswith("http"))
                photograph_page(link.strip(), Path(__file__).with_name("review.png"))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
