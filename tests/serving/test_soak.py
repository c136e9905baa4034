"""Two workers under promotions, malformed requests and a kill, and then a graceful stop."""

import json
import select
import socket
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx
import numpy as np
import pytest

from tests.processes import wait_until
from tests.serving.servers import TASK, serving, undiagnosed, versioned
from trajecta.inference.risk import RiskModel
from trajecta.serving.drift import WINDOW

CALLERS = 3
PEOPLE = 40
REQUESTS_A_ROUND = 250
MAX_GROWTH = 12 * 2**20


@pytest.fixture(scope="module")
def bundles(candidates):
    return [versioned(own.bundle, str(n)) for n, own in enumerate(candidates.values(), start=1)]


@pytest.fixture(scope="module")
def server(tmp_path_factory, bundles):
    folder = tmp_path_factory.mktemp("soak")
    bundles[0].write(folder / "bundles" / TASK)
    command = "trajecta", "serve", "--bundles", "bundles", "--workers", 2
    with serving(folder, *command, timeout_seconds=5) as server:
        wait_until(lambda: server.log.read_text().count("Serving") == 2)
        yield server


def test_soak(server, bundles, cohort, people):
    expected = {
        own.digest: RiskModel(own).predict(cohort.histories).columns["risk"] for own in bundles
    }
    bodies = [json.dumps({"subjects": [own]}).encode() for own in people[:PEOPLE]]
    seen, stop, url = Counter(), threading.Event(), server.client.base_url

    def call(first):
        # A new connection now and then, so that every worker gets its share.
        with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
            for turn in count(first):
                if stop.is_set():
                    return
                person, malformed = turn % PEOPLE, turn % 7 == 0
                body = bodies[person][: -turn % 900 if malformed else None]
                headers = {"Connection": "close"} if turn % 5 == 0 else {}
                try:
                    response = client.post("/predict", content=body, headers=headers)
                except httpx.TransportError:
                    seen["dropped"] += 1
                    continue
                assert response.status_code == (400 if malformed else 200)
                if not malformed:
                    answer = response.json()
                    digest, risk = answer["model"]["digest"], answer["predictions"][0]["risk"]
                    assert (risk or np.nan) == pytest.approx(
                        expected[digest][person], abs=1e-6, nan_ok=True
                    )
                    seen[digest] += 1

    def promote_each():
        for bundle in reversed(bundles):
            bundle.write(server.log.parent / "bundles" / TASK)
            goal = seen[bundle.digest] + REQUESTS_A_ROUND
            wait_until(lambda: seen[bundle.digest] > goal or any(c.done() for c in callers))  # noqa: B023

    with ThreadPoolExecutor(CALLERS) as pool:
        callers = [pool.submit(call, first) for first in range(CALLERS)]
        try:
            victim, survivor = server.workers()
            promote_each()
            assert seen["dropped"] == 0
            victim.kill()
            promote_each()  # only now has the survivor surely met every kind of request
            settled = survivor.memory_info().rss
            for _ in range(3):
                promote_each()
            wait_until(lambda: len({own.pid for own in server.workers()} - {victim.pid}) == 2)
        finally:
            stop.set()
    for caller in callers:
        caller.result()
    assert seen["dropped"] <= CALLERS  # those that the killed worker held
    assert survivor.memory_info().rss - settled < MAX_GROWTH


def started_request(server, body):
    """A connection whose request the service has begun to read."""
    connection = socket.create_connection(("127.0.0.1", server.client.base_url.port), timeout=120)
    head = f"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
    connection.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
    assert b" 100 " in connection.recv(1000)
    return connection


def test_a_stalled_request_is_timed_out(server):
    with started_request(server, b"{}") as connection:
        assert b" 504 " in connection.recv(1000)


def test_headers_that_never_end_are_timed_out(server):
    def connect(first):
        connection = socket.create_connection(("127.0.0.1", server.client.base_url.port), 120)
        if first:
            connection.sendall(first)
        return connection

    start = b"GET /livez HTTP/1.1\r\nHost: localhost\r\n"
    with connect(b"") as silent, connect(start) as slow, connect(start + b"\r\n") as reused:
        answer = b""
        while not answer.endswith(b"\r\n\r\n\n"):
            answer += reused.recv(1000)
        reused.sendall(start)
        for _ in range(3):  # each byte would restart a timer that only measured silence
            assert not select.select([slow], [], [], 0.5)[0]
            slow.sendall(b"X")
        assert [own.recv(1000) for own in (silent, slow, reused)] == [b""] * 3


def test_every_worker_gives_the_same_drift(server, people):
    def scrape():
        # On a new connection, since an open one may lead to the worker that is paused.
        url = server.client.base_url.join("/metrics")
        lines = httpx.get(url, timeout=120, trust_env=False).text.splitlines()
        return [line for line in lines if line.startswith(("trajecta_input", "trajecta_mean"))]

    # Only people who get a risk count towards a window.
    answer = server.ask("/predict", {"subjects": undiagnosed(people)})
    assert sum(own["risk"] is not None for own in answer["predictions"]) >= WINDOW
    scrapes = []
    for paused in server.workers():
        paused.suspend()
        try:
            scrapes.append(scrape())
        finally:
            paused.resume()
    assert scrapes[0] == scrapes[1] != []


def test_it_is_not_ready_while_its_log_cannot_be_written(server, people):
    server.predictions.unlink(missing_ok=True)
    server.predictions.mkdir()
    assert server.client.get("/readyz").status_code == 503
    assert "log" in server.ask("/predict", {"subjects": people[:1]}, 503)["error"]
    assert server.client.get("/livez").is_success
    server.predictions.rmdir()
    assert server.client.get("/readyz").is_success
    server.ask("/predict", {"subjects": people[:1]})


def test_workers_end_with_a_supervisor_that_is_killed(bundles, tmp_path, monkeypatch):
    bundles[0].write(tmp_path / "model")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with serving(tmp_path, "trajecta", "serve", "--model", "./model") as server:
        (worker,) = server.workers()
        assert list(tmp_path.glob("trajecta-service-*"))
        server.process.kill()
        wait_until(lambda: not worker.is_running() or worker.status() == "zombie", 30)
        socket.create_server(("127.0.0.1", server.client.base_url.port)).close()
    assert not list(tmp_path.glob("trajecta-service-*"))
    assert "Traceback" not in server.log.read_text()


def test_stopping_lets_a_request_finish(server, people):
    body = json.dumps({"subjects": people[:1]}).encode()
    workers = server.workers()
    with started_request(server, body) as connection:
        server.process.terminate()
        # A worker closes its listening socket first.
        wait_until(lambda: any(_has_stopped_listening(own) for own in workers))
        connection.sendall(body)
        assert b" 200 " in connection.recv(1000)
    assert server.process.wait(120) == 0
    assert not any(own.is_running() for own in workers)


def _has_stopped_listening(worker):
    return not worker.is_running() or all(
        own.status != "LISTEN" for own in worker.net_connections()
    )
