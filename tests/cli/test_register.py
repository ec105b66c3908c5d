import json

import numpy as np
import pytest

from fundusreg import load_transform, read
from fundusreg.io.write import write_image
from fundusreg.simulation.drawing import draw_pair


@pytest.fixture
def files(tmp_path):
    pair = draw_pair(0)
    write_image(tmp_path / "a.png", pair.fixed)
    write_image(tmp_path / "b.png", pair.moving)
    return tmp_path / "a.png", tmp_path / "b.png"


def test_an_accepted_pair_writes_its_folder(run, files, tmp_path):
    status, out, _ = run("register", *files, "-o", tmp_path / "out")
    assert (status, out[:7]) == (0, "accept:")
    transform = load_transform(tmp_path / "out/transform.json")
    warped = read(tmp_path / "out/warped.png").pixels
    assert np.array_equal(warped, transform.warp(read(files[1]).pixels))
    assert json.loads((tmp_path / "out/result.json").read_text())["verdict"] == "accept"


def test_review_and_reject_have_their_own_statuses(run, files, tmp_path):
    assert run("register", *files, "-o", tmp_path / "out", "--model", "rigid")[0] == 3
    write_image(files[1], np.zeros((200, 200), np.uint8))
    assert run("register", *files, "-o", tmp_path / "out")[0] == 1
    assert not (tmp_path / "out/transform.json").exists()


def test_an_input_is_never_overwritten(run, files, tmp_path):
    moving = files[1].rename(tmp_path / "warped.png")
    before = moving.read_bytes()
    status, _, error = run("register", files[0], moving, "-o", tmp_path)
    assert (status, "warped.png" in error) == (2, True)
    assert moving.read_bytes() == before
    assert not (tmp_path / "result.json").exists()


def test_a_missing_file_gives_one_message_and_no_folder(run, files, tmp_path):
    status, _, error = run("register", files[0], tmp_path / "gone.png", "-o", tmp_path / "out")
    assert (status, error.count("\n"), "gone.png" in error) == (2, 1, True)
    assert not (tmp_path / "out").exists()
