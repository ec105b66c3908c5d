import socket
import subprocess
import sys

import pytest

import fundusreg
from fundusreg.studies.batch import workers


def test_a_cluster_finishes_every_row_though_a_worker_is_killed(table, tmp_path):
    distributed = pytest.importorskip("distributed")
    path = table(
        "id,fixed,moving", *(f"{n},a.png,b.png" for n in range(14)), "bad,a.png,damaged.png"
    )
    with distributed.LocalCluster(0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        address = cluster.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--nthreads", "1"]
        command += ["--host", "127.0.0.1", "--no-nanny", "--no-dashboard"]
        command += ["--local-directory", tmp_path]
        started = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]

        def kill_midway(done, total):
            if done == 4:
                started[0].kill()

        try:
            cluster.wait_for_workers(2, timeout=120)
            result = fundusreg.batch(
                path,
                tmp_path / "out",
                transforms_only=True,
                scheduler=address,
                progress=kill_midway,
            )
            assert [worker.poll() is None for worker in started] == [False, True]
        finally:
            for worker in started:
                worker.kill()
                worker.wait()
    assert result.counts == {"accept": 14, "error": 1}
    local = fundusreg.batch(path, tmp_path / "out", transforms_only=True, jobs=1)
    assert (local.kept, local.rows) == (14, result.rows)


def test_an_absent_scheduler_gets_a_message(table, run, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        path = table("id,fixed,moving", "x,a.png,b.png")
        status, _, error = run("batch", path, "-o", tmp_path / "out", "--scheduler", address)
    assert (status, "no Dask scheduler answers" in error) == (2, True)


def test_the_missing_extra_is_named(table, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(fundusreg.InputError, match="'cluster' extra"):
        fundusreg.batch(table("fixed,moving", "a.png,b.png"), tmp_path / "out", scheduler="unused")
