"""`trajecta run` beside the same run by the first release, each with its own default families."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from benchmarks.cohorts import shaped_visits
from benchmarks.timing import fresh_seed, print_table, run_command
from tests.workspaces import set_parameters
from trajecta.cohort.writing import write_csv

RELEASE = "7ab45c0"
DEEP = ("cnn", "autoencoder")
LONG = "400 people with 200 visits"


def seconds(folder, case, *options):
    """Of the whole run or, on long histories, of each deep family's stage."""
    run_command("trajecta", "init", folder, *options)
    if case != LONG:
        return {case: run_command("trajecta", "run", cwd=folder)[0]}
    models, tasks = {name: {"family": name} for name in DEEP}, {"task": {"from_stage": "MCI"}}
    set_parameters(folder, models=models, tasks=tasks)
    shared = "cohort" + ",outcomes" * ("outcomes" in (folder / "dvc.yaml").read_text())
    run_command("kedro", "run", "--pipelines", shared, cwd=folder)
    stage = "kedro", "run", "--pipelines"
    return {f"{case}, {name}": run_command(*stage, f"train_{name}", cwd=folder)[0] for name in DEEP}


def compare(scratch, cases):
    archive = subprocess.check_output(["git", "archive", "--prefix=release/", RELEASE])
    subprocess.run(["tar", "-x"], input=archive, cwd=scratch, check=True)
    for number, (case, options) in enumerate(cases.items()):
        with patch.dict(os.environ, PYTHONPATH=str(scratch / "release/src")):
            if not number:  # compiles its kernels, as any earlier run has done for today's
                run_command("trajecta", "protocol", "A")
                run_command("trajecta", "memory", "simulate", "--stored", 100)
                run_command("trajecta", "equivalence", "simulate", "--agents", 10)
            before = seconds(scratch / f"before{number}", case, *options)
        for name, now in seconds(scratch / f"now{number}", case, *options).items():
            yield [name, before[name], now, before[name] / now]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        long = Path(scratch, "long.csv")
        write_csv(shaped_visits(400, 20, fresh_seed(), 40).drop(columns="alive_age"), long)
        cases = {"default": (), "long": ("--visits", long)}
        if folder := os.environ.get("TRAJECTA_REFERENCE_DATA"):
            cases["PAQUID"] = "--visits", Path(folder, "paquid.csv"), "--horizon", 5
        chosen = {LONG if name == "long" else name: cases[name] for name in sys.argv[1:] or cases}
        header = ["Wall seconds", RELEASE, "now", "times as fast"]
        print_table("Beside the first release", header, compare(Path(scratch), chosen))
