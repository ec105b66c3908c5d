import shutil
from dataclasses import replace

import numpy as np
import pytest

from fundusreg.geometry import fit_points
from fundusreg.io.tables import read_table, write_csv
from fundusreg.io.write import write_image
from fundusreg.registration.result import Evidence, Registration, Verdict
from fundusreg.report.decisions import DECISION_COLUMNS, decision_cells
from fundusreg.report.folder import write_result
from fundusreg.simulation.drawing import draw_pair


@pytest.fixture(scope="session")
def pair():
    return draw_pair(0)


@pytest.fixture(scope="session")
def result(pair):
    """The true transform, with evidence in the left half of the overlap only."""
    sizes = {"fixed_size": (512, 512), "moving_size": (512, 512)}
    transform = fit_points(pair.fixed_points, pair.moving_points, model="deformable", **sizes)
    points = np.mgrid[80:250:32, 110:400:32].reshape(2, -1).T.astype(float)
    evidence = Evidence(points, np.arange(len(points)) % 9 > 0, 32.0)
    return Registration(
        Verdict.ACCEPT, "The vessels match.", transform, 0.8, 0.85, "auto", evidence
    )


@pytest.fixture(scope="session")
def rejected():
    return Registration(Verdict.REJECT, "The images do not match.")


@pytest.fixture
def files(pair, tmp_path):
    """The pair on the disk, named as a device might name it."""
    paths = [tmp_path / "Doe_Jane" / f"Doe_Jane_{side}.png" for side in ("fixed", "moving")]
    for path, pixels in zip(paths, (pair.fixed, pair.moving), strict=True):
        write_image(path, pixels)
    return paths


@pytest.fixture
def study(files, result, rejected, tmp_path):
    """A batch's folder. Worst first, its ids are broken, lost, unsure, rough and good."""
    root, rows = tmp_path / "study", []
    results = {
        "good": result,
        "lost": rejected,
        "rough": replace(result, error_px=3.0),
        "unsure": replace(result, verdict=Verdict.REVIEW),
    }
    for name, outcome in results.items():
        write_result(root / name, outcome, *files, pair_id=name, transforms_only=True)
        cells = decision_cells(root / name, root)
        rows.append({"id": name, "verdict": outcome.verdict, "folder": name, **cells})
    rows.append({"id": "broken", "verdict": "error", "reason": "a.png: no such file."})
    write_csv(root / "results.csv", ["id", "verdict", "reason", "folder", *DECISION_COLUMNS], rows)
    return root


@pytest.fixture
def table(study):
    """Read a row of the study's results.csv, by id."""
    return lambda name: next(
        row for row in read_table(study / "results.csv", ["id"]).rows if row["id"] == name
    )


@pytest.fixture(scope="package")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("no Chromium on PATH, so the pages are not tested in a browser")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        playwright.expect.set_options(timeout=30_000)
        yield driver.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """A tab of laptop size. An error in one of its scripts fails the test."""
    tab, errors = browser.new_page(viewport={"width": 1366, "height": 700}), []
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
    yield tab
    tab.context.close()
    assert not errors
