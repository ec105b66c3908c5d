import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from PIL import Image

import fundusreg
from fundusreg import Registration, Verdict
from fundusreg.geometry import Linear
from fundusreg.io.write import write_image
from fundusreg.registration import prepare as preparing
from fundusreg.report.decisions import Choice, decide
from fundusreg.simulation.camera import Camera, shared_points
from fundusreg.simulation.drawing import draw_retina, draw_view
from fundusreg.studies.series import align

CAMERAS = [Camera(320, 45, (3 + n, n % 2 * 2), roll=2 * n) for n in range(5)]


@pytest.fixture(scope="module")
def views():
    return [draw_view(0, camera, visit) for visit, camera in enumerate(CAMERAS)]


@pytest.fixture
def files(views, tmp_path):
    paths = [tmp_path / f"Jane Doe {number}.png" for number in range(3)]
    for path, view in zip(paths, views, strict=False):
        write_image(path, view)
    return paths


@pytest.fixture
def meddle(views, monkeypatch):
    """Change what `register` says of chosen (fixed, moving) views."""

    def apply(changes):
        def register(fixed, moving, **options):
            pair = tuple(
                next(
                    n for n, view in enumerate(views) if np.array_equal(view, image.working.pixels)
                )
                for image in (fixed, moving)
            )
            return changes.get(pair, lambda r: r)(fundusreg.register(fixed, moving, **options))

        monkeypatch.setattr(align, "register", register)

    return apply


def rejected(result):
    return Registration(Verdict.REJECT, "No match.")


def unconfirmed(result):
    return replace(result, verdict=Verdict.REVIEW)


def shifted(result):
    shift = Linear([[1, 0, 9], [0, 1, 0]], fixed_size=(320, 320), moving_size=(320, 320))
    return replace(result, estimate=result.transform.then(shift))


def error(transform, fixed, moving):
    points = shared_points(fixed, moving, margin=0.08)
    return np.linalg.norm(transform.to_fixed(fixed.carry(points, moving)) - points, axis=1).mean()


def test_all_land_on_the_reference_and_each_is_read_once(views, monkeypatch):
    reads, read = [], preparing.read_reduced
    monkeypatch.setattr(preparing, "read_reduced", lambda *a, **k: reads.append(a) or read(*a, **k))
    series = fundusreg.register_series(views, reference=2)
    assert len(reads) == len(views)
    assert series.paths == [(0, 2), (1, 2), (2,), (3, 2), (4, 2)]
    for transform, camera in zip(series.transforms, CAMERAS, strict=True):
        assert error(transform, CAMERAS[2], camera) < 0.5
    assert {index for loop in series.loops if loop.closed for index in loop.images} == {0, 1, 3, 4}


def test_an_image_that_fails_directly_goes_through_another():
    cameras = [Camera(384, 36, (x, 0)) for x in (-15, 15, 0)]
    series = fundusreg.register_series([draw_view(0, c, n) for n, c in enumerate(cameras)])
    assert series.paths[1] == (1, 2, 0)
    assert "image 3" in series.results[1].reason
    assert error(series.results[1].transform, *cameras[:2]) < 1.5


def test_a_path_is_no_longer_than_it_must_be(views, meddle):
    meddle({(0, 2): rejected, (0, 3): rejected, (0, 4): rejected, (1, 4): rejected})
    series = fundusreg.register_series(views)
    assert series.paths[2:4] == [(2, 1, 0), (3, 1, 0)]
    assert len(series.paths[4]) == 4
    assert error(series.transforms[4], CAMERAS[0], CAMERAS[4]) < series.results[4].error_px


def test_a_path_keeps_to_the_model(views, meddle):
    meddle({(0, 2): rejected})
    series = fundusreg.register_series(views[:3], model="affine")
    assert (series.paths[2], series.transforms[2].model) == ((2, 1, 0), "affine")


def test_a_wrong_accept_is_caught_by_loops(views, meddle):
    meddle({(0, 2): shifted, (0, 4): rejected})
    series = fundusreg.register_series(views)
    assert series.left_out == [2]
    assert series.results[2].verdict == "review"
    assert series.results[2].error_px > 9
    assert 2 not in series.paths[4]


def test_one_open_loop_puts_both_of_its_images_in_doubt(views, meddle):
    meddle({(0, 2): shifted})
    assert fundusreg.register_series(views[:3]).left_out == [1, 2]


def test_nothing_goes_through_a_review_until_a_person_confirms_it(files, meddle, tmp_path):
    out = tmp_path / "out"
    meddle({(0, 1): unconfirmed, (0, 2): rejected})
    assert fundusreg.register_series(files, out).left_out == [1, 2]
    assert not (out / "stack.tif").exists()
    decide(out / "image-02", Choice.ACCEPTED)
    assert fundusreg.register_series(files, out).paths[2] == (2, 1, 0)
    assert len(tifffile.imread(out / "stack.tif")) == 3
    with (out / "results.csv").open() as file:
        rows = [(r["verdict"], r["final_verdict"], r["through"]) for r in csv.DictReader(file)]
    assert rows[1:] == [("review", "accept", ""), ("accept", "accept", "image-02")]
    decide(out / "image-02", Choice.REJECTED)
    assert fundusreg.register_series(files, out, transforms_only=True).left_out == [1, 2]


def test_the_command_writes_the_stack_and_names_a_stranger(files, views, run, tmp_path):
    out, stranger = tmp_path / "out", tmp_path / "other.png"
    write_image(stranger, draw_retina(1, 320))
    status, printed, _ = run(
        "series", files[0], stranger, *files[1:], "-o", out, "--reference", files[1]
    )
    assert (status, f"Left out: {stranger}\n" in printed) == (1, True)
    assert not (out / "image-02/transform.json").exists()
    assert json.loads((out / "series.json").read_text())["stack"] == [
        "image-01",
        "image-03",
        "image-04",
    ]
    stack = tifffile.imread(out / "stack.tif")
    assert np.array_equal(stack[1], views[1])
    transform = fundusreg.load_transform(out / "image-04/transform.json")
    assert np.array_equal(stack[2], transform.warp(views[2]))
    with Image.open(out / "flicker.gif") as flicker:
        assert flicker.n_frames == 3
    assert not any("Jane" in page.read_text("utf-8") for page in out.rglob("report.html"))

    assert run("series", *files[:2], "-o", out)[0] == 0
    assert sorted(path.name for path in out.glob("image-*")) == ["image-01", "image-02"]


@pytest.mark.parametrize("is_colour", [False, True])
def test_the_stack_keeps_values_and_scale(views, tmp_path, is_colour):
    deep = fundusreg.Image(views[0][..., 1].astype(np.uint16) * 200, spacing_mm=(0.04, 0.04))
    fundusreg.register_series([deep, views[1] if is_colour else views[1][..., 1]], tmp_path)
    with tifffile.TiffFile(tmp_path / "stack.tif") as file:
        assert file.pages[0].resolution == pytest.approx((25, 25))
        assert np.array_equal(np.atleast_3d(file.asarray()[0])[..., 0], deep.pixels)


def test_bad_input_gets_a_message_and_no_folder(files, run, tmp_path):
    for images, cause in ([files[0]], "2 to 500"), ([files[0], "gone.png"], "no such file"):
        status, _, message = run("series", *images, "-o", tmp_path / "out")
        assert (status, cause in message, (tmp_path / "out").exists()) == (2, True, False)
    with pytest.raises(fundusreg.InputError, match="0 to 2"):
        fundusreg.register_series(files, reference=3)
