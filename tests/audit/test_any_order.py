"""Whatever is done to a workspace, in any order, its commands tell the same story.

`Records` is that story as a user would keep it on paper, without reading the ledger.
"""

import logging
import random
import shutil
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.registry.studies import SPLIT, TASK, change_one_byte, report, stored_folder
from tests.workspaces import shrink, write_visits

SEEDS = [45359]  # an order that includes a rollback after a withdrawal and a restore
VISITS = "data/01_raw/visits.csv"
STEPS = """
    run retrain retrain promote promote roll_back withdraw back_up restore restore_registry move
    delete_registry export damage
"""


@dataclass
class Records:
    left_out: dict = field(default_factory=dict)  # for each version, whom it was trained without
    champions: list = field(default_factory=list)
    withdrawn: frozenset = frozenset()
    in_ledger: frozenset = frozenset()  # those of them whom the ledger knows

    def is_marked(self, version):
        return bool(self.withdrawn - self.left_out[version])


class Study:
    def __init__(self, cli, home, seed, monkeypatch, caplog):
        self.cli, self.home, self.random = cli, home, random.Random(seed)
        self.enter, self.caplog = monkeypatch.chdir, caplog
        self.records, self.backups, self.count = Records(), [], 0
        cli("init", home / "study", "--visits", write_visits(home / "visits.csv", people=200))
        self.enter(home / "study")
        self.retrain()
        self.back_up()

    def new_path(self):
        self.count += 1
        return self.home / f"place{self.count}"

    def run(self):
        records, said = self.records, report(self.cli, "run")["registrations"]
        listed = {(v["name"], v["version"]): v for v in report(self.cli, "models", "list")}
        for name, entry in said.items():
            shown = listed[name, entry["version"]]
            assert (entry["alias"], entry["digest"]) == (shown["alias"], shown["digest"])
            assert ("is the champion" in entry["summary"]) == (shown["alias"] == "champion")
        version = said[TASK]["version"]
        assert records.left_out.setdefault(version, records.withdrawn) == records.withdrawn
        records.champions = records.champions or [version]
        records.in_ledger = records.withdrawn
        return version

    def retrain(self):
        models = {"last_visit": {"family": "last_visit"}}
        shrink(Path.cwd(), models=models, split=SPLIT | {"seed": self.random.randrange(3)})
        self.run()

    def hand_over(self, command, ref, version, *options):
        """Whether it went through, which it must if there is such a version and it is unmarked."""
        is_allowed = version is not None and not self.records.is_marked(version)
        self.cli("models", command, ref, "--reason", "x", *options, status=0 if is_allowed else 2)
        self.records.in_ledger = self.records.withdrawn
        return is_allowed

    def promote(self):
        records = self.records
        waiting = [version for version in records.left_out if [version] != records.champions[-1:]]
        version = self.random.choice(waiting[-2:] or [None])
        waived = "--override", "comparison", "--override", "calibration"
        if self.hand_over("promote", f"{TASK}/{version or 99}", version, *waived):
            records.champions.append(version)

    def roll_back(self):
        champions = self.records.champions
        if self.hand_over("rollback", TASK, champions[-2] if len(champions) > 1 else None):
            champions.pop()

    def withdraw(self):
        person = f"SIM-1-{self.new_path().name.removeprefix('place'):0>7}"
        self.cli("audit", "withdraw", person)
        self.records.in_ledger = self.records.withdrawn = self.records.withdrawn | {person}

    def back_up(self):
        self.cli("backup", file := self.new_path())
        self.backups.append((file, deepcopy(self.records)))

    def restore(self):
        file, records = self.random.choice(self.backups)
        self.cli("restore", file, folder := self.new_path())
        self.enter(folder)
        self.records = deepcopy(records)

    def restore_registry(self):
        """Only .trajecta, from a backup of this same line of work."""
        now = self.records.withdrawn
        file, records = self.random.choice([b for b in self.backups if b[1].withdrawn <= now])
        self.cli("restore", file, folder := self.new_path())
        self.delete_registry()
        if (folder / ".trajecta").exists():
            (folder / ".trajecta").rename(".trajecta")
        self.records = deepcopy(records)
        self.records.withdrawn = now

    def move(self):
        self.enter(Path.cwd().rename(self.new_path()))

    def delete_registry(self):
        shutil.rmtree(".trajecta", ignore_errors=True)
        shutil.rmtree(TASK, ignore_errors=True)  # with no registry, the name would mean this export
        self.records = Records(withdrawn=self.records.withdrawn)

    def export(self):
        """To a folder with the model's own name."""
        champions = self.records.champions
        is_allowed = champions and not self.records.is_marked(champions[-1])
        self.cli("models", "export", TASK, TASK, status=0 if is_allowed else 2)

    def damage(self):
        change_one_byte(stored_folder(number=self.run()) / "manifest.json")
        self.cli("audit", "verify", status=1)
        self.run()  # which mends it

    def check(self):
        records, cli = self.records, self.cli
        listed = {v["version"]: v for v in report(cli, "models", "list") if v["name"] == TASK}
        marked = {version: records.is_marked(version) for version in records.left_out}
        assert {n: "consent withdrawn" in v["marks"] for n, v in listed.items()} == marked
        live = [version for version, shown in listed.items() if shown["alias"] == "champion"]
        assert live == records.champions[-1:]
        if live:
            self.caplog.clear()
            made = report(cli, "predict", VISITS, "--model", TASK)["predictions"][0]
            assert listed[live[0]]["digest"].startswith(made["prediction_id"].partition("-")[0])
            assert ("withdrawn consent" in self.caplog.text) == marked[live[0]]
        else:
            cli("predict", VISITS, "--model", TASK, status=2)
        is_behind = any(marked[n] and records.in_ledger <= records.left_out[n] for n in marked)
        cli("audit", "verify", status=1 if is_behind or not live else 0)


@pytest.mark.parametrize("seed", SEEDS)
def test_run_list_predict_and_verify_always_agree(cli, tmp_path, monkeypatch, caplog, seed):
    study = Study(cli, tmp_path, seed, monkeypatch, caplog)
    # Kedro's logging settings take the root logger's handlers away.
    monkeypatch.setattr(logging.getLogger("trajecta.registry.refs"), "handlers", [caplog.handler])
    steps = STEPS.split()
    for step in study.random.sample(steps, len(steps)):
        print(step)  # shown if it fails
        getattr(study, step)()
        study.check()
