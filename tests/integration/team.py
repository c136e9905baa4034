"""compose.yaml's servers without containers: its own commands and settings, moved to loopback."""

import json
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.processes import free_port, running, wait_until

ROOT = Path(__file__).parents[2]


def require(*programs):
    if missing := [name for name in programs if not shutil.which(name)]:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"Not on PATH: {', '.join(missing)}. `source .ci/services` installs them.")


def compose_config(env_file):
    command = ["docker-compose", "--file", ROOT / "compose.yaml", "--env-file", env_file]
    return subprocess.run(
        [*command, "config", "--format=json"],
        env={"PATH": os.environ["PATH"], "HOME": str(env_file.parent)},
        capture_output=True,
        text=True,
    )


class Team:
    def __init__(self, folder):
        self.folder = folder
        subprocess.run([ROOT / "deploy/write-env", folder / "env"], check=True)
        self.secrets = dict(line.split("=") for line in (folder / "env").read_text().split())
        self.config = json.loads(compose_config(folder / "env").stdout)
        self.ports = {port: str(free_port()) for port in ("3000", "5000", "5432", "8333", "9333")}

    def url(self, port):
        return f"http://127.0.0.1:{self.ports[port]}"

    def moved(self, text):
        text = re.sub(r"0\.0\.0\.0|\b(postgres|s3|mlflow)(?=:\d)", "127.0.0.1", text)
        text = re.sub(r"(?<=[:=])\d{4}\b", lambda port: self.ports.get(port[0], port[0]), text)
        return text.replace("=/", f"={self.folder}/").replace("$$", "$")

    def command(self, name):
        service = self.config["services"][name]
        return [self.moved(part) for part in (service.get("entrypoint") or []) + service["command"]]

    def start(self, name, *more):
        settings = self.config["services"][name].get("environment", {})
        env = {key: self.moved(value) for key, value in settings.items()}
        # No more than a container would have.
        env["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
        env["HOME"] = str(self.folder)
        log = self.folder / f"{name}.log"
        return running([*self.command(name), *more], log, env=env, cwd=self.folder)

    @contextmanager
    def postgres(self):
        settings = self.config["services"]["postgres"]["environment"]
        role, address = settings["POSTGRES_USER"], ["-h", "127.0.0.1", "-p", self.ports["5432"]]
        # It refuses to run as root, and another user cannot enter pytest's folders.
        with tempfile.TemporaryDirectory() as home:
            options = {"cwd": home}
            if os.geteuid() == 0:
                shutil.chown(home, "nobody")
                options["user"] = "nobody"
            Path(home, "password").write_text(settings["POSTGRES_PASSWORD"])
            initdb = ["initdb", "-D", "data", "-U", role, "--pwfile=password", "--no-sync"]
            subprocess.run([*initdb, "-A", "scram-sha-256", "-E", "UTF8"], check=True, **options)
            server = ["postgres", "-D", "data", "-F", "-k", "", *address]
            with running(server, self.folder / "postgres.log", **options):
                wait_until(lambda: subprocess.run(["pg_isready", "-q", *address]).returncode == 0)
                env = os.environ | {"PGPASSWORD": settings["POSTGRES_PASSWORD"]}
                subprocess.run(["createdb", *address, "-U", role, role], env=env, check=True)
                yield

    @contextmanager
    def s3(self):
        (self.folder / "data").mkdir()
        (self.folder / "identities.json").write_text(
            self.config["configs"]["identities"]["content"]
        )
        inner = ("volume.port", "filer.port", "volume.port.grpc", "filer.port.grpc", "s3.port.grpc")
        ports = [f"-{name}={free_port()}" for name in inner]
        master, grpc = self.ports["9333"], free_port()
        self.ports["9333"] = (
            f"{master}.{grpc}"  # how SeaweedFS writes a gRPC port of one's choosing
        )
        with self.start("s3", *ports, f"-master.port={master}", f"-master.port.grpc={grpc}"):
            wait_until(lambda: httpx.get(f"{self.url('8333')}/healthz").is_success)
            with self.start("buckets") as buckets:
                assert buckets.wait(120) == 0
            yield

    @contextmanager
    def mlflow(self):
        with self.start("mlflow"):
            wait_until(lambda: httpx.get(f"{self.url('5000')}/health").is_success)
            yield
