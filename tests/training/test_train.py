# ruff: noqa: E402
import csv
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from fundusreg.errors import InputError
from fundusreg.io.write import write_image
from fundusreg.networks.model import load
from fundusreg.training import loop, segmenting
from fundusreg.training.settings import Network, Recipe, settings_for
from fundusreg.training.sources import load_data
from fundusreg.training.train import build, train

TINY = ("--size", 64, "--width", 2, "--steps", 2, "--batch", 2)


def tiny(network, recipe=Recipe.COMPACT, **changes):
    return settings_for(network, recipe, **{"size": 64, "width": 2, "batch": 2} | changes)


@pytest.mark.parametrize("recipe", Recipe)
@pytest.mark.parametrize("network", list(Network)[1:])
def test_the_written_network_agrees_with_pytorch(network, recipe, singles, tmp_path, run):
    status, out, _ = run("train", network, singles, "-o", tmp_path, "--recipe", recipe, *TINY)
    assert status == 0
    assert "4 single images" in out
    assert (tmp_path / f"{network}-loss.png").exists()
    model, written = build(tiny(network, recipe)).eval(), load(network, tmp_path)
    model.load_state_dict(torch.load(tmp_path / f"{network}.checkpoint")["model"])
    images = torch.rand(2, written.channels, 64, 64, generator=torch.manual_seed(0))
    with torch.no_grad():
        expected = model(images).sigmoid() if network.segments else model(images)
    np.testing.assert_allclose(written(images.numpy()), expected, atol=2e-3)


def test_defaults_are_the_papers():
    unet, fine, rigid = (
        settings_for(Network(name)) for name in ("disc-colour", "disc-fine", "keypoint-rigid")
    )
    assert (unet.size, unet.optimiser, unet.rate) == (256, "sgd", 1e-3)
    assert (fine.size, fine.optimiser, fine.rate, fine.batch) == (256, "adam", 1e-3, 16)
    assert (rigid.size, rigid.optimiser, rigid.rate, rigid.batch) == (512, "radam", 1e-4, 16)
    model = build(fine)
    assert [layer.out_features for layer in model.head[::2]] == [512, 256, 64, 6]
    # ResNet-18 has 11,176,512 weights before its classifier, with three input channels.
    assert sum(p.numel() for p in model.features.parameters()) == 11_176_512 - 64 * 7 * 7


def test_an_interrupted_run_ends_where_an_unbroken_one_does(singles, tmp_path, monkeypatch):
    settings = tiny(Network.DISC_COLOUR, steps=6)
    data = load_data([singles], settings)
    unbroken = train(data, settings, tmp_path / "unbroken")
    calls, mask_loss = [], segmenting.mask_loss

    def killed_at_the_fourth(model, batch):
        calls.append(1)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return mask_loss(model, batch)

    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", -1)
    monkeypatch.setattr(segmenting, "mask_loss", killed_at_the_fourth)
    with pytest.raises(KeyboardInterrupt):
        train(data, settings, tmp_path)
    assert train(data, settings, tmp_path) == pytest.approx(unbroken)
    assert len(calls) == 7
    with pytest.raises(InputError, match="differs in seed"):
        train(data, tiny(Network.DISC_COLOUR, steps=6, seed=1), tmp_path)
    with pytest.raises(InputError, match="differs in data"):
        train(load_data([singles], settings, {"eye0"}), settings, tmp_path)


def test_a_checkpoint_that_holds_code_is_not_run(singles, tmp_path, run):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "disc-colour.checkpoint").write_bytes(pickle.dumps(Touch(), protocol=2))
    status, _, err = run("train", "disc-colour", singles, "-o", tmp_path, *TINY)
    assert (status, "not a checkpoint" in err) == (2, True)
    assert not (tmp_path / "ran").exists()


def test_training_learns(singles, tmp_path):
    settings = tiny(Network.KEYPOINT_AFFINE, width=4, steps=60, batch=4, rate=0.02)
    losses = train(load_data([singles], settings), settings, tmp_path)
    assert np.mean(losses[-10:]) < 0.7 * np.mean(losses[:10])


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("0002-points.csv", "1 1 2 2\n50 50 52 52\n99 99 100 100", "collinear"),
        ("0002-points.csv", "1 1 2 2\n50 9 52 9", "has 2 landmarks"),
        ("0002-points.csv", "1 1 2 2\n50 9 52 9\n9 900 9 90", "outside its image"),
        ("0002-fixed_disc.png", np.zeros((10, 10), np.uint8), "is 10 × 10 px"),
        ("0002-moving.png", np.zeros((99, 99), np.uint8), "blank"),
        ("0002-moving.png", "no image", "not an image"),
    ],
)
def test_a_bad_row_is_named_before_training(file, content, cause, table, tmp_path, run):
    copy = shutil.copytree(table.parent, tmp_path / "pairs")
    if isinstance(content, str):
        (copy / file).write_text(content)
    else:
        write_image(copy / file, content)
    status, _, err = run("train", "disc-fine", copy / "pairs.csv", "-o", tmp_path / "out", *TINY)
    assert status == 2
    assert "line 3" in err
    assert cause in err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("option", "cause"),
    [(("--size", 100), "multiple of 32"), (("--device", "abacus"), "--device abacus")],
)
def test_bad_options_are_refused(option, cause, singles, tmp_path, run):
    status, _, err = run("train", "disc-fine", singles, "-o", tmp_path, *TINY, *option)
    assert (status, cause in err) == (2, True)


def test_a_missing_extra_is_named(singles, tmp_path, run, monkeypatch):
    monkeypatch.setattr("fundusreg.training.extra.find_spec", lambda name: None)
    status, _, err = run("train", "disc-fine", singles, "-o", tmp_path)
    assert (status, "'train' extra" in err) == (2, True)


def test_a_landmark_just_past_the_frame_is_kept(table, tmp_path):
    copy = shutil.copytree(table.parent, tmp_path / "pairs")
    (copy / "0002-points.csv").write_text("1 1 2 2\n50 9 52 9\n9 262 9 250")
    assert len(load_data([copy], tiny(Network.DISC_FINE)).pairs) == 8


@pytest.fixture
def no_curves(monkeypatch):
    monkeypatch.setattr("fundusreg.training.train.write_loss_curve", lambda *_: None)


def read_scores(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.usefixtures("no_curves")
def test_luos_experiment_scores_each_pair_once_with_its_eye_held_out(table, tmp_path, run):
    options = ("--folds", 2, "--unet-steps", 1, "--unet-recipe", "compact", "--subgroup", "lesion")
    status, out, _ = run("experiment", "disc", table, "-o", tmp_path, *options, *TINY[:6])
    assert status == 0
    assert "TS against TD" in out
    assert "| TD-A | lesion" in out
    scores = read_scores(tmp_path / "scores.csv")
    eye = {row["id"]: row["eye"] for row in read_scores(table)}
    assert len(scores) == 8 * 6
    assert len({(eye[row["id"]], row["set"]) for row in scores}) == 4
    assert (tmp_path / "boxplots.png").exists()


@pytest.mark.parametrize("recipe", Recipe)
@pytest.mark.usefixtures("no_curves")
def test_pengs_experiment_scores_only_held_out_pairs(recipe, singles, tmp_path, run):
    options = ("--pairs", 8, "--recipe", recipe, *TINY[:6])
    status, out, _ = run("experiment", "keypoint", singles, "-o", tmp_path, *options)
    assert status == 0
    assert out.strip() == (tmp_path / "tables.md").read_text(encoding="utf-8").strip()
    scores = read_scores(tmp_path / "scores.csv")
    assert {row["set"] for row in scores} == {"validation", "test"}
    assert len({row["method"] for row in scores}) == 7
