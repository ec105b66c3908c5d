import numpy as np
import pytest

from fundusreg import InputError
from fundusreg.evaluation.datasets import read_pairs

POINTS = np.arange(40.0).reshape(10, 4)


@pytest.fixture
def folder(tmp_path):
    for name in ("a.png", "b.png", "m.png"):
        (tmp_path / name).touch()
    np.savetxt(tmp_path / "p.txt", POINTS)
    return tmp_path


def test_a_table_with_masks_and_its_swap(folder):
    text = "Fixed;Moving;Points;Fixed lesion\na.png;b.png;p.txt;m.png\n"
    (folder / "pairs.csv").write_text(text, encoding="utf-8-sig")
    (pair,) = read_pairs(folder)
    assert (pair.id, pair.eye, pair.fixed_lesion) == ("1", "1", folder / "m.png")
    other = pair.swapped()
    assert (other.fixed, other.moving) == (folder / "b.png", folder / "a.png")
    assert (other.fixed_lesion, other.moving_lesion) == (None, folder / "m.png")
    np.testing.assert_array_equal(other.fixed_points, POINTS[:, 2:])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "holds no pairs"),
        ("x,a.png,gone.png,p.txt", "line 2: 'moving' names .*gone.png"),
        ("x,a.png,b.png,p.txt\nx,b.png,a.png,p.txt", "line 3: .*'x'"),
    ],
)
def test_bad_tables_name_their_row(folder, rows, message):
    (folder / "pairs.csv").write_text(f"id,fixed,moving,points\n{rows}\n")
    with pytest.raises(InputError, match=message):
        read_pairs(folder / "pairs.csv")


def test_the_fire_release(tmp_path):
    with pytest.raises(InputError, match="neither"):
        read_pairs(tmp_path)
    images, truth = tmp_path / "FIRE" / "Images", tmp_path / "FIRE" / "Ground Truth"
    images.mkdir(parents=True)
    truth.mkdir()
    for name in ("S01", "P37"):
        np.savetxt(truth / f"control_points_{name}_1_2.txt", POINTS, "%f")
        for side in (1, 2):
            (images / f"{name}_{side}.jpg").touch()
    p37, s01 = read_pairs(tmp_path)
    assert (s01.id, s01.category, s01.fixed.name) == ("S01", "S", "S01_1.jpg")
    np.testing.assert_array_equal(s01.moving_points, POINTS[:, 2:])
    np.testing.assert_array_equal(p37.fixed_points, np.delete(POINTS[:, :2], 5, axis=0))
