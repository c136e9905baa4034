"""The real service on loopback, and requests for it."""

import json
import os
import sys
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from subprocess import Popen

import httpx
import psutil

from tests.processes import free_port, running, wait_until
from trajecta.bundle.store import make_bundle

TASK = "mci_to_dementia"
TOKEN = "a token for tests"


@dataclass
class Server:
    client: httpx.Client
    process: Popen
    log: Path
    predictions: Path

    def ask(self, path, body, status=200):
        response = self.client.post(path, json=body)
        assert response.status_code == status, response.text
        return response.json()

    def workers(self):
        children = psutil.Process(self.process.pid).children()
        return [child for child in children if "--multiprocessing-fork" in child.cmdline()]


@contextmanager
def serving(folder, *command, cwd=None, **settings):
    """Run `python -m COMMAND --port N`, with each of `settings` as a TRAJECTA_ variable."""
    port, log, predictions = free_port(), folder / "service.log", folder / "predictions.jsonl"
    settings = {"poll_seconds": 0.1, "prediction_log": predictions, "audit_key": "key"} | settings
    environment = os.environ | {f"TRAJECTA_{name.upper()}": str(v) for name, v in settings.items()}
    environment["BENTOML_HOME"] = str(folder / "bentoml")
    headers = {"Authorization": f"Bearer {TOKEN}"} if "api_token" in settings else {}
    command = [sys.executable, "-m", *command, "--port", port]
    with (
        running(command, log, env=environment, cwd=cwd or folder) as process,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120, trust_env=False
        ) as client,
    ):
        wait_until(lambda: process.poll() is not None or client.get("/readyz").is_success)
        assert process.poll() is None
        yield Server(client, process, log, predictions)


def subjects(visits):
    """A canonical table's rows, as a request gives them."""
    people = {}
    for row in visits.astype(object).where(visits.notna(), None).to_dict("records"):
        people.setdefault(row.pop("subject"), []).append(row)
    return json.loads(json.dumps([{"subject": key, "visits": own} for key, own in people.items()]))


def undiagnosed(people):
    return [
        own | {"visits": [visit | {"diagnosis": None} for visit in own["visits"]]} for own in people
    ]


def versioned(bundle, version):
    return make_bundle(replace(bundle.manifest, version=version), bundle.files)
