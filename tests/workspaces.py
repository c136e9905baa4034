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
    """Replace whole sections, each in the file that holds it."""
    folder = workspace / "conf/base"
    for name, section in sections.items():
        path = folder / f"parameters_{name}.yml"
        path = path if path.exists() else folder / "parameters.yml"
        changed = yaml.safe_load(path.read_text()) | {name: section}
        path.write_text(yaml.safe_dump(changed, sort_keys=False))


def shrink(workspace, **sections):
    """Set the cheapest parameters that still exercise every stage, then `sections`."""

    def changed(name, **values):
        path = workspace / f"conf/base/parameters_{name}.yml"
        return yaml.safe_load(path.read_text())[name] | values

    small = {
        "tasks": {"mci_to_dementia": {"from_stage": "MCI", "to_stage": "Dementia"}},
        "split": {"folds": 2},
        "models": {
            "last_visit": {"family": "last_visit"},
            "ensemble": {"family": "ensemble", "trees": 20},
        },
        "report": changed("report", resamples=200, imaging_model={"family": "last_visit"}),
        "memory": changed("memory", stored=50, curve=[100], trials=5, methods=["search", "winner"]),
        "equivalence": changed("equivalence", agents=20),
    }
    set_parameters(workspace, **small | sections)


def pretend_installed(folder, name, version, module):
    """A folder that, put first on the import path, makes a library seem to be of `version`."""
    record = folder / "site" / f"{name}-{version}.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    (record / "top_level.txt").write_text(module)
    return record.parent


def build_workspace(folder):
    """One task, `mci_to_dementia`, and two small models, on data/01_raw/visits.csv."""
    visits = write_visits(folder.parent / "visits.csv")
    trajecta("init", folder, "--visits", visits, cwd=folder.parent)
    shrink(folder)
    trajecta("run", cwd=folder)
    return folder
