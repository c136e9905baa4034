"""Small real workspaces, driven through the installed command."""

import subprocess
import sys

import yaml

from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort
from trajecta.cohort.writing import write_csv

MEASURES = ["adas13", "mmse", "ravlt_immediate", "icv", "hippocampus", "ventricles"]


def trajecta(*arguments, cwd, status=0):
    command = [sys.executable, "-m", "trajecta", *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def write_visits(path, people=300, seed=1):
    cohort = simulate_cohort(SimulatorSettings(people=people, seed=seed, snps=0))
    unused = [name for name in cohort.measures if name not in MEASURES]
    write_csv(cohort.visits.drop(columns=unused), path)
    return path


def set_parameters(workspace, **sections):
    path = workspace / "conf/base/parameters.yml"
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | sections, sort_keys=False))


def build_workspace(folder):
    """One task, `mci_to_dementia`, and two small models, on data/01_raw/visits.csv."""
    visits = write_visits(folder.parent / "visits.csv")
    trajecta("init", folder, "--visits", visits, cwd=folder.parent)
    set_parameters(
        folder,
        tasks={"mci_to_dementia": {"from_stage": "MCI", "to_stage": "Dementia"}},
        split={"folds": 2},
        models={
            "last_visit": {"family": "last_visit"},
            "ensemble": {"family": "ensemble", "trees": 20},
        },
    )
    trajecta("run", cwd=folder)
    return folder
