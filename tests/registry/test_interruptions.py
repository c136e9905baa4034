"""Kills and races. A killed process is a real one, forked so that it need not import MLflow."""

import itertools
import multiprocessing
import os
import signal

import pytest
from mlflow import MlflowClient

from tests.registry.studies import TASK, memory, mlflow_client, run
from trajecta.audit.verification import verify
from trajecta.errors import UserError
from trajecta.registry.gate import Gate
from trajecta.registry.promotion import promote, rollback
from trajecta.registry.refs import champions, open_model
from trajecta.registry.registration import register_run
from trajecta.registry.store import Registry

FORK = multiprocessing.get_context("fork")
WRITES = ("create_", "log_", "set_", "delete_")


def killed_after(step, work):
    """Whether `work` got as far as that write to MLflow, where it is killed."""

    def doomed():
        steps = itertools.count(1)

        def counted(method):
            def write(*arguments, **options):
                result = method(*arguments, **options)
                if next(steps) == step:
                    os.kill(os.getpid(), signal.SIGKILL)
                return result

            return write

        for name in (name for name in vars(MlflowClient) if name.startswith(WRITES)):
            setattr(MlflowClient, name, counted(getattr(MlflowClient, name)))
        work()

    process = FORK.Process(target=doomed)
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def together(*jobs):
    start = FORK.Barrier(len(jobs))
    processes = [FORK.Process(target=lambda job=job: (start.wait(), job())) for job in jobs]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * len(jobs)


def register_memory(size=3):
    return register_run(Registry(), {"memory": memory(size)}, ["memory"], {}, {})["memory"]


def test_a_registration_killed_at_any_step_is_resumed(fresh_copy):
    for step in itertools.count(1):
        fresh_copy(f"step{step}")
        if not killed_after(step, register_memory):
            break
        assert open_model("memory").manifest.version == "1"
        assert not verify(Registry()).problems
        assert register_memory()["version"] == "3"
        runs = mlflow_client().search_runs([Registry().experiment.experiment_id])
        assert [run.info.status for run in runs] == ["FINISHED"] * 8  # with their child runs
    assert step > 6


def test_a_promotion_killed_at_any_step_has_happened_whole(fresh_copy):
    for step in itertools.count(1):
        fresh_copy(f"step{step}")
        if not killed_after(step, lambda: promote(Registry(), "memory/2", "larger")):
            break
        assert open_model("memory").manifest.version == "2"
        assert not verify(Registry()).problems
    assert step > 3


def test_promotions_at_once_each_get_an_entry(registered):
    together(*(lambda size=size: register_memory(size) for size in (3, 4, 5)))
    together(*(lambda n=n: promote(Registry(), f"memory/{n}", "race") for n in range(2, 6)))
    promotions = [entry for entry in Registry().read().entries if entry.action == "promote"]
    order = [entry.version for entry in promotions]
    assert sorted(order) == list("2345")
    assert [entry.details["replaced"] for entry in promotions] == ["1", *order[:-1]]
    assert open_model("memory").manifest.version == order[-1]
    assert not verify(Registry()).problems


def test_one_bundle_registered_thrice_at_once_gets_one_version(registered):
    together(*[register_memory] * 3)
    assert len(Registry().read().models["memory"].versions) == 3
    assert not verify(Registry()).problems


def interpose(monkeypatch, method, rival):
    """Let `rival` act between the first gate's verdict and its entry in the ledger."""
    original = getattr(Gate, method)

    def overtaken(gate, overrides):
        monkeypatch.setattr(Gate, method, original)
        checks = original(gate, overrides)
        rival()
        return checks

    monkeypatch.setattr(Gate, method, overtaken)


def test_an_overtaken_promotion_is_gated_against_the_new_champion(registered, monkeypatch):
    run(registered, selection={"blend": []})
    interpose(monkeypatch, "for_promotion", lambda: promote(Registry(), f"{TASK}/2", "first"))
    event = promote(Registry(), f"{TASK}/3", "second")
    assert f"{TASK}/2" in event.details["checks"][-1]["finding"]


def test_two_people_undoing_one_promotion_undo_only_that(registered, monkeypatch):
    register_memory()
    for number in "23":
        promote(Registry(), f"memory/{number}", "larger")
    interpose(monkeypatch, "for_rollback", lambda: rollback(Registry(), "memory", "first"))
    with pytest.raises(UserError, match="just changed"):
        rollback(Registry(), "memory", "second")
    assert champions()["memory"] == "2"
