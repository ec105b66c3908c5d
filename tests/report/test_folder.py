import base64
import json
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

from fundusreg import InputError, read
from fundusreg.geometry import Linear
from fundusreg.io.write import write_image
from fundusreg.report import display, folder
from fundusreg.report.folder import load_result, read_summary, write_result
from fundusreg.report.sources import find_options, find_sources


def contents(path):
    return {file.name: file.read_bytes() for file in path.iterdir()}


def layers(report):
    found = re.findall(r"data:image/jpeg;base64,([\w+/=]+)", report.read_text("utf-8"))
    return [cv2.imdecode(np.frombuffer(base64.b64decode(x), np.uint8), 0) for x in found]


def test_a_result_comes_back_as_it_was_written(result, pair, files, tmp_path):
    names = write_result(tmp_path / "out", result, *files)
    assert sorted(names) == sorted(contents(tmp_path / "out"))
    loaded = load_result(tmp_path / "out")
    bare = {"estimate": None, "evidence": None}
    assert replace(loaded, **bare) == replace(result, **bare)
    assert np.array_equal(loaded.evidence.points, result.evidence.points)
    assert np.array_equal(loaded.evidence.agrees, result.evidence.agrees)
    warped = read(tmp_path / "out" / "warped.png").pixels
    assert np.array_equal(warped, result.transform.warp(pair.moving))
    assert np.array_equal(warped, loaded.transform.warp(pair.moving))


@pytest.mark.parametrize(("dtype", "name"), [("uint16", "warped.png"), ("float32", "warped.tif")])
def test_the_warped_image_keeps_its_depth(result, pair, tmp_path, dtype, name):
    moving = pair.moving[..., 1].astype(dtype) * 16
    write_result(tmp_path, result, pair.fixed, moving)
    warped = read(tmp_path / name).pixels
    assert warped.dtype == dtype
    assert np.array_equal(warped, result.transform.warp(moving))
    assert 60 < layers(tmp_path / "report.html")[1][200:300, 200:300].mean() < 200


def test_names_of_files_and_folders_stay_in_one_file(result, files, tmp_path):
    write_result(out := tmp_path / "Doe_Jane_result", result, *files)
    assert [name for name, data in contents(out).items() if b"Doe_Jane" in data] == ["inputs.json"]
    assert re.fullmatch("pair-[0-9a-f]{8}", read_summary(out).id)


def test_a_text_bar_is_blank_in_every_picture(result, pair, tmp_path):
    export = np.pad(pair.fixed, ((0, 100), (0, 0), (0, 0)))
    cv2.putText(export, "DOE, JANE 01.02.1950", (10, 570), 0, 0.8, (255, 255, 255), 2)
    same = Linear(np.eye(2, 3), fixed_size=(512, 612), moving_size=(512, 612))
    write_result(tmp_path, replace(result, estimate=same), export, export)
    pictures = [read(tmp_path / name).pixels for name in ("warped.png", "checkerboard.jpg")]
    brightest = [image[530:].max() for image in pictures + layers(tmp_path / "report.html")]
    assert len(brightest) == 4
    assert max(brightest) < 10


def test_a_rerun_leaves_nothing_of_the_earlier_result(result, rejected, files, tmp_path):
    out = tmp_path / "out"
    write_result(out, result, *files)
    write_result(out, result, *files, transforms_only=True)
    assert set(contents(out)) == {"result.json", "transform.json", "evidence.json", "inputs.json"}
    write_result(out, rejected, *files)
    assert set(contents(out)) == {"result.json", "report.html", "inputs.json"}
    assert json.loads((out / "result.json").read_text())["error_px"] is None
    assert load_result(out).estimate is None


def test_a_failed_write_changes_nothing(result, rejected, files, tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    write_result(tmp_path / "out", rejected, *files)
    before = contents(tmp_path / "out")
    monkeypatch.setattr(folder, "write_image", full)
    with pytest.raises(OSError, match="No space"):
        write_result(tmp_path / "out", result, *files)
    assert contents(tmp_path / "out") == before


@pytest.mark.parametrize("as_mask", [False, True])
def test_an_input_is_neither_replaced_nor_removed(result, rejected, files, tmp_path, as_mask):
    write_result(out := tmp_path / "out", result, *files)
    before, warped = contents(out), out / "warped.png"
    moving, options = (files[1], {"ignore_fixed": warped}) if as_mask else (warped, {})
    for outcome in result, rejected:
        with pytest.raises(InputError, match="is an input"):
            write_result(out, outcome, files[0], moving, options=options)
    assert contents(out) == before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "Upgrade fundusreg"),
        ("fundusreg-result", "other", "not a fundusreg result"),
        ('"verdict"', '"', "damaged"),
    ],
)
def test_a_newer_or_damaged_result_is_refused(study, old, new, message):
    path = study / "good" / "result.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        load_result(path.parent)


def test_images_are_found_again_after_a_move_but_not_after_a_change(result, pair, tmp_path):
    paths = [tmp_path / "a" / name for name in ("fixed.png", "moving.png", "mask.png")]
    for path in paths:
        write_image(path, pair.fixed)
    options = {"model": "affine", "ignore_moving": paths[2]}
    write_result(tmp_path / "a" / "out", result, *paths[:2], options=options, transforms_only=True)
    home = (tmp_path / "a").rename(tmp_path / "b").resolve()
    assert find_options(home / "out") == ("affine", [None, home / "mask.png"])
    (home / "mask.png").unlink()
    assert find_sources(home / "out").moving == home / "moving.png"
    write_image(home / "moving.png", pair.moving)
    with pytest.raises(InputError, match="moving image has changed"):
        find_sources(home / "out")


def test_a_large_noisy_pair_gives_a_report_under_two_megabytes(result, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (1456, 1456, 3), np.uint8)
    same = Linear(np.eye(2, 3), fixed_size=(1456, 1456), moving_size=(1456, 1456))
    write_result(tmp_path, replace(result, estimate=same), noise, noise)
    assert (tmp_path / "report.html").stat().st_size < 2_000_000


def test_a_preview_of_a_reduced_copy_puts_a_spot_where_the_transform_does():
    transform = Linear(
        [[1.1, 0.2, -90], [-0.2, 1.1, 40]], fixed_size=(900, 600), moving_size=(800, 640)
    )
    moving = np.zeros((640, 800), np.uint8)
    moving[300:340, 400:440] = 255
    moments = cv2.moments(display.preview(display.shrink(moving, 400), transform, 300))
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    assert (centre + 0.5) * 3 - 0.5 == pytest.approx(transform.to_fixed([419.5, 319.5]), abs=0.1)


def test_a_notebook_shows_the_verdict_and_a_picture(result, rejected, pair):
    for outcome in result, rejected:
        shown = replace(outcome, reason="a < b", previews=(pair.fixed, pair.moving[..., 1]))
        html = shown._repr_html_()
        assert f">{outcome.verdict}<" in html
        assert "a &lt; b" in html
        assert '<img src="data:image/jpeg' in html
