# ruff: noqa: E402
import numpy as np
import pytest

torch = pytest.importorskip("torch")

from fundusreg.evaluation.datasets import read_pairs
from fundusreg.networks import inputs
from fundusreg.simulation.pairs import visit_pair
from fundusreg.simulation.views import pose
from fundusreg.training import aligning, losses
from fundusreg.training.loop import stacked
from fundusreg.training.settings import Network, settings_for
from fundusreg.training.singles import load_singles
from fundusreg.training.tables import load_pair, well_spread

IDENTITY = torch.eye(2, 3).repeat(2, 1, 1)


def test_the_losses_follow_the_papers_equations():
    moved = IDENTITY.clone()
    moved[0, :, 2] = torch.tensor([0.3, 0.4])
    assert losses.parameter_rmse(moved, IDENTITY) == pytest.approx((0.25 / 2) ** 0.5)
    points = torch.rand(2, 3, 2)
    assert losses.keypoint_rmse(moved, points, points, 512) == pytest.approx(0.5 * 256 / 2)
    left = torch.tensor([1.0, 1, 0, 0]).reshape(1, 1, 1, 4)
    assert losses.dice_loss(left, left.roll(1, -1)) == pytest.approx(0.5, abs=1e-4)
    image = torch.rand(1, 1, 32, 32, generator=torch.manual_seed(0))
    assert losses.lncc_loss(image, 2 * image) < 0.01 < 0.5 < losses.lncc_loss(image, image.flip(2))


def test_pytorch_and_opencv_resample_alike():
    image = inputs.resized(np.random.default_rng(0).random((8, 8), np.float32), (64, 64))
    matrix = pose(20, 0.6, np.array([0.1, -0.05]))
    warped = losses.resampled(
        torch.tensor(image)[None, None], torch.tensor(matrix[None, :2]).float()
    )
    np.testing.assert_allclose(warped[0, 0], inputs.sampled(image, matrix, (64, 64)), atol=0.01)


@pytest.mark.parametrize("staged", [True, False])
def test_the_true_parameters_lay_disc_on_disc(staged, table):
    settings, rng = settings_for(Network.DISC_FINE, staged=staged), np.random.default_rng(0)
    pairs = [
        aligning.DiscPair.of(load_pair(row, discs=True, size=256), settings)
        for row in read_pairs(table)
    ]
    assert aligning.usual_scale(pairs) == pytest.approx([1, 1], abs=0.06)
    batch = stacked([aligning.disc_example(one, np.ones(2), settings, rng) for one in pairs], "cpu")
    warped = losses.resampled(batch["moving_disc"], batch["truth"])
    assert losses.dice_loss(batch["fixed_disc"], warped) < 0.15


def test_the_affine_step_sees_only_the_overlap_and_a_small_error(singles):
    settings, rng = settings_for(Network.KEYPOINT_AFFINE, size=128), np.random.default_rng(0)
    for scene in load_singles(singles, discs=False).values():
        pair = aligning.KeypointPair.of(visit_pair(scene, 128, rng), 128)
        example = aligning.keypoint_example(pair, None, settings, rng)
        np.testing.assert_array_equal(*(example["pair"] > 0))
        assert np.abs(example["truth"] - np.eye(2, 3)).max() < 0.2


def test_the_three_training_points_are_the_most_spread():
    points = np.array([[5, 5], [0, 0], [6, 4], [20, 0], [0, 20], [11, 11]], float)
    assert sorted(well_spread(points)) == [1, 3, 4]


def test_a_varied_pair_keeps_its_labels_on_its_images(table):
    settings, rng = settings_for(Network.DISC_FINE, size=128), np.random.default_rng(0)
    pair = load_pair(read_pairs(table)[0], discs=True, size=128)
    discs, points = aligning.DiscPair.of(pair, settings), aligning.KeypointPair.of(pair, 128)

    def seen(one):
        """The brightness under the three points, in either image."""
        sides = (one.fixed, one.fixed_points), (one.moving, one.moving_points)
        spots = [(image, np.floor((at + 1) * 64).astype(int).clip(0, 127)) for image, at in sides]
        return sorted(image[at[:, 1], at[:, 0]].tolist() for image, at in spots)

    poses = set()
    for _ in range(12):
        varied = discs.varied(rng)
        warped = inputs.sampled(varied.moving.disc, varied.truth, (128, 128))
        assert inputs.centroid(warped) == pytest.approx(
            inputs.centroid(varied.fixed.disc), abs=0.02
        )
        assert seen(points.varied(rng)) == seen(points)
        poses.add(tuple(np.sign(varied.truth[:2, 2])))
    assert len(poses) == 4
