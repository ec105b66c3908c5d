import json

import numpy as np
import pytest

from fundusreg.io.tables import read_table
from fundusreg.io.write import write_image
from fundusreg.simulation.drawing import draw_pair


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, pair = tmp_path_factory.mktemp("pairs"), draw_pair(0)
    images = {"a": pair.fixed, "b": pair.moving, "blank": np.zeros((64, 64), np.uint8)}
    for name, pixels in (images | {"all": np.ones((512, 512), bool)}).items():
        write_image(folder / f"{name}.png", pixels)
    points = np.c_[pair.fixed_points, pair.moving_points][::200]
    for name, values in (
        ("true", points),
        ("off", points + np.array([12.5, 0, 0, 0])),
        ("big", 3 * points),
    ):
        np.savetxt(folder / f"{name}.txt", values)
    return folder


def evaluate(run, data, out, rows, *options):
    (data / "pairs.csv").write_text(
        "\n".join(["id,fixed,moving,points,category,fixed_lesion", *rows])
    )
    return run("evaluate", data, "-o", out, *options)


def test_figures_and_files(run, data, tmp_path):
    rows = [
        "ok,a.png,b.png,true.txt,S",
        "off,a.png,b.png,off.txt,S",
        "no,a.png,blank.png,true.txt,$P_$",
    ]
    status, out, _ = evaluate(run, data, tmp_path, rows)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert status == 0 and "Wrong accepts: 1 off" in out
    assert summary["all"]["auc"] == pytest.approx((1 + 13 / 25) / 3)
    assert summary["mean_category_auc"] == pytest.approx((1 + 13 / 25) / 4)
    assert summary["all"]["worst_error_px"] is None
    table = read_table(tmp_path / "scores.csv", ["id"])
    assert [row["verdict"] for row in table.rows] == ["accept", "accept", "reject"]
    assert (tmp_path / "success.png").read_bytes().startswith(b"\x89PNG")


def test_swap_and_size(run, data, tmp_path):
    evaluate(run, data, tmp_path, ["off,a.png,b.png,off.txt"], "--swap", "--size", 256)
    (row,) = read_table(tmp_path / "scores.csv", ["id"]).rows
    assert row.number("landmark_error_px") == pytest.approx(12.5 * 1.05 / 2, abs=0.2)


def test_lesions_are_ignored_only_on_request(run, data, tmp_path):
    rows = ["hidden,a.png,b.png,true.txt,,all.png"]
    assert "Verdicts: 1 accept" in evaluate(run, data, tmp_path, rows)[1]
    assert "Verdicts: 1 accept" not in evaluate(run, data, tmp_path, rows, "--ignore-lesions")[1]


def test_a_bad_pair_fails_alone(run, data, tmp_path):
    rows = ["ok,a.png,b.png,true.txt", "big,a.png,b.png,big.txt"]
    status, out, error = evaluate(run, data, tmp_path, rows)
    assert status == 2 and "1 accept, 0 review, 0 reject, 1 error" in out
    assert "line 3: some fixed landmarks lie outside" in error
