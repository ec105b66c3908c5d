from dataclasses import replace

import cv2
import numpy as np
import pytest

from fundusreg.evaluation.datasets import read_pairs
from fundusreg.io.tables import read_table, write_csv
from fundusreg.report import study as study_module
from fundusreg.report.decisions import Choice, decide, read_decisions, result_in_force
from fundusreg.report.desk import Desk
from fundusreg.report.folder import fingerprint, write_result
from fundusreg.report.server import create_app
from fundusreg.report.study import Study


class Client:
    """Talks to the application as the page does, with no socket."""

    def __init__(self, root):
        self.root, self.desk = root, Desk(Study(root), "secret")
        self.http = create_app(self.desk).test_client()

    def __call__(self, route, key="", **body):
        query, method = {"token": "secret", "key": key}, "POST" if body else "GET"
        return self.http.open(f"/api/{route}", method=method, query_string=query, json=body or None)

    def decide(self, key, choice, **more):
        return self("decide", key, choice=choice, fingerprint=fingerprint(self.root / key), **more)

    def correct(self, key, landmarks, refine=False):
        view = self("fit", key, landmarks=landmarks.tolist(), refine=refine).json
        assert self.decide(key, "corrected", view=view["name"]).status_code == 200
        return view


@pytest.fixture
def client(study):
    client = Client(study)
    yield client
    client.desk.close()


def clicks(pair, count):
    fixed = np.array([[150.0, 160], [360, 340], [340, 150], [170, 350]])[:count]
    return np.hstack([fixed, pair.to_moving(fixed)])


def error(folder, pair):
    landed = result_in_force(folder).transform.to_fixed(pair.moving_points)
    return np.linalg.norm(landed - pair.fixed_points, axis=1).mean()


def test_pairs_are_listed_worst_first_and_a_damaged_one_costs_only_its_row(client, study):
    assert [r["id"] for r in client("pairs").json] == ["broken", "lost", "unsure", "rough", "good"]
    (study / "rough" / "result.json").write_text("{")
    assert [r["id"] for r in client("pairs").json] == ["broken", "rough", "lost", "unsure", "good"]


def test_every_route_needs_the_token_and_a_local_host_name(client):
    routes = list(client.http.application.url_map.iter_rules())
    assert len(routes) > 5
    for route in routes:
        method = "POST" if "POST" in route.methods else "GET"
        for query in "", "?token=wrong", "?token=sécret":
            assert client.http.open(route.rule + query, method=method).status_code == 403
    assert client.http.get("/?token=secret").status_code == 200
    assert client.http.get("/?token=secret", headers={"Host": "other.test"}).status_code == 400


def test_only_the_pairs_of_the_study_can_be_named(client, study, result, files):
    write_result(study.parent / "other", result, *files, transforms_only=True)
    for key in "../other", str(study.parent / "other"), "good/../../other", "":
        assert client("pair", key).text == "This study has no such pair."
    assert client.http.get("/results.csv?token=secret").status_code == 404


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("fit", {"landmarks": [[1, 2, 3]] * 2}),
        ("fit", {"landmarks": [[1, 2, 3, 4]]}),
        ("fit", {"landmarks": [[1, 2, 3, 4]] * 2}),
        ("fit", {"landmarks": [[1, 2, 3, 4], [None, 9, 9, 9]]}),
        ("fit", {"landmarks": [[100, 100, 400, 100], [400, 100, 100, 100], [250, 400, 250, 400]]}),
        ("decide", {"choice": "maybe", "fingerprint": ""}),
        ("decide", {"choice": "accepted", "fingerprint": "", "note": 3}),
    ],
)
def test_a_bad_request_gets_a_message(client, route, body):
    answer = client(route, "good", **body)
    assert (answer.status_code, answer.mimetype) == (400, "text/plain")


def test_a_decision_reaches_the_table_with_its_note_as_text(client, study, table):
    assert client.decide("good", "rejected", note="=1+1").json["row"]["decision"]["note"] == "=1+1"
    client.desk.close()
    client.desk = Desk(Study(study), "secret")
    assert (table("good")["decision"], table("good")["final_verdict"]) == ("rejected", "reject")
    assert "'=1+1" in (study / "results.csv").read_text()
    assert table("broken")["reason"] == "a.png: no such file."


def test_a_table_that_fell_behind_catches_up_also_from_inside_the_batch(study, table):
    decide(study / "unsure", Choice.ACCEPTED)
    Desk(Study(study / "unsure"), "secret").close()
    assert table("unsure")["final_transform"] == "unsure/transform.json"


def test_a_locked_table_costs_no_decision(study, table, monkeypatch):
    def locked(*_):
        raise PermissionError("in use")

    client = Client(study)
    with monkeypatch.context() as patch:
        patch.setattr(study_module, "write_csv", locked)
        assert client.decide("good", "rejected").status_code == 200
        assert "results.csv is behind" in client.desk.close()
    Desk(Study(study), "secret").close()
    assert table("good")["decision"] == "rejected"


def test_a_decision_on_a_result_that_changed_meanwhile_is_refused(client, study, result, files):
    seen = client("pair", "good").json["fingerprint"]
    write_result(study / "good", replace(result, estimate=result.transform.inverse()), *files)
    assert "registered again" in client("decide", "good", choice="accepted", fingerprint=seen).text
    assert read_decisions(study / "good") == []


def test_a_pair_whose_image_is_gone_says_so(client, files):
    files[0].unlink()
    assert "fixed image is no longer" in client("pair", "good").json["problem"]


def test_a_patch_is_the_asked_part_of_the_aligned_image(client, result, pair):
    url = client("pair", "good").json["automatic"]["scene"]["layers"][1]["patchUrl"]
    data = client.http.get(f"{url}&box=200,150,120,90").data
    patch = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)[..., 1]
    truth = result.transform.warp(pair.moving)[150:240, 200:320, 1]
    assert np.corrcoef(patch.ravel(), truth.ravel())[0, 1] > 0.995
    assert client.http.get(f"{url}&box=500,0,13,1").status_code == 400


def test_the_plain_fit_is_saved_as_shown_with_its_true_overlap(client, study, pair):
    view = client.correct("lost", clicks(pair, 4))
    assert (view["verdict"], len(view["residuals"])) == ("review", 4)
    assert error(study / "lost", pair) < 3
    assert 0.75 < result_in_force(study / "lost").overlap < 0.95


def test_two_rough_clicks_are_refined_to_under_a_pixel(client, study, pair):
    rough = clicks(pair, 2) + np.array([[3, -2, 0, 0], [0, 0, 3, 3]])
    assert client.correct("lost", rough, refine=True)["verdict"] == "accept"
    assert error(study / "lost", pair) < 1
    reopened = client("pair", "lost").json
    assert (reopened["automatic"]["verdict"], reopened["corrected"]["verdict"]) == (
        "reject",
        "accept",
    )
    assert reopened["landmarks"] == rough.tolist()


def test_exported_landmarks_are_read_as_pairs(client, study, pair, files, run):
    assert "No pair has been corrected" in run("review", study, "--export")[2]
    for key, count in ("lost", 4), ("unsure", 3), ("rough", 2), ("good", 4):
        client.correct(key, clicks(pair, count))
    client.decide("good", "rejected")
    assert run("review", study, "--export")[0] == 0
    lost, unsure = read_pairs(study / "clicked-landmarks")
    assert (lost.id, unsure.id, lost.eye) == ("lost", "unsure", unsure.eye)
    assert lost.moving.samefile(files[1])
    assert np.c_[lost.fixed_points, lost.moving_points] == pytest.approx(clicks(pair, 4), abs=1e-3)
    sparse = read_pairs(study / "clicked-landmarks" / "pairs-too-few-to-train.csv")
    assert [found.id for found in sparse] == ["rough"]


def test_a_decision_outlasts_a_rerun_of_batch(files, run, tmp_path):
    plan, out = tmp_path / "plan.csv", tmp_path / "batch"
    write_csv(plan, ["id", "fixed", "moving"], [["eye 1", *files]])

    def rerun(*options):
        run("batch", plan, "-o", out, "--jobs", 1, "--transforms-only", *options)
        return read_table(out / "results.csv", ["id"]).rows[0]

    key = rerun()["folder"]
    client = Client(out)
    client.decide(key, "rejected")
    client.desk.close()
    assert read_table(out / "results.csv", ["id"]).rows[0]["final_verdict"] == "reject"
    assert rerun()["decision"] == "rejected"
    (out / key / "result.json").unlink()
    assert rerun()["decision"] == "rejected"
    assert rerun("--model", "rigid")["decision"] == "stale: rejected"


def test_a_folder_without_results_is_refused(run, tmp_path):
    status, _, message = run("review", tmp_path)
    assert status == 2
    assert "holds no result.json" in message
