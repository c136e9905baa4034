"""`trajecta run`: what `dvc repro` does, in one process and with stages side by side.

DVC decides what is out of date, and keeps the results. Only the running is ours: a stage whose
command is `kedro run --pipelines NAME` runs here, and shares imports and workers with the others.
"""

import json
import logging
import os
import re
import sys
import sysconfig
import time
from contextlib import chdir
from pathlib import Path
from typing import Any

from dvc.dvcfile import LOCK_FILE, Lockfile
from dvc.exceptions import DvcException
from dvc.repo import Repo, lock_repo
from dvc.repo.reproduce import get_active_graph, plan_repro
from dvc.stage.cache import RunCacheNotFoundError
from dvc.stage.exceptions import MissingDataSource
from tqdm import tqdm

from trajecta.errors import UserError, unknown_name
from trajecta.parallel import run_side_by_side
from trajecta.registry.data_sets import data_paths
from trajecta.registry.standing import standings
from trajecta.registry.store import Registry
from trajecta.workspace.configuration import check_configuration, read_configuration
from trajecta.workspace.credentials import dataset_failure, read_credentials, require_credentials
from trajecta.workspace.simulators import update_simulator_stages

FINGERPRINT = "fingerprint"
EVERY_TIME = (FINGERPRINT, "snapshot")  # these stages look for changes, and are not reported
OPEN_REGISTRY = object()  # a step that is no stage
KEDRO_RUN = re.compile(r"kedro run --pipelines (\w+)")


def reproduce(workspace: Path) -> dict[str, Any]:
    """Run what is out of date. Returns the stages that ran, and the workspace's results."""
    check_configuration(workspace, read_configuration(workspace, "local"), is_recorded=True)
    update_simulator_stages(workspace)
    # A user's own stages must find this installation's programs, even if it is not on the PATH.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    with chdir(workspace):
        runner = _StageRunner(workspace)
        logging.getLogger("dvc").setLevel(logging.ERROR)
        try:
            with Repo() as repo, lock_repo(repo):
                repo.scm_context.quiet = True
                _set_aside_damaged_lock(repo)
                upstream = _upstream_stages(repo)
                # Last in the order, so it is taken up only while the models train on the workers.
                upstream[OPEN_REGISTRY] = [own for own in upstream if own.addressing == "outcomes"]
                run_side_by_side(runner.take_step, upstream)
        except MissingDataSource as error:
            missing = str(error).partition(": ")[2]
            raise UserError(f"{missing} is missing. Fetch it with `dvc pull`.") from None
        except DvcException as error:
            causes = (str(part) for part in (error, error.__cause__) if part)
            raise UserError(": ".join(causes)) from None
    paths = data_paths(workspace)
    registered = json.loads(paths["registrations"].read_bytes())
    return {
        "stages": runner.updated,
        "report": str(paths["report"]),
        "metrics": json.loads(paths["metrics"].read_bytes()),
        "registrations": standings(
            Registry(workspace), [entry["digest"] for entry in registered.values()]
        ),
    }


def take_snapshots(workspace: Path, folder: Path) -> None:
    """Read the catalog's sources as they are now into a new `folder`. No stage's output changes."""
    from kedro.io import MemoryDataset

    with chdir(workspace):
        runner = _StageRunner(workspace)
        runner.catalog["snapshots"] = files = MemoryDataset()
        runner.run("snapshot")
    folder.mkdir(exist_ok=True)
    for name, content in files.load().items():
        (folder / name).write_bytes(content)


def _set_aside_damaged_lock(repo: Any) -> None:
    """DVC rewrites dvc.lock in place, so a kill can cut it short. Its run cache has the results."""
    try:
        Lockfile(repo, LOCK_FILE).load()
    except DvcException:
        Path(LOCK_FILE).replace(aside := Path(repo.tmp_dir, f"{LOCK_FILE}.damaged"))
        tqdm.write(f"{LOCK_FILE} was damaged, and is written again. See {aside}.", sys.stderr)


def _upstream_stages(repo: Any) -> dict[Any, list[Any]]:
    """For each stage of `dvc repro`, those that it waits for. The most urgent come first."""
    graph = get_active_graph(repo.index.graph)
    planned = plan_repro(graph, [stage for stage in graph if stage.relpath == "dvc.yaml"])
    stages = [stage for stage in repo.index.stages if stage in planned]
    stages.sort(key=lambda stage: (stage.addressing != FINGERPRINT, bool(stage.cmd)))
    return {stage: list(graph.successors(stage)) for stage in stages}


class _StageRunner:
    def __init__(self, workspace: Path) -> None:
        from kedro.framework.startup import bootstrap_project  # reads conf/logging.yml from here

        bootstrap_project(workspace)
        self._workspace = workspace
        self._configuration: list[bytes] | None = None
        self.catalog: Any = None
        self._reload()
        self._may_register = True
        self.updated: list[str] = []

    def take_step(self, step: Any) -> None:
        if step is not OPEN_REGISTRY:
            self._update(step)
            self._may_register &= step.addressing != "register"
        elif self._may_register:
            # Importing MLflow and making its tables takes seconds of one core, which at the end
            # of the run would leave the other cores idle.
            with Registry(self._workspace).mlflow():
                pass

    def _update(self, stage: Any) -> None:
        """Bring one stage up to date, and record it in dvc.lock."""
        if not stage.changed():
            return
        name, start = stage.addressing, time.monotonic()
        _report(name, "started")
        before = [out.hash_info for out in stage.outs]
        command = KEDRO_RUN.fullmatch(str(stage.cmd))
        if command and not stage.frozen:
            self._restore_or_run(stage, command[1])
        else:
            stage.reproduce()
        if name not in EVERY_TIME or before != [out.hash_info for out in stage.outs]:
            stage.dump(update_pipeline=False)
        _report(name, f"done in {time.monotonic() - start:.1f} s")
        if name not in EVERY_TIME:
            self.updated.append(name)

    def _restore_or_run(self, stage: Any, pipeline: str) -> None:
        """As DVC's `Stage.run`, except that the inputs are recorded as they were at the start."""
        stage.remove_outs()
        try:
            stage.repo.stage_cache.restore(stage)
            stage.save_deps()
        except RunCacheNotFoundError:
            stage.save_deps()
            self.run(pipeline)
        stage.save_outs()
        stage.md5 = stage.compute_md5()
        stage.commit()
        stage.repo.stage_cache.save(stage)

    def run(self, pipeline: str) -> None:
        """Run one pipeline, without DVC."""
        from kedro.framework.project import pipelines
        from kedro.io import DatasetError
        from kedro.runner import SequentialRunner

        self._reload()
        if pipeline not in pipelines:
            raise unknown_name("pipeline in dvc.yaml", pipeline, pipelines)
        used = {name: self._entries.get(name) for name in pipelines[pipeline].datasets()}
        require_credentials(self._workspace, used, "local")
        try:
            SequentialRunner().run(pipelines[pipeline], self.catalog)
        except DatasetError as error:
            raise dataset_failure(error, read_credentials(self._workspace)) from None

    def _reload(self) -> None:
        """Load the parameters and the catalog, unless their files are as they were."""
        from kedro.framework.session import KedroSession

        files = sorted((self._workspace / "conf/base").rglob("*.y*ml"))
        configuration = [file.read_bytes() for file in files]
        if configuration != self._configuration:
            context = KedroSession.create(self._workspace).load_context()
            self.catalog, self._entries = context.catalog, context.config_loader["catalog"]
            self._configuration = configuration


def _report(stage: str, event: str) -> None:
    if stage not in EVERY_TIME:
        tqdm.write(f"{stage}: {event}", file=sys.stderr)
