import os
import random
import signal
import time

import pytest
from joblib import effective_n_jobs

from trajecta import parallel
from trajecta.errors import UserError
from trajecta.parallel import run_jobs, run_side_by_side

needs_workers = pytest.mark.skipif(effective_n_jobs(-1) < 2, reason="needs two cores")


@pytest.mark.parametrize("seed", range(3))
def test_a_step_follows_its_upstream_steps_and_never_overlaps_another(seed):
    draw = random.Random(seed)
    upstream = {step: draw.sample(range(step), min(step, draw.randrange(3))) for step in range(9)}
    done, running = [], []

    def alone(step):
        running.append(step)
        time.sleep(0.002)
        assert running == [step]
        running.clear()

    def work(step):
        assert set(upstream[step]) <= set(done)
        alone(step)
        assert run_jobs(abs, [-step, -1], "") == [step, 1]
        alone(step)
        done.append(step)

    run_side_by_side(work, upstream)
    assert sorted(done) == list(upstream)


@needs_workers
def test_a_step_starts_while_another_waits_for_its_jobs():
    events = []

    def work(step):
        events.append(f"{step} starts")
        run_jobs(time.sleep, [0.2, 0.2], "")
        events.append(f"{step} ends")

    run_side_by_side(work, {"a": [], "b": []})
    assert events[:2] == ["a starts", "b starts"]


@needs_workers
def test_a_failed_job_stops_every_step_and_is_the_error_shown():
    def refuse(_):
        raise UserError("the cause")

    jobs = {"slow": (time.sleep, [0.1] * 2000), "failing": (refuse, [0, 0]), "later": None}
    with pytest.raises(UserError, match="the cause"):
        run_side_by_side(
            lambda step: run_jobs(*jobs[step], ""), {"slow": [], "failing": [], "later": ["slow"]}
        )
    assert run_jobs(abs, [-1, -2], "") == [1, 2]


@needs_workers
def test_a_killed_worker_gives_a_message():
    with pytest.raises(UserError, match="lack of memory"):
        run_jobs(lambda _: os.kill(os.getpid(), signal.SIGKILL), [0, 0], "")


def test_progress_is_plain_lines_without_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(parallel, "PROGRESS_SECONDS", 0)
    run_jobs(abs, [1, 2], "cnn")
    assert capsys.readouterr().err == "cnn: 1 of 2 jobs\ncnn: 2 of 2 jobs\n"
