import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fundusreg import InputError, load_transform
from fundusreg.geometry import MODELS, Curved, Linear, fit_points
from fundusreg.geometry.resample import grid

models, seeds = st.sampled_from(MODELS), st.integers(0, 10_000)
SIZES = {"fixed_size": (300, 240), "moving_size": (400, 400)}
FAR = grid(np.linspace(-900, 1200, 40), np.linspace(-900, 1200, 40)).reshape(-1, 2)
NEAR = grid(np.linspace(0, 299, 9), np.linspace(0, 239, 9)).reshape(-1, 2)


@given(models, seeds)
def test_points_come_back_from_anywhere(known, model, seed):
    transform = known(model, seed)
    assert transform.model == model
    assert np.abs(transform.to_fixed(transform.to_moving(FAR)) - FAR).max() < 0.005
    assert np.abs(transform.to_moving(transform.to_fixed(FAR)) - FAR).max() < 0.005


@given(seeds)
def test_a_fit_to_wild_points_in_one_corner_neither_folds_nor_runs_away(seed):
    rng = np.random.default_rng(seed)
    fixed = rng.uniform(0, 120, (30, 2))
    transform = fit_points(fixed, fixed + rng.normal(0, 5, (30, 2)), model="deformable", **SIZES)
    assert (np.linalg.det(transform.jacobian(FAR)) > 0).all()
    assert np.abs(transform.to_moving(FAR) - transform.base.to_moving(FAR)).max() < 250
    assert np.abs(transform.to_fixed(transform.to_moving(FAR)) - FAR).max() < 0.05


@given(models, seeds)
def test_each_model_recovers_a_member_of_its_family(known, model, seed):
    truth = known(model, seed)
    points = np.random.default_rng(seed).uniform(0, (299, 239), (400, 2))
    fitted = fit_points(points, truth.to_moving(points), model=model, noise_px=0.001, **SIZES)
    assert np.abs(fitted.to_moving(NEAR) - truth.to_moving(NEAR)).mean() < 0.02


@given(models, models, seeds)
def test_composition_applies_one_after_the_other(known, first, second, seed):
    a, b = known(first, seed), known(second, seed + 1).inverse()
    both = a.then(b)
    assert (both.moving_size, both.fixed_size) == (a.moving_size, b.fixed_size)
    assert both.to_fixed(NEAR) == pytest.approx(b.to_fixed(a.to_fixed(NEAR)), abs=1e-6)
    assert (both.matrix is None) == (a.matrix is None or b.matrix is None)


def test_transforms_between_other_images_do_not_compose(known):
    with pytest.raises(InputError, match="do not compose"):
        known("affine").then(known("affine"))


@pytest.mark.parametrize("model", MODELS)
def test_a_saved_transform_maps_the_same(known, model, tmp_path):
    one = known(model)
    for transform in one, one.inverse(), one.then(known("deformable", 1).inverse()):
        transform.save(tmp_path / "t.json")
        loaded = load_transform(tmp_path / "t.json")
        assert (loaded.model, loaded.fixed_size) == (transform.model, transform.fixed_size)
        assert loaded.to_moving(FAR) == pytest.approx(transform.to_moving(FAR), abs=1e-9)


def test_version_1_keeps_its_meaning(tmp_path):
    bend = np.zeros((2, 3, 3))
    bend[0, 0, 2] = 0.01
    record = {"format": "fundusreg-transform", "version": 1, "model": "quadratic", **SIZES}
    record["matrix"] = [[2, 0, 1], [0, 2, 3]]
    record["bend"] = {"centre": [100, 100], "half": 100, "coefficients": bend.tolist()}
    (tmp_path / "t.json").write_text(json.dumps(record))
    moved = load_transform(tmp_path / "t.json").to_moving([(100, 50), (200, 50), (9000, 50)])
    assert moved == pytest.approx(np.array([(199, 103), (403, 103), (18005, 103)]))
    (tmp_path / "t.json").write_text(json.dumps(record | {"version": 2}))
    with pytest.raises(InputError, match="Upgrade"):
        load_transform(tmp_path / "t.json")


@given(
    st.sampled_from(["model", "matrix", "bend", "fixed_size", "steps", "inverse_of", "format"]),
    st.recursive(st.none() | st.floats() | st.text(max_size=3), lambda s: st.lists(s, max_size=3)),
)
def test_a_damaged_file_loads_or_is_named(known, tmp_path_factory, key, value):
    path = tmp_path_factory.mktemp("damaged") / "t.json"
    known("quadratic").save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | {key: value}))
    try:
        assert np.isfinite(load_transform(path).to_moving(NEAR)).all()
    except InputError as error:
        assert "t.json" in str(error)


def test_bad_input_is_refused():
    line = [(0, 0), (1, 1), (2, 2)]
    with pytest.raises(InputError, match="one line"):
        fit_points(line, line, model="affine", **SIZES)
    with pytest.raises(InputError, match=r"\(2, 3\)"):
        Linear(np.eye(2, 3), **SIZES).to_fixed(np.zeros((2, 3)))
    with pytest.raises(InputError, match="fold"):
        Curved(np.eye(2, 3), np.ones((2, 3, 3)), centre=(0, 0), half=1, **SIZES)
