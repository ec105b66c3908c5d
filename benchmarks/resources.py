"""The time and memory of a whole `fundusreg` command."""

import subprocess
import sys
import time
from contextlib import suppress

import psutil


def run_command(*args):
    """(seconds, peak MB) of the command, with its workers. Memory is sampled 50 times a second."""
    start, peak = time.perf_counter(), 0
    command = psutil.Popen(
        [sys.executable, "-m", "fundusreg", *map(str, args)], stdout=subprocess.DEVNULL
    )
    family, listed = [command], start
    while command.poll() is None:
        with suppress(psutil.Error):
            if time.perf_counter() > listed + 1:
                family, listed = [command, *command.children()], time.perf_counter()
            peak = max(peak, sum(process.memory_info().rss for process in family))
        time.sleep(0.02)
    if command.returncode == 2:
        raise SystemExit("The command refused its input.")
    return time.perf_counter() - start, peak / 1e6
