"""Files that a release wrote must open in every later one. Add folders here; never remake one."""

from pathlib import Path

import pytest

from fundusreg import load_transform
from fundusreg.report.decisions import clicked_landmarks, result_in_force
from fundusreg.report.folder import load_result

FIRST = Path(__file__).with_name("stored") / "version-1"


@pytest.mark.parametrize(
    ("name", "landed"),
    [
        ("transform.json", (43.6861, 117.601)),
        ("corrected/transform.json", (43.3372, 116.8482)),
        ("composite.json", (77.5986, 162.3992)),
    ],
)
def test_a_stored_transform_maps_as_it_did(name, landed):
    assert load_transform(FIRST / name).to_fixed([(60, 140)])[0] == pytest.approx(landed, abs=1e-3)


def test_a_stored_result_keeps_its_evidence_and_its_correction():
    automatic, corrected = load_result(FIRST), result_in_force(FIRST)
    assert (automatic.verdict, automatic.transform.model) == ("accept", "quadratic")
    assert (automatic.error_px, len(automatic.evidence.points)) == (pytest.approx(0.6567169), 32)
    assert (corrected.verdict, corrected.transform.model) == ("accept", "affine")
    assert clicked_landmarks(FIRST) == [[50, 60, 55.5, 40], [150, 90, 160, 80.25]]
