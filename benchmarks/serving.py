"""One person and three horizons a request, to one worker of each server, on loopback."""

import asyncio
import json
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil

from benchmarks.timing import print_table
from tests.processes import free_port, running, wait_until
from tests.training.fitting import final_trainer, train
from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort
from trajecta.cohort.tasks import STANDARD_TASKS
from trajecta.training.recipes import Recipe
from trajecta.training.study import SplitSettings, Study

TASK = "mci_to_dementia"
VISITS = 5
YEARS = (1, 3, 5)
CONNECTIONS = 8
ROUNDS = 4
SECONDS = 1.5

EMPTY_SERVICE = """
import bentoml

@bentoml.service(logging={"access": {"enabled": False}})
class Empty:
    @bentoml.api
    def predict(self) -> dict:
        return {}

    @bentoml.api
    async def predict_async(self) -> dict:
        return {}
"""


def save_mlflow_models(study, bundle, folder):
    """The same features and ensemble as MLflow models: as trained, and as this project's graph.

    The first stops at the ensemble's score, so it does less than the others.
    """
    import mlflow.pyfunc

    from trajecta.cohort.table import Cohort
    from trajecta.inference.risk import RiskModel

    trainer = final_trainer(study, Recipe.parse("ensemble", {}))
    trained = trainer.fit()
    preparation = trainer.fold.preparation.restricted_to(set(trained.encoder.measures))

    class Trained(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            histories = preparation.apply(Cohort(model_input, "request").histories)
            return trained.probabilities(trained.encoder.encode(histories, histories.latest))[:, 1]

    class Graph(mlflow.pyfunc.PythonModel):
        def load_context(self, context):
            self.model = RiskModel(bundle)

        def predict(self, context, model_input, params=None):
            histories = Cohort(model_input, "request").histories
            return self.model.predict(histories, YEARS).columns["risk"]

    for name, model in {"trained": Trained(), "graph": Graph()}.items():
        mlflow.pyfunc.save_model(folder / name, python_model=model, pip_requirements=[])


async def ask(reader, writer, request):
    writer.write(request)
    head = (await reader.readuntil(b"\r\n\r\n")).lower()
    body = await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
    assert head.split()[1] == b"200", body
    return body


async def load(port, request, connections, seconds):
    """Each request's latency, and the last answer."""
    latencies, end = [], time.perf_counter() + seconds

    async def caller():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while True:
            start = time.perf_counter()
            answer = await ask(reader, writer, request)
            latencies.append(time.perf_counter() - start)
            if start > end:
                writer.close()
                return answer

    answers = await asyncio.gather(*(caller() for _ in range(connections)))
    return latencies, json.loads(answers[0])


class Server:
    def __init__(self, stack, folder, command, path, body):
        self.port = free_port()
        content = json.dumps(body).encode()
        self.request = (
            f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(content)}\r\n\r\n"
        ).encode() + content
        command = [sys.executable, "-m", *command, "--host", "127.0.0.1", "--port", self.port]
        log = folder / f"{self.port}.log"
        self.process = psutil.Process(stack.enter_context(running(command, log, cwd=folder)).pid)
        self.requests, self.seconds, self.cpu_seconds, self.alone = 0, 0, 0, []

    def call(self, connections, seconds):
        return asyncio.run(load(self.port, self.request, connections, seconds))

    def cpu(self):
        return sum(sum(child.cpu_times()[:2]) for child in self.process.children(recursive=True))

    def measure(self):
        cpu, start = self.cpu(), time.perf_counter()
        self.requests += len(self.call(CONNECTIONS, SECONDS)[0])
        self.seconds += time.perf_counter() - start
        self.cpu_seconds += self.cpu() - cpu
        self.alone += self.call(1, SECONDS / 2)[0]


def main(stack, folder):
    os.environ.update(BENTOML_HOME=str(folder / "bentoml"), XDG_STATE_HOME=str(folder))
    cohort = simulate_cohort(SimulatorSettings(snps=0))
    study = Study(TASK, STANDARD_TASKS[TASK], cohort, SplitSettings(folds=2))
    bundle = train(study, "ensemble").bundle
    bundle.write(folder / "bundles" / TASK)
    is_at_risk = cohort.current_stage[cohort.histories.latest] == 1
    start = cohort.offsets[np.flatnonzero((np.diff(cohort.offsets) == VISITS) & is_at_risk)[0]]
    rows = json.loads(
        cohort.visits[start : start + VISITS].to_json(orient="records", double_precision=4)
    )
    save_mlflow_models(study, bundle, folder)
    (folder / "empty.py").write_text(EMPTY_SERVICE)

    visits = [{key: value for key, value in row.items() if key != "subject"} for row in rows]
    people = {"subjects": [{"subject": rows[0]["subject"], "visits": visits}], "years": YEARS}
    mlflow = ["mlflow", "models", "serve", "--env-manager", "local", "--workers", "1", "-m"]
    empty = ["bentoml", "serve", "empty:Empty"]
    records = "/invocations", {"dataframe_records": rows}
    calls = {
        "Trajecta": (["trajecta", "serve", "--bundles", "bundles"], "/predict", people),
        "Empty BentoML endpoint": (empty, "/predict", {}),
        "Empty BentoML endpoint, async": (empty, "/predict_async", {}),
        "MLflow, scikit-learn ensemble": ([*mlflow, "trained"], *records),
        "MLflow, Trajecta's ONNX graph": ([*mlflow, "graph"], *records),
    }
    servers = {name: Server(stack, folder, *call) for name, call in calls.items()}
    ours, *_, graph = (wait_until(lambda s=s: s.call(1, 0.3))[1] for s in servers.values())
    assert abs(graph["predictions"][0] - ours["predictions"][0]["risk"]) < 1e-5
    for _ in range(ROUNDS):  # in turn, so that other work on the machine weighs on all alike
        for server in servers.values():
            server.measure()

    rate = {name: server.requests / server.seconds for name, server in servers.items()}
    print_table(
        f"Serving {VISITS} visits of {len(cohort.measures)} measures at {len(YEARS)} horizons: "
        f"throughput over {CONNECTIONS} connections, latency over one",
        ["Server", "Requests a second", "Trajecta's, over this", "CPU ms", "p50 ms", "p99 ms"],
        [
            [
                name,
                rate[name],
                rate["Trajecta"] / rate[name],
                1000 * server.cpu_seconds / server.requests,
                *(1000 * np.quantile(server.alone, [0.5, 0.99])).tolist(),
            ]
            for name, server in servers.items()
        ],
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as servers:
        main(servers, Path(scratch))
