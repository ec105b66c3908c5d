import csv
import json
import re
from contextlib import suppress
from dataclasses import replace
from zipfile import ZipFile

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi, roiread, roiwrite

from fundusreg import InputError, read
from fundusreg.io.carry import carry_file
from fundusreg.io.read import read_labels
from fundusreg.io.write import write_image

SQUARE = np.array([[30.0, 40], [210, 40], [210, 200], [30, 200]])


@pytest.fixture
def apply(run, saved, tmp_path):
    def call(name, *options, to=None):
        output = tmp_path / "out" / (to or name)
        status, _, error = run("apply", saved, tmp_path / name, "-o", output, *options)
        assert (status, error) == (0, "")
        return output

    return call


def centroid(shape):
    moments = cv2.moments(np.asarray(shape, np.float32))
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"]


def outline_centre(vertices):
    return centroid(np.reshape(vertices, (-1, 1, 2)))


def stray(transform, vertices, corners, shift=0.0):
    """How far the middles of an outline's edges are from the polygon `corners`, carried."""
    middles = (vertices + np.roll(vertices, 1, axis=0))[1:] / 2
    back = transform.to_moving(middles - shift) + shift
    polygon = np.float32(corners).reshape(-1, 1, 2)
    return max(abs(cv2.pointPolygonTest(polygon, point, True)) for point in back.tolist())


def rows(path):
    return list(csv.reader(path.read_text(encoding="utf-8").splitlines()))


@pytest.mark.parametrize("options", [(), ("--inverse",)])
def test_every_form_of_one_spot_lands_together(apply, transform, tmp_path, options):
    transform = transform.inverse() if options else transform
    spot, (y, x) = np.array([120.5, 100.5]), np.indices(transform.moving_size[::-1])
    radius = np.hypot(x - spot[0], y - spot[1])
    angles = np.linspace(0, 2 * np.pi, 41)[:, None]
    ring = spot + 10 * np.c_[np.cos(angles), np.sin(angles)]
    write_image(tmp_path / "mask.png", radius < 10)
    write_image(tmp_path / "image.tif", np.exp(-(radius**2) / 50))
    (tmp_path / "plain.csv").write_text("x,y\n120.5,100.5")
    (tmp_path / "napari.csv").write_text("index,axis-0,axis-1\n0,100.5,120.5")
    (tmp_path / "results.csv").write_text(" ,Area,X,Y\n1,316,121,101\n2,0,120.5,100.5")
    oval = ImagejRoi(roitype=ROI_TYPE.OVAL, left=111, top=91, right=131, bottom=111)
    point = replace(ImagejRoi.frompoints([spot]), roitype=ROI_TYPE.POINT)
    roiwrite(tmp_path / "set.zip", [oval, ImagejRoi.frompoints(ring + 0.5), point])
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [shape.tolist()]},
            **more,
        }
        for shape, more in [(ring, {}), (ring + 0.5, {"properties": {"objectType": "annotation"}})]
    ]
    (tmp_path / "shapes.geojson").write_text(json.dumps(features))

    rois = [roi.coordinates() for roi in roiread(apply("set.zip", *options))]
    plain, qupath = json.loads(apply("shapes.geojson", *options).read_text())
    results = np.array(rows(apply("results.csv", *options))[1:], float)[:, 2:]
    exact = {
        "plain": np.array(rows(apply("plain.csv", *options))[1], float),
        "napari": np.array(rows(apply("napari.csv", *options))[1][:0:-1], float),
        "ImageJ centroid": results[0] - 0.5,
        "ImageJ point": results[1],
        "point ROI": rois[2][0],
    }
    areas = {
        "mask": centroid(read(apply("mask.png", *options)).pixels),
        "image": centroid(read(apply("image.tif", *options)).pixels),
        "oval ROI": outline_centre(rois[0]) - 0.5,
        "freehand ROI": outline_centre(rois[1]) - 0.5,
        "GeoJSON": outline_centre(plain["geometry"]["coordinates"]),
        "QuPath": outline_centre(qupath["geometry"]["coordinates"]) - 0.5,
    }
    for forms, tolerance in (exact, 0.001), (areas, 0.1):
        for name, centre in forms.items():
            assert np.linalg.norm(centre - transform.to_fixed(spot)) < tolerance, name


def test_a_table_keeps_its_other_columns_and_its_empty_points(apply, transform, tmp_path):
    (tmp_path / "p.csv").write_text("Drusen\nName;X;Y;Size\n007;10,5;20;1,5\n=é;;;\n", "utf-8")
    x, y = transform.to_fixed([10.5, 20])
    expected = [
        ["Name", "X", "Y", "Size"],
        ["007", f"{x:.4f}", f"{y:.4f}", "1,5"],
        ["'=é", "", "", ""],
    ]
    assert rows(apply("p.csv")) == expected


def test_bare_columns_and_a_chosen_origin(apply, transform, tmp_path):
    (tmp_path / "p.txt").write_text("10\t20\n30\t40\n")
    landed = np.loadtxt(apply("p.txt", "--origin", "corner"))
    assert landed == pytest.approx(transform.to_fixed([[9.5, 19.5], [29.5, 39.5]]) + 0.5, abs=1e-3)


def test_napari_shapes_bend(apply, transform, tmp_path):
    lines = [f"0,rectangle,{n},{y},{x}" for n, (x, y) in enumerate(SQUARE)]
    header = "index,shape-type,vertex-index,axis-0,axis-1"
    (tmp_path / "s.csv").write_text("\n".join([header, *lines]))
    landed = np.array(rows(apply("s.csv"))[1:])
    assert set(landed[:, 1]) == {"polygon"}
    assert landed[:, 2].astype(int).tolist() == list(range(len(landed)))
    assert stray(transform, landed[:, :2:-1].astype(float), SQUARE) < 0.03


def test_geojson_bends_and_keeps_everything_else(apply, transform, tmp_path):
    ring = [[*corner, 7] for corner in [*SQUARE.tolist(), SQUARE[0].tolist()]]
    shapes = [
        {"type": "MultiPolygon", "coordinates": [[ring, ring]]},
        {"type": "Point", "coordinates": [5, 6]},
        {"type": "LineString", "coordinates": []},
    ]
    geometry = {"type": "GeometryCollection", "geometries": shapes}
    feature = {"type": "Feature", "id": 3, "properties": {"name": "萎縮", "coordinates": [1, 2]}}
    features = [feature | {"geometry": geometry}, feature | {"geometry": None}]
    (tmp_path / "s.json").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    first, second = json.loads(apply("s.json").read_bytes())["features"]
    polygons, point, line = (shape["coordinates"] for shape in first.pop("geometry")["geometries"])
    assert (first, second, line) == (feature, features[1], [])
    assert point == pytest.approx(transform.to_fixed([5, 6]), abs=1e-3)
    hole = np.array(polygons[0][1])
    assert (hole[0] == hole[-1]).all() and (hole[:, 2] == 7).all()
    assert (len(hole) == 5) == (transform.matrix is not None)
    assert stray(transform, hole[:, :2], SQUARE) < 0.03


def test_rois_keep_names_order_and_shape(apply, transform, tmp_path):
    box = {"left": 30, "top": 40, "right": 210, "bottom": 200}
    # A square with a hole, of which one side is a straight cubic curve.
    path = [0, 30, 40, 1, 210, 40, 1, 210, 200, 1, 30, 200, 4]
    path += [0, 60, 60, 3, 70, 60, 80, 60, 90, 60, 1, 90, 90, 4]
    spline = ImagejRoi.frompoints(SQUARE, name="spline")
    sources = [
        ImagejRoi(roitype=ROI_TYPE.RECT, name="box é", stroke_color=b"\xff\1\2\3", group=2, **box),
        ImagejRoi(
            roitype=ROI_TYPE.RECT,
            name="holed",
            multi_coordinates=np.float32(path),
            shape_roi_size=len(path),
            **box,
        ),
        ImagejRoi(roitype=ROI_TYPE.LINE, name="line", x1=30, y1=40, x2=210, y2=40),
        ImagejRoi(roitype=ROI_TYPE.RECT, name="round", rounded_rect_arc_size=40, **box),
        ImagejRoi(roitype=ROI_TYPE.RECT, subtype=ROI_SUBTYPE.TEXT, name="a", text="GA", **box),
        replace(spline, options=spline.options | ROI_OPTIONS.SPLINE_FIT),
    ]
    roiwrite(tmp_path / "RoiSet.zip", sources)
    with ZipFile(tmp_path / "RoiSet.zip", "a") as archive:
        archive.writestr("__MACOSX/._line.roi", "not a ROI")
    rois = rectangle, holed, line, rounded, text, spline = roiread(apply("RoiSet.zip"))
    assert [roi.name for roi in rois] == [roi.name for roi in sources]
    assert (rectangle.stroke_color, rectangle.group, text.text) == (b"\xff\1\2\3", 2, "GA")
    outer, hole = holed.coordinates(multi=True)
    assert stray(transform, rectangle.coordinates(), SQUARE, 0.5) < 0.03
    assert stray(transform, outer, SQUARE, 0.5) < 0.03
    assert stray(transform, hole, [[60, 60], [90, 60], [90, 90]], 0.5) < 0.03
    assert stray(transform, line.coordinates(), SQUARE) < 0.03
    area = cv2.contourArea(np.float32(transform.to_moving(rounded.coordinates())))
    assert area == pytest.approx(180 * 160 - (4 - np.pi) * 20**2, rel=0.002)
    curve = transform.to_moving(spline.coordinates() - 0.5) + 0.5
    assert not spline.options & ROI_OPTIONS.SPLINE_FIT
    assert np.linalg.norm(curve[:, None] - SQUARE, axis=2).min(axis=0).max() < 2
    assert cv2.contourArea(np.float32(curve)) > 1.4 * 180 * 160


def test_masks_keep_values_and_palettes_and_images_keep_depth(apply, tmp_path, picture):
    mask = np.zeros((240, 260), np.uint8)
    mask[50:90, 60:100], mask[50:90, 100:140] = 1, 9
    palette = np.arange(30, dtype=np.uint8).reshape(10, 3)
    write_image(tmp_path / "m.png", mask, palette=palette)
    values, colours = read_labels(apply("m.png"))
    assert (set(values.flat), colours[:10].tolist()) == ({0, 1, 9}, palette.tolist())
    write_image(tmp_path / "m.png", mask)
    assert len(np.unique(read(apply("m.png", "--no-labels")).pixels)) > 3
    write_image(tmp_path / "deep.tif", cv2.resize(picture * np.uint16(200), (260, 240)))
    assert read(apply("deep.tif", to="deep.png")).pixels.max() > 40_000


@pytest.mark.parametrize(
    ("name", "content", "output", "cause"),
    [
        ("a.png", np.zeros((120, 130), np.uint8), "b.png", "130 × 120 px, but .* 260 × 240"),
        ("a.png", np.zeros((290, 330), np.uint8), "b.png", "--inverse"),
        ("a.png", np.zeros((240, 260), np.uint8), "a.png", "is an input"),
        ("a.json", '{"type": "Point", "coordinates": [1, 2]}', "t.json", "is an input"),
        (
            "a.json",
            '{"type": "Point", "coordinates": [1, NaN]}',
            "b.json",
            "not a number of pixels",
        ),
        ("a.json", '{"shapes": []}', "b.json", "not GeoJSON"),
        ("a.csv", "x,y\n1,2\n3,?", "b.csv", "line 3"),
        ("a.csv", "lat,long\n1,2", "b.csv", "needs the columns x and y"),
        ("a.csv", "x,y\n1,2", "b.png", r"must end in \.csv"),
        ("a.roi", "Iout", "b.roi", "cut off"),
    ],
)
def test_bad_input_writes_nothing(run, linear, tmp_path, name, content, output, cause):
    linear.save(tmp_path / "t.json")
    path = tmp_path / name
    path.write_text(content) if isinstance(content, str) else write_image(path, content)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    status, _, error = run("apply", tmp_path / "t.json", path, "-o", tmp_path / output)
    assert (status, error.count("\n")) == (2, 1)
    assert re.search(cause, error)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_points_outside_the_image_are_pointed_out(linear, tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n3000,2")
    assert "1 lay outside" in carry_file(linear, tmp_path / "a.csv", tmp_path / "b.csv")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.roi", ImagejRoi.frompoints(SQUARE, name="spot").tobytes()),
        ("a.json", json.dumps({"type": "Polygon", "coordinates": [SQUARE.tolist()]}).encode()),
        ("a.csv", b"index,shape-type,vertex-index,axis-0,axis-1\n0,line,0,1,2\n0,line,1,80,90"),
    ],
    ids=["roi", "geojson", "table"],
)
@given(data=st.data())
def test_damage_gives_a_file_or_an_input_error(
    tmp_path_factory, curved, damaged, name, content, data
):
    source = tmp_path_factory.getbasetemp() / name
    source.write_bytes(data.draw(damaged(content)))
    with suppress(InputError):
        assert "Carried" in carry_file(curved, source, source.with_stem("carried"))
