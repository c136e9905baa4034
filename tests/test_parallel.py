import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import pairwise
from operator import itemgetter, neg
from uuid import uuid4

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from threadpoolctl import threadpool_limits

from tests.clusters import dask_cluster
from tests.processes import free_port
from trajecta import cluster
from trajecta.errors import UserError
from trajecta.inference import scoring
from trajecta.inference.risk import RiskModel
from trajecta.parallel import SCHEDULER_VARIABLE, run_jobs, run_side_by_side
from trajecta.training import cross_validation
from trajecta.training.recipes import Recipe

# Workers cannot import a test module, so its jobs travel as code.
cloudpickle.register_pickle_by_value(sys.modules[__name__])


def describe(job):
    array, row = job
    start = time.monotonic()
    time.sleep(0.02)
    return {
        "process": os.getpid(),
        "span": (start, time.monotonic()),
        "writeable": array.flags.writeable,
        "sum": array[row].sum(),
    }


class Postmark:
    """Unpickles as a new number each time."""

    def __reduce__(self):
        return uuid4, ()


def refuse(job):
    raise UserError(f"Subject {job} has an impossible value.")


def die_once(marks, work, job):
    """`work(job)`, but the first worker to reach a second job is killed, with all that it holds."""
    own = marks / str(os.getpid())
    if own.exists():
        try:
            (marks / "killed").touch(exist_ok=False)
        except FileExistsError:
            pass
        else:
            os.kill(os.getpid(), signal.SIGKILL)
    own.touch()
    return work(job)


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return tmp_path_factory.mktemp("dask")


@pytest.fixture(scope="module")
def address(logs):
    with dask_cluster(logs, workers=2, threads=2) as address:
        yield address


@pytest.fixture
def on_cluster(address, monkeypatch):
    monkeypatch.setenv(SCHEDULER_VARIABLE, address)


@pytest.fixture
def table():
    return np.random.default_rng(0).normal(size=(12, 20_000))


def test_local_workers_keep_the_order_and_get_writeable_arrays(table):
    results = run_jobs(describe, [(table, row) for row in range(12)], "")
    assert [result["sum"] for result in results] == [row.sum() for row in table]
    assert all(result["writeable"] for result in results)


def test_a_single_job_loads_no_scheduler():
    script = (
        "import sys; from trajecta.parallel import run_jobs;"
        "print(run_jobs(abs, [-1], ''), run_jobs(abs, [], ''),"
        "[name for name in ('joblib', 'distributed', 'tqdm') if name in sys.modules])"
    )
    env = os.environ | {SCHEDULER_VARIABLE: f"tcp://127.0.0.1:{free_port()}"}
    assert subprocess.check_output([sys.executable, "-c", script], env=env) == b"[1] [] []\n"


@pytest.mark.usefixtures("on_cluster")
def test_workers_keep_the_order_and_run_one_job_at_a_time(table):
    results = run_jobs(describe, [(table, row) for row in range(12)], "")
    assert [result["sum"] for result in results] == [row.sum() for row in table]
    by_process = defaultdict(list)
    for result in results:
        by_process[result["process"]].append(result)
    assert os.getpid() not in by_process
    for own in by_process.values():
        spans = sorted(result["span"] for result in own)
        assert all(earlier[1] <= later[0] for earlier, later in pairwise(spans))


@pytest.mark.usefixtures("on_cluster")
@pytest.mark.parametrize(("length", "journeys"), [(1, 12), (100_000, 1)])
def test_a_large_shared_array_is_sent_once(length, journeys):
    array = np.full(length, Postmark())
    assert len(set(run_jobs(itemgetter(0), [array] * 12, ""))) == journeys


@pytest.mark.usefixtures("on_cluster")
def test_a_jobs_own_array_arrives_whole(table):
    results = run_jobs(describe, [(table + shift, 0) for shift in range(3)], "")
    assert [result["sum"] for result in results] == [(table[0] + shift).sum() for shift in range(3)]
    assert all(result["writeable"] for result in results)


@pytest.mark.usefixtures("on_cluster")
def test_a_refusal_reaches_the_user_and_no_log(logs):
    with pytest.raises(UserError, match="Subject first-person"):
        run_jobs(refuse, ["first-person", "second-person"], "")
    assert not any("-person" in log.read_text() for log in logs.glob("*.log"))


@pytest.mark.usefixtures("on_cluster")
def test_workers_with_other_software_are_refused(monkeypatch):
    monkeypatch.setitem(cluster.installation(), "numpy", "1.0")
    with pytest.raises(UserError, match=r"worker has numpy .* this machine has 1\.0"):
        run_jobs(neg, [1, 2], "")


@pytest.mark.usefixtures("on_cluster")
def test_two_steps_have_their_jobs_on_the_cluster_at_the_same_time():
    def wait(seconds):
        start = time.monotonic()
        time.sleep(seconds)
        return start, time.monotonic()

    spans = {}

    def step(name):
        spans[name] = run_jobs(wait, {"slow": [0, 3], "quick": [0] * 8}[name], name)

    run_side_by_side(step, {"slow": [], "quick": []})
    assert min(start for start, _ in spans["quick"]) < spans["slow"][1][1]


@pytest.fixture
def small_jobs(monkeypatch):
    monkeypatch.setattr(scoring, "MAX_IN_PROCESS", 100)
    monkeypatch.setattr(scoring, "PEOPLE_PER_JOB", 150)


@pytest.mark.usefixtures("on_cluster")
def test_scoring_in_parts_gives_the_table_of_scoring_at_once(risk_bundle, cohort, request):
    at_once = scoring.score_cohort(RiskModel(risk_bundle), cohort)
    request.getfixturevalue("small_jobs")
    in_parts = scoring.score_cohort(RiskModel(risk_bundle), cohort)
    pd.testing.assert_frame_equal(in_parts, at_once, rtol=0, atol=1e-6)


@pytest.mark.usefixtures("on_cluster", "small_jobs")
def test_a_refusal_counts_impossible_values_in_every_part(risk_bundle, cohort):
    visits = cohort.visits.copy()
    visits.loc[[0, len(visits) - 1], "mmse"] = 9999
    with pytest.raises(UserError, match="2 such values"):
        scoring.score_cohort(RiskModel(risk_bundle), replace(cohort, visits=visits))


def test_a_missing_scheduler_is_named(monkeypatch):
    address = f"tcp://127.0.0.1:{free_port()}"
    monkeypatch.setenv(SCHEDULER_VARIABLE, address)
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with pytest.raises(UserError, match=f"No Dask scheduler answers at {address}"):
        run_jobs(neg, [1, 2], "")


# Last, since it leaves the cluster a worker short.
def test_training_gives_the_local_results_though_a_worker_is_killed(
    study, address, tmp_path, monkeypatch
):
    recipe = Recipe.parse("ensemble", {"trees": 20})
    with parallel_config(backend="sequential"), threadpool_limits(1):
        local = cross_validation.train_candidates([study], recipe)[study.name]

    monkeypatch.setenv(SCHEDULER_VARIABLE, address)
    monkeypatch.setattr(
        cross_validation,
        "run_jobs",
        lambda work, jobs, label: run_jobs(partial(die_once, tmp_path, work), jobs, label),
    )
    remote = cross_validation.train_candidates([study], recipe)[study.name]

    assert (tmp_path / "killed").exists()
    np.testing.assert_array_equal(remote.out_of_fold, local.out_of_fold)
    assert remote.bundle.digest == local.bundle.digest
