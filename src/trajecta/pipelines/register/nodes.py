import json
from typing import TYPE_CHECKING, Any

from trajecta.bundle.store import Bundle

if TYPE_CHECKING:
    from trajecta.training.leaderboard import Leaderboard


def register_models(
    leaderboards: dict[str, "Leaderboard"],
    metrics: dict[str, Any],
    evidence: dict[str, Any],
    report: bytes,
    plots: dict[str, bytes],
    model_cards: dict[str, bytes],
    *memories: Bundle,
) -> dict[str, dict[str, Any]]:
    """Log the run to MLflow, and register each task's best model and the simulators.

    No other node talks to MLflow, so a pipeline run is one MLflow run under any runner.
    """
    from trajecta.registry.registration import CARDS, register_run
    from trajecta.registry.store import Registry

    simulators = {bundle.manifest.name: bundle for bundle in memories}
    bundles = {
        f"{task}.{model}": entry.bundle
        for task, board in leaderboards.items()
        for model, entry in board.entries.items()
        if entry.bundle
    }
    chosen = [*(f"{task}.{board.champion}" for task, board in leaderboards.items()), *simulators]
    figures = {
        **{task: board["models"] for task, board in metrics.items()},
        **{name: bundle.manifest.metrics for name, bundle in simulators.items()},
        "evidence": evidence,
    }
    files = {
        "report.html": report,
        "metrics.json": json.dumps(metrics, indent=2).encode(),
        "evidence.json": json.dumps(evidence, indent=2).encode(),
        **{f"plots/{name}": content for name, content in plots.items()},
        **{f"{CARDS}/{name}": content for name, content in model_cards.items()},
    }
    return register_run(Registry(), bundles | simulators, chosen, figures, files)


def identify_versions(standings: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Only what stays true goes in the file. Aliases move, so they are read from the ledger."""
    lasting = ("version", "digest", "run")
    return {name: {key: found[key] for key in lasting} for name, found in standings.items()}
