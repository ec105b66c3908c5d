import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fundusreg.io.text import blank_text
from fundusreg.registration.field import find_field
from fundusreg.simulation.drawing import draw_retina

SIDE = 768
Y, X = np.indices((SIDE, SIDE))
ROUND = np.hypot(X - 380, Y - 386) < 360
SHAPES = {
    "square": np.ones_like(ROUND),
    "round": ROUND,
    "clipped": ROUND & (abs(Y - 386) < 290),
    "oval": np.hypot(X - 384, 1.4 * (Y - 384)) < 370,
    "padded": (abs(X - 400) < 320) & (abs(Y - 380) < 300),
    "montage": (np.hypot(X - 250, Y - 300) < 230) | (np.hypot(X - 520, Y - 470) < 230),
}


@pytest.fixture(scope="module")
def retina():
    """Retina from edge to edge."""
    return cv2.resize(draw_retina(0, 512)[96:-96, 96:-96], (SIDE, SIDE))


def compressed(pixels):
    return cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], -1)


def framed(retina, shape, surround=0, noise=0):
    around = np.random.default_rng(0).normal(surround, noise, retina.shape).clip(0, 255)
    return np.where(shape.T, retina.T, around.T).T.astype(np.uint8, order="C")


def printed(pixels, text, at, colour=255):
    return cv2.putText(pixels.copy(), text, at, 0, 0.6, (colour,) * 3, 1, cv2.LINE_AA)


def with_bar(pixels, background=0):
    bar = np.full((100, *pixels.shape[1:]), background, np.uint8)
    for line, text in enumerate(["Private, Person  24.07.1931  ID 0001", "IR 30 ART  OD  0:32.15"]):
        bar = printed(bar, text, (8, 20 + 30 * line), 0 if background > 127 else 255)
    bar[55:92, -150:-10] = 170  # a logo
    return np.vstack([pixels, bar])


def field_of(pixels):
    scale = 256 / max(pixels.shape)
    small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    field = find_field(small).view(np.uint8)
    return cv2.resize(field, pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0


def assert_is(field, shape):
    """The field has nearly all of `shape`, and nothing over two of its own pixels beyond."""
    assert field[shape].mean() > 0.95
    assert not field[cv2.dilate(shape.view(np.uint8), np.ones((15, 15), np.uint8)) == 0].any()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("surround", "noise"), [(0, 0), (12, 6), (128, 0), (255, 0)])
def test_shapes_and_surrounds(retina, shape, surround, noise):
    assert_is(field_of(compressed(framed(retina, SHAPES[shape], surround, noise))), SHAPES[shape])


@pytest.mark.parametrize(("dtype", "gain", "offset"), [("u2", 16, 900), ("f4", 1e-3, -1)])
def test_any_type_and_range(retina, dtype, gain, offset):
    assert_is(field_of(framed(retina[..., 1], ROUND).astype(dtype) * gain + offset), ROUND)


def test_a_dark_side_stays_and_a_notch_and_labels_go(retina):
    notched = ROUND | ((abs(X - 640) < 18) & (abs(Y - 125) < 18))
    shaded = retina * np.clip(np.hypot(X - 100, Y - 600) / 300 - 0.5, 0, 1)[..., None] ** 2
    assert_is(field_of(compressed(printed(framed(shaded, notched), "OD 45", (10, 30)))), ROUND)


def test_full_frames_that_look_empty_are_all_field(retina):
    green = retina[..., 1]
    vessels = cv2.morphologyEx(green, cv2.MORPH_BLACKHAT, np.ones((25, 25), np.uint8))
    on_black = np.uint8(vessels > np.percentile(vessels, 90)) * 255
    late = np.where(np.hypot(X - 300, Y - 350) < 110, 40, 150) + green // 40
    assert field_of(on_black).mean() > 0.9
    assert field_of(late.astype(np.uint8)).all()
    assert blank_text(on_black) is on_black


@pytest.mark.parametrize("brightest", [(384, 384), (520, 200)])
def test_shaded_corners_are_retina(retina, brightest):
    away = np.hypot(X - brightest[0], Y - brightest[1])
    shaded = np.uint8(retina[..., 1] * (0.1 + 0.9 * np.exp(-((away / 300) ** 2))))
    assert field_of(shaded).mean() > 0.99
    assert blank_text(shaded) is shaded


def test_print_on_a_faint_frame_is_left_out(retina):
    faint = retina[..., 1] // 6 + 60
    labelled = printed(faint, "ICGA 21:04.15", (20, 740))
    field = field_of(labelled)
    assert field[labelled != faint].mean() < 0.1
    assert field.mean() > 0.95
    assert blank_text(labelled) is labelled


@pytest.mark.parametrize("shape", ["square", "round"])
@pytest.mark.parametrize("background", [0, 90, 255])
@pytest.mark.parametrize("turns", range(4))
def test_a_text_bar_is_left_out_and_blanked(retina, shape, background, turns):
    export = compressed(with_bar(framed(retina, SHAPES[shape]), background))
    turned = np.ascontiguousarray(np.rot90(export, turns))
    field, blanked = (np.rot90(job(turned), -turns) for job in (field_of, blank_text))
    assert_is(field, np.pad(SHAPES[shape], ((0, 100), (0, 0))))
    assert np.abs(blanked[SIDE + 4 :].astype(int) - background).max() <= 3
    np.testing.assert_array_equal(blanked[:SIDE][SHAPES[shape]], export[:SIDE][SHAPES[shape]])


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_a_thin_bar_on_a_large_image_inside_a_margin(retina, scale):
    export = np.pad(with_bar(cv2.resize(retina[..., 1], (1536, 1536))), 61, constant_values=255)
    blanked = blank_text(export * scale)
    assert not blanked[61 + 1540 : -66, 66:-66].any()
    np.testing.assert_array_equal(blanked[: 61 + 1536], export[: 61 + 1536] * scale)
    assert not field_of(export)[61 + 1540 :].any()


def test_a_name_in_the_surround_is_blanked(retina):
    clean = framed(retina, ROUND)
    np.testing.assert_array_equal(blank_text(printed(clean, "Private, Person", (8, 26))), clean)


def test_images_without_print_are_not_touched(retina):
    notched = framed(retina, ROUND | ((abs(X - 645) < 10) & (abs(Y - 120) < 14)))
    spots = np.zeros((SIDE, SIDE), np.float32)
    spots[tuple(np.random.default_rng(0).integers(40, SIDE - 40, (2, 25)))] = 1
    for pixels in (retina, notched, cv2.GaussianBlur(spots, (0, 0), 3)):
        assert blank_text(pixels) is pixels


@given(
    arrays(np.uint8, st.tuples(st.integers(1, 6), st.integers(1, 6), st.sampled_from([1, 3]))),
    st.tuples(st.integers(1, 300), st.integers(1, 300)),
)
def test_any_image_has_a_field(blocks, size):
    pixels = cv2.resize(blocks, size, interpolation=cv2.INTER_NEAREST)
    field = find_field(pixels)
    assert field.shape == pixels.shape[:2] and field.dtype == bool and field.any()
    assert blank_text(pixels).shape == pixels.shape
