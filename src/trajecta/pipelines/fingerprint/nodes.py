import json
from collections.abc import Iterator
from pkgutil import iter_modules
from typing import Any

from kedro.io import CatalogConfigResolver
from kedro.pipeline import Pipeline

from trajecta.errors import UserError
from trajecta.installation import PACKAGE
from trajecta.locations import FAMILIES, PIPELINES, find_workspace
from trajecta.workspace.configuration import own_pipeline_names, read_configuration
from trajecta.workspace.fingerprints import ImportGraph


def fingerprint_stages(stages: dict[str, Pipeline], models: dict[str, Any]) -> dict[str, bytes]:
    """One file for each stage, which changes when that stage's code or libraries do."""
    from trajecta.workspace.staleness import outdate_stages, remove_dropped_candidates

    workspace = find_workspace()
    remove_dropped_candidates(workspace, models)
    outdate_stages(workspace)
    catalog, graph = read_configuration(workspace)["catalog"], ImportGraph(workspace)
    found = entry_points(stages, models, catalog, own_pipeline_names(workspace))
    try:
        return {
            f"{name}.json": json.dumps(graph.fingerprint(entries), indent=2).encode()
            for name, entries in found.items()
        }
    except SyntaxError as error:
        raise UserError(f"{error.filename}, line {error.lineno}: {error.msg}.") from None


def entry_points(
    stages: dict[str, Pipeline], models: dict[str, Any], catalog: dict[str, Any], own: list[str]
) -> dict[str, set[str]]:
    """By stage: its nodes' modules, its data sets' classes, and the families that it may load.

    `own` names the workspace's own pipelines.
    """
    types = {name: {"type": entry.get("type", "")} for name, entry in catalog.items()}
    datasets = CatalogConfigResolver(types, default_runtime_patterns={"{other}": {"type": ""}})
    built_in = [f"trajecta.models.{found.name}" for found in iter_modules([PACKAGE / "models"])]
    found = {}
    for stage, pipeline in stages.items():
        entries = {getattr(node.func, "func", node.func).__module__ for node in pipeline.nodes}
        if stage in own:
            entries.add(f"{PIPELINES}.{stage}")
        for name in pipeline.datasets():
            module, _, kind = datasets.resolve_pattern(name).get("type", "").rpartition(".")
            entries.add(f"{module}:{kind}")
            if name.startswith("params:models."):
                entries.update(_named_modules(models[name.removeprefix("params:models.")]))
            elif name == "leaderboards":  # any family's encoder, and the report's own models
                entries.update(built_in, _named_modules(models))
        found[stage] = entries
    return found


def _named_modules(settings: Any, key: str = "") -> Iterator[str]:
    """What a model's settings may name: a family, ours or the workspace's, or a class path."""
    if isinstance(settings, dict):
        for name, value in settings.items():
            yield from _named_modules(value, name)
    elif isinstance(settings, list):
        for value in settings:
            yield from _named_modules(value, key)
    elif isinstance(settings, str) and "." in settings:
        yield from (settings, settings.rpartition(".")[0])
    elif key == "family":
        yield from (f"trajecta.models.{settings}", f"{FAMILIES}.{settings}")
