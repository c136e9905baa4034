"""Making a version again from its recorded commit, parameters and data, in a scratch workspace."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import yaml
from tqdm import tqdm

from trajecta.bundle.store import Bundle, read_bundle
from trajecta.cohort.storage import load_cohort
from trajecta.errors import UserError, first_few
from trajecta.inference.risk import RiskModel
from trajecta.installation import PACKAGE, describe_environment
from trajecta.locations import PARAMETERS
from trajecta.registry.code import git
from trajecta.registry.consent import withdrawal_notice
from trajecta.registry.data import open_data
from trajecta.registry.data_sets import COHORT, MEMORY_STAGES, SITE, SOURCES, data_paths
from trajecta.registry.ledger import Version
from trajecta.registry.refs import load, resolve
from trajecta.registry.runs import PATCH
from trajecta.registry.sites import read_site, restored_site
from trajecta.registry.store import Registry
from trajecta.registry.withdrawals import copy_withdrawals
from trajecta.training.blending import BLEND
from trajecta.training.export import PARITY_TOLERANCE
from trajecta.training.recalibration import RECALIBRATION, frozen_files, largest_gap, recalibrate
from trajecta.workspace.scratch import scratch_workspace
from trajecta.workspace.upgrade import upgrade_workspace


class _CannotRunError(UserError):
    """The pipeline failed in the scratch workspace."""


def reproduce_models(registry: Registry, refs: Sequence[str]) -> list[dict[str, Any]]:
    """Train each of `refs` again, or every champion, and say whether it came out the same."""
    ledger = registry.read()
    champions = [model.champion for model in ledger.models.values() if model.champion]
    versions = [resolve(ledger, ref) for ref in refs] or champions
    progress = tqdm(versions, desc="reproducing", disable=None, leave=False)
    return [_reproduce(registry, version) for version in progress]


def _reproduce(registry: Registry, version: Version) -> dict[str, Any]:
    """`same` says whether it came out the same, and is None where that cannot be known here."""
    result: dict[str, Any] = {"model": version.ref, "same": False, "differences": []}
    if withdrawal_notice(registry, registry.read(), version):
        return result | {
            "same": None,
            "finding": "not retrained: someone whom it used has withdrawn",
        }
    needed = None
    try:
        bundle = load(registry, version)
        if "fit" in bundle.manifest.lineage:
            finding = "not refitted: the registry keeps no participants' trials"
            return result | {"same": None, "finding": finding}
        if RECALIBRATION in bundle.manifest.lineage:
            return result | _recalibrate_again(registry, bundle)
        code = bundle.manifest.lineage["code"]
        with scratch_workspace(registry.workspace) as scratch:
            _check_out(registry, version, code, scratch)
            needed, result["differences"] = _choose_code(code, scratch)
            if version.kind == "risk":
                same, finding = _retrain(registry, bundle, scratch)
            else:
                same, finding = _rebuild(bundle, scratch)
    except _CannotRunError as error:
        same, finding = False, f"it could not be made again: {error}"
    except UserError as error:  # its records are at fault, whichever code is installed
        return result | {"finding": str(error)}
    if needed and not same:
        return result | {"same": None, "finding": f"reproducing it needs {needed}. Here, {finding}"}
    return result | {"same": same, "finding": finding}


def _recalibrate_again(registry: Registry, bundle: Bundle) -> dict[str, Any]:
    """Refit the head on the site's files and, if the parent is registered here, retrain that."""
    lineage = bundle.manifest.lineage
    if SITE not in lineage["data"]:
        return {"same": None, "finding": "not refitted: it was recalibrated outside a workspace"}
    with restored_site(registry.workspace, bundle.manifest) as folder:
        site = read_site(folder, RiskModel(bundle))
    gap = largest_gap(bundle, recalibrate(bundle, site).bundle, site)
    finding = f"refitted; predictions at {len(site.visits):,} visits differ by at most {gap:.1g}"
    if gap > PARITY_TOLERANCE:
        recorded = lineage["code"]["trajecta"]
        if recorded["source"] == describe_environment()["trajecta"]["source"]:
            return {"finding": finding}
        return {
            "same": None,
            "finding": f"reproducing it needs {_release(recorded)}. Here, {finding}",
        }
    named = lineage[RECALIBRATION]["parent"]
    if not (parent := registry.read().with_digest(named["digest"])):
        return {"same": True, "finding": f"{finding}. Its parent is not in this registry"}
    if frozen_files(load(registry, parent)) != frozen_files(bundle):
        return {"finding": f"it differs from its parent, {parent.ref}, in more than the curve head"}
    own = _reproduce(registry, parent)
    finding += f". Its parent, {parent.ref}: {own['finding']}"
    return {"same": own["same"], "differences": own["differences"], "finding": finding}


def _release(recorded: dict[str, str]) -> str:
    return f"Trajecta {recorded['version']} (source digest {recorded['source'][:12]})"


def _check_out(registry: Registry, version: Version, code: dict[str, Any], scratch: Path) -> None:
    commit = code["commit"]
    archive = commit and git(registry.workspace, "archive", "--end-of-options", commit)
    if not archive:
        raise UserError(f"its commit ({commit}) is not in this git repository")
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(scratch, filter="tar")
    git(scratch, "init")
    if code["uncommitted"]:
        with registry.fetched(version.run, PATCH) as patch:
            if not patch.exists() or sha256(patch.read_bytes()).hexdigest() != code["uncommitted"]:
                raise UserError("its uncommitted change is missing or has been altered")
            if failure := _call(scratch, "git", "apply", str(patch)):
                raise UserError(f"its uncommitted change does not apply: {failure}")


def _choose_code(code: dict[str, Any], scratch: Path) -> tuple[str | None, list[str]]:
    """Set `scratch` up to run the installed code, unless that differs and git has the recorded.

    Returns the release that is needed if neither is the recorded one, and what else differs.
    """
    recorded, installed = code["trajecta"], describe_environment()
    needed, differences = None, []
    source = scratch / "src" / PACKAGE.name
    is_installed = recorded["source"] == installed["trajecta"]["source"]
    if is_installed or not source.is_dir():
        upgrade_workspace(scratch)
        shutil.rmtree(source, ignore_errors=True)
        source.parent.mkdir(exist_ok=True)
        source.symlink_to(PACKAGE)
        if not is_installed:
            needed = _release(recorded)
            differences.append(f"Trajecta's code is not that of the run ({recorded['version']})")
    now = installed["packages"]
    changed = [
        f"{name} {then}" for name, then in code["packages"].items() if now.get(name, then) != then
    ]
    if changed:
        differences.append(f"the run had {first_few(changed)}")
    return needed, differences


def _retrain(registry: Registry, bundle: Bundle, scratch: Path) -> tuple[bool, str]:
    manifest, paths = bundle.manifest, data_paths(scratch)
    for name in SOURCES:
        paths[name].mkdir(parents=True, exist_ok=True)
        if digest := manifest.lineage["data"].get(name):
            with open_data(registry.workspace) as data:
                if not data.restore(digest, paths[name]):
                    raise UserError(
                        f"its raw data ({digest}) is not intact in DVC's cache or remote"
                    )
    copy_withdrawals(registry.workspace, scratch)
    # The manifest's parameters, with every default written out, are those that really made it.
    family, recorded = manifest.contract["model"], manifest.lineage["parameters"]
    members = list(recorded["models"])
    selection = {"allow_training_rows": True, "blend": members if family == BLEND else []}
    parameters = yaml.safe_load((scratch / PARAMETERS).read_bytes()) | recorded
    (scratch / PARAMETERS).write_text(yaml.safe_dump(parameters | {"selection": selection}))
    stages = yaml.safe_load((scratch / "dvc.yaml").read_bytes())["stages"]
    shared = [name for name in (COHORT, "outcomes", "forecast") if name in stages]
    _run(scratch, *shared, *(f"train_{name}" for name in members), "evaluate")

    cohort = load_cohort(paths[COHORT])
    remade = read_bundle(paths["leaderboards"] / manifest.name / family)
    gap = largest_gap(bundle, remade, cohort)
    finding = f"retrained; predictions at {len(cohort.visits):,} visits differ by at most {gap:.1g}"
    forecaster = [name for name in bundle.files if name.startswith("forecast-")]
    if any(bundle.files[name] != remade.files.get(name) for name in forecaster):
        return False, f"{finding}, and its forecaster differs"
    return gap <= PARITY_TOLERANCE, finding


def _rebuild(bundle: Bundle, scratch: Path) -> tuple[bool, str]:
    stage = MEMORY_STAGES[bundle.manifest.kind]
    _run(scratch, stage)
    same = read_bundle(data_paths(scratch)[f"{stage}_bundle"]).files == bundle.files
    return same, "rebuilt; its files are identical" if same else "rebuilt; its files differ"


def _run(scratch: Path, *pipelines: str) -> None:
    command = sys.executable, "-m", "kedro", "run", "--pipelines", ",".join(pipelines)
    if failure := _call(scratch, *command):
        raise _CannotRunError(failure)


def _call(scratch: Path, *command: str) -> str | None:
    """Run a command. Returns the last line of its output if it failed."""
    environment = {key: value for key, value in os.environ.items() if key != "MLFLOW_TRACKING_URI"}
    environment["PYTHONPATH"] = str(scratch / "src")
    done = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, text=True)
    said = done.stderr.strip() or done.stdout.strip() or f"exit status {done.returncode}"
    return said.rpartition("\n")[2] if done.returncode else None
