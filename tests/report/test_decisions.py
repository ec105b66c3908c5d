from dataclasses import replace
from datetime import UTC, datetime

import pytest

from fundusreg import InputError
from fundusreg.io.write import write_image
from fundusreg.report.decisions import (
    Choice,
    clicked_landmarks,
    decide,
    decision_cells,
    read_decisions,
    result_in_force,
    standing,
)
from fundusreg.report.folder import load_result, write_result

LANDMARKS = [[1.0, 2.0, 3.0, 4.0], [50.0, 60.0, 70.0, 80.0]]


@pytest.fixture
def corrected(study, result, files):
    write_result(study / "lost" / "corrected", result, *files, transforms_only=True)
    decide(study / "lost", Choice.CORRECTED, landmarks=LANDMARKS)
    return study / "lost"


def test_an_unconfirmed_result_has_no_final_transform_until_it_is_accepted(study):
    folder = study / "unsure"
    assert result_in_force(folder).verdict == "review"
    assert decision_cells(folder, study)["final_transform"] == ""
    decision = decide(folder, Choice.ACCEPTED, note="fine")
    assert datetime.fromisoformat(decision.time).tzinfo == UTC
    assert result_in_force(folder).verdict == "accept"
    assert decision_cells(folder, study) == {
        "decision": "accepted",
        "decided_at": decision.time,
        "note": "fine",
        "final_verdict": "accept",
        "final_transform": "unsure/transform.json",
    }


def test_a_rejection_holds_until_it_is_taken_back(study):
    decide(study / "good", Choice.REJECTED)
    assert result_in_force(study / "good").estimate is None
    assert decision_cells(study / "good", study)["final_transform"] == ""
    decide(study / "good", Choice.UNDECIDED)
    assert result_in_force(study / "good").reason == "The vessels match."
    assert [entry.choice for entry in read_decisions(study / "good")] == ["rejected", "undecided"]


def test_a_pair_without_a_transform_cannot_be_accepted(study):
    with pytest.raises(InputError, match="no transform to accept"):
        decide(study / "lost", Choice.ACCEPTED)


def test_a_decision_survives_an_equal_rerun_and_goes_stale_on_another(study, result, files):
    folder, unsure = study / "unsure", load_result(study / "unsure")
    decision = decide(folder, Choice.ACCEPTED)
    write_result(folder, unsure, *files)
    assert standing(folder) == (decision, False)
    write_result(folder, replace(unsure, estimate=result.transform.inverse()), *files)
    assert standing(folder) == (decision, True)
    assert result_in_force(folder).verdict == "review"
    assert decision_cells(folder, study)["decision"] == "stale: accepted"


def test_a_correction_is_in_force_beside_the_automatic_result(corrected, study):
    assert load_result(corrected).verdict == "reject"
    assert result_in_force(corrected).transform.model == "deformable"
    assert result_in_force(corrected / "corrected").reason.startswith("Corrected on review")
    assert decision_cells(corrected, study)["final_transform"] == "lost/corrected/transform.json"


def test_a_correction_goes_stale_when_an_image_changes(corrected, rejected, pair, files):
    write_image(files[1], pair.moving[::-1])
    write_result(corrected, rejected, *files, transforms_only=True)
    assert standing(corrected)[1]
    assert result_in_force(corrected).estimate is None
    assert result_in_force(corrected / "corrected").verdict == "review"
    assert clicked_landmarks(corrected) == []


def test_a_withdrawn_correction_leaves_only_its_landmarks(corrected):
    decide(corrected, Choice.REJECTED)
    assert not (corrected / "corrected").exists()
    assert clicked_landmarks(corrected) == LANDMARKS
