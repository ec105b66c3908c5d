import cv2
import numpy as np
import pytest

import fundusreg
from fundusreg.io.tables import read_table
from fundusreg.io.write import write_image
from fundusreg.report.decisions import Choice, decide
from fundusreg.simulation.drawing import draw_pair


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Two cracks in the fixed image, of which the moving one shows the first."""
    folder, pair = tmp_path_factory.mktemp("cracks"), draw_pair(0)
    lines = np.array([[[180, 230], [280, 230]], [[200, 290], [250, 290]]])
    images = {"Smith_icga": pair.fixed, "Smith_mc": pair.moving, "none": np.zeros((512, 512), "u1")}
    for name, drawn in ("two", lines), ("one", pair.to_moving(lines[:1])):
        images[name] = cv2.polylines(images["none"].copy(), np.rint(drawn).astype("i4"), False, 255)
    for name, pixels in images.items():
        write_image(folder / f"{name}.png", pixels)
    return folder


@pytest.fixture
def compare(run, data, tmp_path, monkeypatch):
    monkeypatch.chdir(data)
    return lambda line: run("compare", *line.split(), "-o", tmp_path)


PAIR = "Smith_icga.png Smith_mc.png"
MASKED = f"{PAIR} --fixed-lesion two.png --moving-lesion one.png"


def rows(path, key):
    return {row[key]: row for row in read_table(path, [key]).rows}


def test_agreement_then_a_change_map_in_the_same_folder(compare, tmp_path):
    status, out, _ = compare(f"{MASKED} --spacing-mm 0.02 --id eye1")
    row = rows(tmp_path / "comparison.csv", "id")["eye1"]
    assert status == 0 and "nominal, as given" in out
    assert (row["fixed_only"], row["moving_only"], row["fixed_length_mm"]) == ("1", "0", "3.0")
    assert row.number("line_recall") == pytest.approx(2 / 3, abs=0.01)
    assert set(rows(tmp_path / "lesions.csv", "seen_in")) == {"both", "fixed"}
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "line_recall" in page and "Smith" not in page
    assert compare(PAIR)[0] == 0
    assert fundusreg.read(tmp_path / "change.tif").size == (512, 512)
    assert not (tmp_path / "lesions.csv").exists()


def test_visits_by_sector(compare, tmp_path):
    assert compare(f"{MASKED} --fovea 230 230 --laterality OD --spacing-mm 0.02")[0] == 0
    inferior = rows(tmp_path / "etdrs.csv", "sector")["inner_inferior"]
    assert inferior.number("growth_mm2") == pytest.approx(-51 * 0.02**2)


def test_a_rejected_pair_is_not_measured(compare, tmp_path):
    status, out, _ = compare("Smith_icga.png none.png --confirm")
    assert status == 1 and "Nothing was measured" in out
    assert (tmp_path / "report.html").exists() and not (tmp_path / "comparison.csv").exists()


def test_an_input_in_the_folder_is_kept(run, data, tmp_path):
    kept = tmp_path / "warped_lesion.png"
    kept.write_bytes((data / "one.png").read_bytes())
    images = (data / name for name in PAIR.split())
    masks = "--fixed-mask", data / "two.png", "--moving-mask", kept
    status, _, error = run("compare", *images, *masks, "-o", tmp_path)
    assert status == 2 and "is an input" in error
    assert kept.read_bytes() == (data / "one.png").read_bytes()


def test_a_study_and_a_later_decision(compare, data, tmp_path):
    images = PAIR.replace(" ", ";")
    (data / "study.csv").write_text(
        "ID;Fixed;Moving;Fixed lesion;Moving lesion;Spacing mm\n"
        f"a;{images};two.png;one.png;0,02\n"
        f"../b;{images};two.png;none.png;\n"
        "c;gone.png;Smith_mc.png;two.png;one.png;\n"
    )
    status, out, _ = compare("study.csv")
    assert status == 1 and "Measured 2 of 3" in out and "want of a scale: 1" in out
    results, study = rows(tmp_path / "results.csv", "id"), rows(tmp_path / "study.csv", "measure")
    assert results["c"]["verdict"] == "error" and "gone.png" in results["c"]["reason"]
    assert (study["lesion_sensitivity"]["value"], study["lesion_precision"]["value"]) == (
        "0.25",
        "1.0",
    )
    assert study["length_bias_mm"].number("value") == pytest.approx(-1, abs=0.03)
    assert (tmp_path / "bland_altman.png").exists()

    decide(tmp_path / results["../b"]["folder"], Choice.REJECTED)
    assert "1 rejected" in compare("study.csv")[1]
    assert rows(tmp_path / "study.csv", "measure")["lesion_sensitivity"]["value"] == "0.5"


def test_a_study_of_growth_through_an_earlier_frame(compare, data, tmp_path):
    row = f"{PAIR.replace(' ', ',')},two.png,none.png,Smith_icga.png"
    (data / "visits.csv").write_text(f"fixed,moving,fixed_mask,moving_mask,via,years\n{row},2\n")
    assert compare("visits.csv")[0] == 0
    assert rows(tmp_path / "study.csv", "measure")["mean_growth_px2_per_year"]["value"] == "-76.0"


@pytest.mark.parametrize(
    ("cells", "flags", "message"),
    [
        ("two.png,,", "", "line 2: needs a mask in both"),
        ("two.png,one.png,2.8", "", "line 2: axial_length is 2.8"),
        ("two.png,one.png,", "--axial-length 28", "give it as a column"),
        ("two.png,one.png,", "--model afine", "The model must be one of"),
    ],
)
def test_a_slip_in_the_table_is_refused_at_once(compare, data, tmp_path, cells, flags, message):
    header = "fixed,moving,fixed_lesion,moving_lesion,axial_length"
    (data / "bad.csv").write_text(f"{header}\n{PAIR.replace(' ', ',')},{cells}\n")
    status, _, error = compare(f"bad.csv {flags}")
    assert status == 2 and message in error and not list(tmp_path.iterdir())
