import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

from fundusreg.geometry import Linear
from fundusreg.io.write import write_image
from fundusreg.report.decisions import read_decisions, result_in_force
from fundusreg.report.folder import write_result

expect = pytest.importorskip("playwright.sync_api").expect
MARKUP = "<b onmouseover=alert(1)>é</b>"


@pytest.fixture
def serve(page):
    """Start the real command on a folder, open its link, and return the process."""
    started = []

    def start(root):
        command = [sys.executable, "-m", "fundusreg", "review", str(root)]
        started.append(process := subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        process.stdout.readline()
        link = process.stdout.readline().strip()
        assert link.startswith("http://127.0.0.1:")
        page.goto(link)
        return process

    yield start
    for process in started:
        process.kill()
        process.communicate()


def showing(page, name):
    page.wait_for_function("(id) => review?.view && review.queue.current.id === id", arg=name)


def on_screen(page, side, point):
    script = """([side, x, y]) => {
        const { canvas, box, scale } = review.rescue.panes[side];
        const corner = canvas.getBoundingClientRect();
        return [corner.x + (x - box[0]) * scale, corner.y + (y - box[1]) * scale];
    }"""
    return page.evaluate(script, [side, *map(float, point)])


def test_grading_by_keys_survives_a_kill_and_goes_stale(page, serve, study, table, result, files):
    write_result(study / "rough", replace(result, error_px=3), *files, pair_id=MARKUP)
    server = serve(study)
    showing(page, "lost")
    expect(page.locator("#rows b")).to_have_text(["broken", "lost", "unsure", MARKUP, "good"])
    page.wait_for_function("() => review.loaded.has('unsure')")
    for key in "a", "Control+Alt+r", "n":  # There is nothing to accept, and a shortcut is no R.
        page.keyboard.press(key)
    page.keyboard.type(f"blurred {MARKUP}\n")
    assert read_decisions(study / "lost") == []
    page.keyboard.press("r")
    showing(page, "unsure")
    page.keyboard.press("a")
    expect(page.locator("#message")).to_have_text("Saved: unsure accepted.")
    expect(page.locator("#count")).to_have_text("2 of 4 decided")
    showing(page, MARKUP)
    server.kill()
    server.wait()
    page.keyboard.press("a")
    expect(page.locator("#message")).to_contain_text("Not saved")
    assert result_in_force(study / "unsure").verdict == "accept"

    write_result(study / "unsure", replace(result, error_px=9), *files, pair_id="unsure")
    serve(study)
    showing(page, "unsure")
    expect(page.locator("#decision")).to_contain_text("Stale: accepted")
    page.select_option("#decision-filter", "rejected")
    showing(page, "lost")
    expect(page.locator("#rows b")).to_have_text(["lost"])
    expect(page.locator("#note")).to_have_value(f"blurred {MARKUP}")
    assert (table("lost")["decision"], table("unsure")["decision"]) == (
        "rejected",
        "stale: accepted",
    )
    page.keyboard.press("u")
    expect(page.locator("#count")).to_contain_text("0 of 4 decided")


def test_a_lost_pair_is_rescued_by_clicks(page, serve, study, pair):
    serve(study)
    showing(page, "lost")
    page.keyboard.press("l")
    page.wait_for_selector("#clicks")
    fixed = np.array([[150.0, 160], [360, 340], [340, 150]])
    moving = pair.to_moving(fixed)
    for here, there in zip(fixed, moving + np.array([[0, 0], [40, 0], [0, 0]]), strict=True):
        page.mouse.click(*on_screen(page, 0, here))
        page.mouse.click(*on_screen(page, 1, there))
    for _ in range(2):
        page.keyboard.press("z")
    page.mouse.move(*on_screen(page, 1, moving[1] + [40, 0]))
    page.mouse.down()
    page.mouse.move(*on_screen(page, 1, moving[1]), steps=4)
    page.mouse.up()
    expect(page.locator("#save")).to_be_enabled()
    expect(page.locator("#verdict")).to_have_text("review")
    page.keyboard.press("g")
    expect(page.locator("#verdict")).to_have_text("accept")
    page.keyboard.press("a")
    showing(page, "unsure")

    landmarks = read_decisions(study / "lost")[-1].landmarks
    assert landmarks == pytest.approx(np.c_[fixed, moving][:2], abs=1)
    landed = result_in_force(study / "lost").transform.to_fixed(pair.moving_points)
    assert np.linalg.norm(landed - pair.fixed_points, axis=1).mean() < 1
    page.keyboard.press("ArrowUp")
    showing(page, "lost")
    page.keyboard.press("t")
    expect(page.locator("#verdict")).to_have_text("reject")
    page.click("#export")
    expect(page.locator("#message")).to_contain_text("Wrote 1 pair")


def test_zooming_reaches_single_pixels_of_a_large_image(page, serve, result, pair, tmp_path):
    large = cv2.resize(pair.fixed[..., 1], (2912, 2912))
    large[1400:1500, 1400:1500:2] += 80  # Stripes that no preview can hold.
    write_image(path := tmp_path / "large.png", large)
    same = Linear(np.eye(2, 3), fixed_size=(2912, 2912), moving_size=(2912, 2912))
    outcome = replace(result, estimate=same)
    write_result(tmp_path / "out", outcome, path, path, pair_id="large", transforms_only=True)
    serve(tmp_path / "out")
    showing(page, "large")
    page.keyboard.press("6")
    page.keyboard.press("f")
    page.keyboard.press("+")
    stripes = """() => review.viewer.panes.every(({ canvas }) => {
        const middle = [canvas.width / 2, canvas.height / 2];
        const { data } = canvas.getContext("2d").getImageData(...middle, 8, 1);
        const greens = data.filter((_, at) => at % 4 === 1);
        return Math.max(...greens) - Math.min(...greens) > 40;
    })"""
    assert page.wait_for_function(stripes, polling=100)


def test_a_long_list_draws_only_the_rows_in_view(page, serve, study):
    row = {"key": "good", "verdict": "accept", "reason": "", "error_px": 1, "decision": None}
    rows = [row | {"id": f"eye {number}"} for number in range(10_000)]
    page.route("**/api/pairs?*", lambda route: route.fulfill(json=rows))
    serve(study)
    expect(page.locator("#count")).to_have_text("0 of 10000 decided")
    page.evaluate("() => { $('list').scrollTop = 1e9 }")
    expect(page.locator("#rows b").last).to_have_text("eye 9999")
    assert page.locator("#rows li").count() < 30
    page.fill("#search", "eye 4321")
    expect(page.locator("#count")).to_contain_text("1 shown")
