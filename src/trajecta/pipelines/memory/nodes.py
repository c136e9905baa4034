from typing import TYPE_CHECKING

from trajecta.bundle.store import Bundle

if TYPE_CHECKING:
    from trajecta.memory.tournament.simulation import RecallExperiment, Score

REPORTED = ("ser", "cer", "random_choices")


def measure_recall(parameters: object) -> list["Score"]:
    from trajecta.memory.tournament.simulation import simulate

    experiment = _experiment(parameters)
    sizes = sorted({experiment.stored, *experiment.curve})
    return [score for size in sizes for score in simulate(experiment.changed(stored=size))]


def summarise(parameters: object, scores: list["Score"]) -> dict[str, float]:
    """Each method's errors at the size that is bundled."""
    stored = _experiment(parameters).stored
    return {
        f"{score.method}_{name}": getattr(score, name)
        for score in scores
        if score.stored == stored
        for name in REPORTED
    }


def bundle_network(parameters: object, metrics: dict[str, float]) -> Bundle:
    from trajecta.memory.tournament.export import bundle_memory

    experiment = _experiment(parameters)
    sequences = experiment.sequences()
    return bundle_memory(
        experiment.network(sequences, published=False),
        "symbols",
        sequences,
        simulated=True,
        metrics=metrics,
        parameters=experiment.model_dump(mode="json"),
    )


def plot_recall(scores: list["Score"]) -> bytes:
    from trajecta.memory.tournament.figures import plot_errors

    return plot_errors(scores)


def _experiment(parameters: object) -> "RecallExperiment":
    from trajecta.memory.tournament.simulation import RecallExperiment

    return RecallExperiment.parse(parameters, "memory")
