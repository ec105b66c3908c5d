import cv2
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.interpolate import RBFInterpolator

from fundusreg.geometry import Curved
from fundusreg.io.exports import export_transform
from fundusreg.io.points import read_landmarks

SHARES = np.r_[[[0, 0], [1, 1]], np.random.default_rng(0).random((200, 2))]


def assert_itk_agrees(itk, transform):
    points = SHARES * np.subtract(transform.fixed_size, 1)
    landed = [itk.TransformPoint(point) for point in points.tolist()]
    assert np.linalg.norm(landed - transform.to_moving(points), axis=1).max() < 0.05


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nii", "a.mha"])
@pytest.mark.parametrize("options", [(), ("--inverse",)])
def test_itk_reads_displacement_fields(run, transform, saved, tmp_path, name, options):
    assert run("export", saved, "-o", tmp_path / name, *options)[0] == 0
    transform = transform.inverse() if options else transform
    field = sitk.ReadImage(tmp_path / name)
    assert (field.GetSize(), field.GetSpacing()) == (transform.fixed_size, (1, 1))
    assert (field.GetOrigin(), field.GetDirection()) == ((0, 0), (1, 0, 0, 1))
    assert_itk_agrees(sitk.DisplacementFieldTransform(field), transform)


def test_a_long_field_with_coarser_nodes_is_as_exact(curved, tmp_path):
    sizes = {"fixed_size": (4001, 150), "moving_size": (3000, 3000)}
    long = Curved(curved.base.matrix, curved.coefficients, centre=(2000, 75), half=1500, **sizes)
    export_transform(long, tmp_path / "a.mha")
    assert_itk_agrees(sitk.DisplacementFieldTransform(sitk.ReadImage(tmp_path / "a.mha")), long)


def test_itk_reads_a_linear_transform(linear, tmp_path):
    export_transform(linear, tmp_path / "a.tfm")
    assert_itk_agrees(sitk.ReadTransform(tmp_path / "a.tfm"), linear)


@pytest.mark.parametrize("suffix", [".yml", ".yaml", ".xml", ".txt", ".npy"])
def test_opencv_matrices_go_from_moving_to_fixed(linear, tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    export_transform(linear, path)
    if suffix in (".txt", ".npy"):
        matrix = np.loadtxt(path) if suffix == ".txt" else np.load(path)
    else:
        storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_READ)
        matrix = storage.getNode("matrix").mat()
    points = SHARES * 200
    assert cv2.transform(points[None], matrix)[0] == pytest.approx(linear.to_fixed(points))


@pytest.mark.parametrize(
    ("name", "cause"), [("a.tfm", "curved"), ("a.yml", "curved"), ("a.h5", ".nii.gz")]
)
def test_nothing_is_flattened_or_guessed(run, curved, tmp_path, name, cause):
    curved.save(tmp_path / "t.json")
    status, _, error = run("export", tmp_path / "t.json", "-o", tmp_path / name)
    assert status == 2 and cause in error
    assert not (tmp_path / name).exists()


def test_bigwarp_landmarks_rebuild_the_transform(transform, tmp_path):
    export_transform(transform, tmp_path / "a.csv")
    name, active, *numbers = (tmp_path / "a.csv").read_text().splitlines()[0].split(",")
    first = [float(number.strip('"')) for number in numbers]
    assert (name, active) == ('"Pt-0"', '"true"')
    assert transform.to_fixed(first[:2]) == pytest.approx(first[2:], abs=1e-3)

    def shown(points):
        return ((points >= 0) & (points <= np.subtract(transform.moving_size, 1))).all(axis=1)

    fixed, moving = read_landmarks(tmp_path / "a.csv")
    assert shown(moving).all()  # or `register --landmarks` would refuse them
    points = SHARES * np.subtract(transform.fixed_size, 1)
    truth = transform.to_moving(points)
    landed = RBFInterpolator(fixed, moving, kernel="thin_plate_spline")(points)
    assert np.linalg.norm(landed - truth, axis=1)[shown(truth)].max() < 0.05
