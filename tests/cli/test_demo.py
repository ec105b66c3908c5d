import re

import numpy as np

import fundusreg
from fundusreg.io.write import write_image


def test_the_demo_prints_its_true_error_and_runs_again(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, _ = run("demo")
    before, after = map(float, re.findall(r"(?:before|after): +([\d.]+)", out))
    assert status == 0 and before > 100 and after < 0.5
    assert fundusreg.load_transform("demo/transform.json").fixed_size == (1024, 1024)
    assert (tmp_path / "demo" / "report.html").exists()
    assert run("demo")[:2] == (0, out)


def test_the_demo_keeps_a_users_image(run, tmp_path):
    write_image(tmp_path / "fixed.png", np.eye(8, dtype=np.uint8))
    status, _, error = run("demo", "-o", tmp_path)
    assert status == 2 and "not the demo's image" in error
    assert fundusreg.read(tmp_path / "fixed.png").size == (8, 8)
