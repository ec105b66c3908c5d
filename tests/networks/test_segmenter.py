import cv2
import numpy as np
import pytest
from skimage.data import retina

import fundusreg
from fundusreg.evaluation.statistics import mask_scores
from fundusreg.io.read import read_mask
from fundusreg.io.write import write_image
from fundusreg.networks.disc import find_disc
from fundusreg.simulation.drawing import draw_retina

CENTRE = (190, 260)


def late_frame(disc=True):
    """A drawn late angiogram, and its dark disc."""
    rng = np.random.default_rng(0)
    mask = cv2.ellipse(np.zeros((496, 596), np.uint8), (CENTRE, (84, 100), 10), int(disc), -1)
    ground = 120 + 8 * cv2.resize(
        rng.normal(size=(9, 9)), (596, 496), interpolation=cv2.INTER_CUBIC
    )
    image = cv2.GaussianBlur(ground - 70.0 * mask, (0, 0), 2) + rng.normal(0, 5, mask.shape)
    return image.astype(np.uint8), mask > 0


def test_a_late_disc_is_outlined():
    image, truth = late_frame()
    disc = find_disc(image)
    assert disc.modality == "angiography"
    assert disc.centre == pytest.approx(CENTRE, abs=2)
    assert mask_scores(disc.mask, truth)["Dice"] > 0.93


@pytest.mark.parametrize(
    "saved",
    [
        lambda image: image.astype(np.uint16) * 16,
        lambda image: image / 255,
        lambda image: image.astype(np.int32) * 1000,
        lambda image: np.dstack([image] * 3),
        lambda image: np.pad(image, ((0, 100), (0, 0))),
        lambda image: np.pad(image, ((0, 60), (0, 60)), constant_values=255),
        lambda image: (image[..., None] * [1, 0.85, 0.6]).astype(np.uint8),
    ],
    ids=["12-bit", "float", "int32", "grey as RGB", "black bar", "white margin", "tinted"],
)
def test_the_way_a_frame_is_saved_does_not_matter(saved):
    image, truth = late_frame()
    assert mask_scores(fundusreg.segment_disc(saved(image))[:496, :596], truth)["Dice"] > 0.93


def test_a_photographs_disc_is_its_brightest_part_at_any_size():
    image = cv2.resize(retina(), (512, 512), interpolation=cv2.INTER_AREA)
    disc = find_disc(image)
    y, x = np.unravel_index(cv2.blur(image[..., 1], (25, 25)).argmax(), (512, 512))
    assert (disc.modality, disc.mask[y, x]) == ("colour", True)
    large = find_disc(cv2.resize(image, (2048, 2048)))
    assert (np.add(large.centre, 0.5) / 4 - 0.5) == pytest.approx(disc.centre, abs=1)
    assert find_disc(image[..., 1]).centre == pytest.approx(disc.centre, abs=6)


def test_a_saturated_red_channel_does_not_hide_the_disc():
    image = retina()[::2, ::2]
    bright = np.minimum(image * [1.6, 1, 1], 255).astype(np.uint8)
    assert (
        mask_scores(find_disc(bright, modality="colour").mask, find_disc(image).mask)["Dice"] > 0.85
    )


@pytest.mark.parametrize(
    "image",
    [
        late_frame(disc=False)[0],
        np.zeros((64, 64)),
        np.full((300, 200, 3), 90, np.uint8),
        np.eye(2),
    ],
    ids=["late frame", "black", "flat", "tiny"],
)
def test_a_frame_with_no_disc_says_so(image):
    assert find_disc(image) is None
    assert not fundusreg.segment_disc(image).any()


def test_an_unknown_modality_is_refused():
    with pytest.raises(fundusreg.InputError, match="colour or angiography"):
        find_disc(late_frame()[0], modality="x-ray")


@pytest.mark.parametrize("disc", [True, False])
def test_the_command(disc, tmp_path, run):
    image, truth = late_frame(disc)
    write_image(tmp_path / "late.png", image)
    status, out, err = run("segment-disc", tmp_path / "late.png", "-o", tmp_path / "mask.png")
    assert status == (0 if disc else 1)
    assert ("centred on" in out, "no optic disc" in err) == (disc, not disc)
    assert np.mean(read_mask(tmp_path / "mask.png") != truth) < 0.003
    assert run("segment-disc", tmp_path / "late.png", "-o", tmp_path / "late.png")[0] == 2


@pytest.mark.parametrize("seed", [0, 2, 3])
def test_a_doubted_disc_keeps_the_colour_networks_outline(seed):
    # The angiography network finds these too, but follows their vessels outwards.
    disc = find_disc(draw_retina(seed))
    away = np.linalg.norm(np.argwhere(disc.mask)[:, ::-1] - disc.centre, axis=1)
    assert disc.modality == "colour"
    assert away.max() < 1.2 * np.sqrt(disc.mask.sum() / np.pi)
