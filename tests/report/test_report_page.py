import base64
from dataclasses import replace

import cv2
import numpy as np
import pytest

from fundusreg.geometry import Linear
from fundusreg.report.folder import write_result
from fundusreg.report.page import Layer, Section, render_page

MARKUP = '<img src=x onerror="document.title=1"></script>'


def show(page, path):
    page.goto(path.as_uri())
    page.wait_for_function("() => viewer.scene")


def canvas(page, keys=""):
    """The main canvas as RGB, after some keys."""
    for key in keys:
        page.keyboard.press(key)
    url = page.evaluate("() => (viewer.panes[0].paint(), viewer.panes[0].canvas.toDataURL())")
    data = np.frombuffer(base64.b64decode(url.partition(",")[2]), np.uint8)
    return cv2.imdecode(data, cv2.IMREAD_COLOR)[..., ::-1].astype(int)


@pytest.fixture
def small(page):
    page.set_viewport_size({"width": 700, "height": 440})
    return page


def test_the_report_works_offline_and_each_view_differs(small, result, pair, tmp_path):
    write_result(tmp_path, replace(result, reason=MARKUP), pair.fixed, pair.moving, pair_id=MARKUP)
    asked = []
    small.context.set_offline(True)
    small.on("request", lambda request: asked.append(request.url))
    show(small, tmp_path / "report.html")
    assert small.locator("header > *").all_text_contents() == ["accept", MARKUP, MARKUP]
    views = [canvas(small, keys) for keys in (" ", " ", "2", "3", "4", "5", "3c", "cv")]
    assert len({view.tobytes() for view in views}) == len(views)
    assert [url for url in asked if not url.startswith("data:")] == [small.url]


def test_flicker_runs_by_itself_and_zoom_is_shared_by_all_views(page, result, pair, tmp_path):
    write_result(tmp_path, result, pair.fixed, pair.moving)
    show(page, tmp_path / "report.html")
    for name in "Moving", "Fixed":
        page.wait_for_selector(f"#first-pane figcaption:text-is('{name}')")
    page.mouse.move(400, 300)
    before = page.text_content("#readout").split(" · ")
    page.mouse.wheel(0, -600)
    page.wait_for_function("() => viewer.panes[0].camera.zoom > 3")
    page.mouse.down()
    page.mouse.move(480, 340)
    page.mouse.up()
    after = page.text_content("#readout").split(" · ")
    assert (after[0] == before[0], after[1] == before[1]) == (True, False)
    page.click("#view-side")
    left, right = page.evaluate("() => viewer.panes.map((pane) => pane.box)")
    assert left == pytest.approx(right)
    assert left[2] < 200


def test_a_misalignment_shows_whichever_way_the_vessels_are_shaded(small, result, pair, tmp_path):
    angiogram = np.where(pair.moving[..., 0] > 30, 230 - pair.moving[..., 1], 0).astype(np.uint8)
    nudge = Linear([[1, 0, 5], [0, 1, 5]], fixed_size=(512, 512), moving_size=(512, 512))
    tint, difference = [], []
    for transform in result.transform, result.transform.then(nudge):
        write_result(tmp_path, replace(result, estimate=transform), pair.fixed, angiogram)
        show(small, tmp_path / "report.html")
        middle = canvas(small, "4")[120:260, 140:280]
        tint.append(np.abs(middle[..., 0] - middle[..., 2]).mean())
        difference.append(canvas(small, "5")[120:260, 140:280].mean())
    assert tint[1] > 2 * tint[0]
    assert difference[1] > 2 * difference[0]


def test_evidence_and_change_of_area_are_shown_where_they_are(small, result, pair, tmp_path):
    write_result(tmp_path, result, pair.fixed, pair.moving)
    show(small, tmp_path / "report.html")
    changed = np.abs(canvas(small, " ") - canvas(small, "e")).max(axis=2) > 12
    assert f"agree ({result.evidence.agrees.sum()})" in small.text_content("#legend")
    assert changed[150:230, 260:300].mean() > 0.8 > 0.4 > changed[150:230, 120:160].mean() > 0.05
    small.keyboard.press("c")
    small.mouse.move(300, 250)
    area, place, _ = small.text_content("#readout").split(" · ")
    point = [float(part[2:]) for part in place.split(", ")]
    median = small.evaluate("() => viewer.scene.area.median")
    truth = 100 * (result.transform.area_change(point) / median - 1)
    assert float(area[5:-1].replace("−", "-")) == pytest.approx(truth, abs=0.2)


def test_a_rejected_pair_is_only_shown_side_by_side(page, rejected, pair, tmp_path):
    write_result(tmp_path, rejected, pair.fixed, pair.moving[:400])
    show(page, tmp_path / "report.html")
    page.keyboard.press("1")
    assert page.is_disabled("#view-flicker")
    assert page.is_visible("#second-pane")


def test_a_series_steps_through_its_layers_and_keeps_its_table_as_text(
    page, result, pair, tmp_path
):
    lesion = np.zeros((512, 512), bool)
    lesion[200:240, 300:340] = True
    layers = [Layer("First", pair.fixed), Layer("Second", pair.fixed)]
    layers.append(Layer(MARKUP, pair.moving[::2, ::2], result.transform, lesion))
    table = Section("Visits", header=["id"], rows=[[MARKUP]], picture=pair.fixed)
    (tmp_path / "page.html").write_text(render_page("Eye", layers, sections=[table]), "utf-8")
    show(page, tmp_path / "page.html")
    page.keyboard.press("]")
    assert page.text_content("#legend") == f"outline in {MARKUP}"
    outline = np.reshape(page.evaluate("() => viewer.pair[1].outlines[0]"), (-1, 2))
    assert result.transform.to_moving(outline).mean(axis=0) == pytest.approx(
        [319.5, 219.5], abs=0.1
    )
    assert page.text_content("td") == MARKUP
    page.keyboard.press("p")
    page.wait_for_selector("#first-pane figcaption:text-is('Second')")
