import shutil
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

import fundusreg
from fundusreg.report.decisions import Choice, decide
from fundusreg.simulation.drawing import draw_pair
from fundusreg.studies.batch.jobs import Settings
from fundusreg.studies.batch.plan import read_plan
from fundusreg.studies.batch.workers import local_workers

PAIRS, COHORT = "id,fixed,moving", "subject,eye,date,path"


def run_here(table, out, *, transforms_only=True, model="auto"):
    """Run a table's jobs in this process. Return (rows by id, the ids that were done anew)."""
    outcomes = [
        job()
        for job in read_plan(table, Settings(out, {"model": model}, transforms_only), None).jobs
    ]
    rows = {name: row for outcome in outcomes for name, row in outcome.rows.items()}
    return rows, [name for outcome in outcomes if not outcome.kept for name in outcome.rows]


def test_each_row_gets_its_own_outcome(table, results, run, tmp_path, sabotage):
    path = table(
        PAIRS,
        "crash,a.png,poison.png",
        "good,a.png,b.png",
        "../../up,a.png,c.png",
        "=1+1,a.png,damaged.png",
        "gone,a.png,nothing.png",
        "blank,a.png,",
        "other,a.png,stranger.png",
    )
    before = set(tmp_path.parent.iterdir()) | set(tmp_path.iterdir())
    status, printed, _ = run("batch", path, "-o", tmp_path / "out", "--jobs", 2)
    rows = results()
    assert status == 1
    assert "7 rows: 2 accept, 0 review, 1 reject, 4 error." in printed
    assert list(rows) == ["crash", "good", "../../up", "'=1+1", "gone", "blank", "other"]
    assert list(rows["good"])[:4] == ["id", "verdict", "reason", "error_px"]
    assert "crashed" in rows["crash"]["reason"]
    assert "damaged.png" in rows["'=1+1"]["reason"]
    assert "'moving' is empty" in rows["blank"]["reason"]
    assert rows["other"]["transform"] == rows["other"]["error_px"] == ""
    assert set(tmp_path.parent.iterdir()) | set(tmp_path.iterdir()) == before | {tmp_path / "out"}
    for column in "transform", "warped", "report":
        assert (tmp_path / "out" / rows["../../up"][column]).is_file()
    pair, transform = (
        draw_pair(0, 320),
        fundusreg.load_transform(tmp_path / "out/good/transform.json"),
    )
    assert np.abs(transform.to_fixed(pair.moving_points) - pair.fixed_points).mean() < 0.5


def test_only_what_changed_is_redone(table, tmp_path):
    path, out = table(PAIRS, "x,a.png,b.png", "y,a.png,c.png"), tmp_path / "out"
    assert run_here(path, out)[1] == ["x", "y"]
    assert not list(out.glob("*/warped.*"))
    (tmp_path / "b.png").touch()
    assert run_here(path, out)[1] == []
    shutil.copy(tmp_path / "b.png", tmp_path / "c.png")
    assert run_here(path, out)[1] == ["y"]
    (out / "x" / "transform.json").write_text("{")
    assert run_here(path, out)[1] == ["x"]
    assert run_here(path, out, model="affine")[1] == ["x", "y"]
    assert run_here(path, out, model="affine", transforms_only=False)[1] == ["x", "y"]
    (tmp_path / "c.png").unlink()
    assert run_here(path, out, model="affine", transforms_only=False)[0]["y"]["verdict"] == "error"
    assert not list((out / "y").iterdir())


def test_earlier_results_outlive_an_unplugged_drive_and_an_older_release(table, tmp_path):
    path, out = table(PAIRS, "x,a.png,b.png"), tmp_path / "out"
    run_here(path, out)
    stamp = out / "x/stamp.json"
    stamp.write_text(stamp.read_text().replace('"version": 1', '"version": 99'))
    assert "Upgrade fundusreg" in run_here(path, out)[0]["x"]["reason"]
    with pytest.raises(fundusreg.InputError, match="none of its images"):
        run_here(table(PAIRS, "x,drive/a.png,drive/b.png"), out)
    assert (out / "x/transform.json").exists()


def test_a_study_that_moves_as_a_whole_is_kept(table, tmp_path, tmp_path_factory):
    run_here(table(PAIRS, "x,a.png,b.png"), tmp_path / "out")
    moved = shutil.copytree(tmp_path, tmp_path_factory.mktemp("moved") / "study")
    assert run_here(moved / "table.csv", moved / "out")[1] == []


def test_decisions_survive_a_rerun_until_the_result_changes(table, tmp_path):
    path, out = table(PAIRS, "x,a.png,b.png"), tmp_path / "out"
    run_here(path, out)
    decide(out / "x", Choice.REJECTED, note="blurred")
    row = run_here(path, out, transforms_only=False)[0]["x"]
    assert (row["verdict"], row["final_verdict"], row["note"]) == ("accept", "reject", "blurred")
    assert run_here(path, out, model="affine")[0]["x"]["decision"] == "stale: rejected"


def test_a_full_disk_stops_the_batch_and_keeps_its_work(table, tmp_path, sabotage, monkeypatch):
    path, out = table(PAIRS, "x,a.png,b.png", "full,a.png,c.png"), tmp_path / "out"
    with pytest.raises(fundusreg.InputError, match=r"No space left.*again"):
        fundusreg.batch(path, out, jobs=1, transforms_only=True)
    assert [folder.name for folder in out.iterdir()] == ["x"]
    monkeypatch.undo()
    steps = []
    done = fundusreg.batch(
        path, out, jobs=1, transforms_only=True, progress=lambda *s: steps.append(s)
    )
    assert (done.kept, done.counts, steps) == (1, {"accept": 2}, [(0, 2), (1, 2), (2, 2)])


def test_a_killed_script_takes_its_workers_along_and_resumes(table, results, tmp_path):
    table(PAIRS, *(f"{number},a.png,b.png" for number in range(12)))
    script = tmp_path / "unguarded.py"
    script.write_text(
        "import fundusreg\n"
        "print(fundusreg.batch('table.csv', 'out', jobs=1, transforms_only=True).kept)"
    )
    command = [sys.executable, script]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (tmp_path / "out/1/stamp.json").exists():
            time.sleep(0.01)
        workers = psutil.Process(process.pid).children()
        process.kill()

    def is_alive(worker):
        return worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE

    assert not any(map(is_alive, psutil.wait_procs(workers, timeout=2)[1]))
    (tmp_path / "out/11/.fundusreg-killed").mkdir(parents=True)
    kept = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    assert int(kept) >= 2
    assert [row["verdict"] for row in results().values()] == ["accept"] * 12
    assert not list((tmp_path / "out").rglob(".fundusreg-*"))


def test_workers_keep_to_their_share_of_the_cores():
    def threads():
        import cv2
        from threadpoolctl import threadpool_info

        return {cv2.getNumThreads(), *(pool["num_threads"] for pool in threadpool_info())}

    with local_workers(2, jobs=100) as workers:
        assert (workers.capacity(), workers.submit(threads).result()) == (2, {1})


def test_a_cohort_goes_to_each_eyes_first_readable_image(table, results, run, tmp_path, sabotage):
    path = table(
        COHORT,
        "s1,OD,2023-01-01,b.png",
        "s1,right,2021-06-01,a.png",
        "s1,R,2020-01-01,damaged.png",
        "s1,R,2024-01-01,poison.png",
        "s1,OS,2022-01-01,stranger.png",
    )
    assert run("batch", path, "-o", tmp_path / "out", "--jobs", 1)[0] == 1
    rows = results()
    assert [row["verdict"] for row in rows.values()] == [
        "accept",
        "accept",
        "error",
        "error",
        "accept",
    ]
    assert rows["s1_R_2023-01-01"]["reference"] == "s1_R_2021-06-01"
    assert "2020-01-01 cannot be read" in rows["s1_R_2023-01-01"]["reason"]
    assert rows["s1_L_2022-01-01"]["reference"] == "s1_L_2022-01-01"
    assert (tmp_path / "out/s1_R/stack.tif").is_file()


def test_an_eye_is_redone_when_its_visits_or_decisions_change(table, tmp_path):
    lines = [COHORT, "s,R,2021-01-01,a.png", "s,R,2022-01-01,b.png", "s,R,2023-01-01,damaged.png"]
    out = tmp_path / "out"
    first, _ = run_here(table(*lines), out)
    assert run_here(table(*lines), out) == (first, [])
    decide(out / "s_R/2022-01-01", Choice.REJECTED)
    assert run_here(table(*lines), out)[1]
    rows, redone = run_here(table(*lines, "s,R,2024-01-01,c.png"), out)
    assert len(redone) == 4
    assert rows["s_R_2022-01-01"]["final_verdict"] == "reject"
    run_here(table(*lines), out)
    assert not (out / "s_R/2024-01-01").exists()
