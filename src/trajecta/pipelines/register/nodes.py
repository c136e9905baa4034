import json
import logging
from typing import TYPE_CHECKING, Any

from trajecta.bundle.store import Bundle

if TYPE_CHECKING:
    from trajecta.training.leaderboard import Leaderboard

logger = logging.getLogger(__name__)


def register_models(
    leaderboards: dict[str, "Leaderboard"],
    metrics: dict[str, Any],
    evidence: dict[str, Any],
    report: bytes,
    plots: dict[str, bytes],
    model_cards: dict[str, bytes],
    experiment: dict[str, Any],
    *memories: Bundle,
) -> dict[str, dict[str, Any]]:
    """Log the run to MLflow, and register each task's best model and the simulators.

    An `experiment` is logged, and registers nothing. No other node talks to MLflow,
    so a pipeline run is one MLflow run under any runner.
    """
    from trajecta.locations import find_workspace
    from trajecta.registry.registration import CARDS, register_run, track_experiment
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
        task: {
            part: {
                name: own["models"][own["champion"]][part].get(name) for name in ("brier", "auc")
            }
            for part in ("cv", "test")
        }
        for task, own in metrics.items()
        if own["champion"]
    }
    files = {
        "report.html": report,
        "metrics.json": json.dumps(metrics, indent=2).encode(),
        "evidence.json": json.dumps(evidence, indent=2).encode(),
        **{f"plots/{name}": content for name, content in plots.items()},
        **{f"{CARDS}/{name}": content for name, content in model_cards.items()},
    }
    made = bundles | simulators, chosen, figures, files
    if not experiment:
        return register_run(Registry(), *made)
    track_experiment(find_workspace(), experiment, *made)
    logger.info("Experiment %s is tracked in MLflow. It registered nothing.", experiment["name"])
    return {}


def identify_versions(standings: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Only what stays true goes in the file. Aliases move, so they are read from the ledger."""
    lasting = ("version", "digest", "run")
    return {name: {key: found[key] for key in lasting} for name, found in standings.items()}
