"""Measuring and printing, shared by every benchmark."""

import os
import subprocess
import sys
import sysconfig
import tempfile
import time


def best_seconds(work, repeats=3, clock=time.process_time):
    """The shortest of `repeats` calls; CPU time unless given another clock."""
    seconds = []
    for _ in range(repeats):
        start = clock()
        work()
        seconds.append(clock() - start)
    return min(seconds)


def print_table(title, header, rows):
    def cell(value):
        if not isinstance(value, float):
            return str(value)
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

    print(f"\n### {title}\n")
    for line in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(cell, line)) + " |", flush=True)


def fresh_seed():
    """A seed that nothing has been tuned to."""
    return time.time_ns() % 2**31


def run_command(*command, cwd=None, allowed=(0,)):
    """Wall seconds, and the peak MB of its largest process. Commands are this installation's."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    with tempfile.NamedTemporaryFile("r") as usage:
        # A child's peak starts at its parent's, so a small launcher stands between.
        launch = [sys.executable, "-S", "-c", _LAUNCHER, usage.name, *map(str, command)]
        done = subprocess.run(launch, cwd=cwd, env=os.environ | {"PATH": path}, capture_output=True)
        if done.returncode not in allowed or b"Traceback" in done.stderr:
            raise RuntimeError(f"{command} failed:\n{done.stderr.decode()}")
        seconds, kilobytes = map(float, usage.read().split())
    return seconds, kilobytes / 1024


_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss, file=open(sys.argv[1], "w"))
sys.exit(os.waitstatus_to_exitcode(status))
"""
