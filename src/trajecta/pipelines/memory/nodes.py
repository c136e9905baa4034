from typing import TYPE_CHECKING

from trajecta.bundle.store import Bundle

if TYPE_CHECKING:
    from trajecta.memory.tournament.simulation import Score, Study

REPORTED = ("ser", "cer", "random_choices")


def measure_recall(parameters: object) -> list["Score"]:
    from trajecta.memory.tournament.simulation import simulate

    study = _study(parameters)
    sizes = sorted({study.stored, *study.curve})
    return [score for size in sizes for score in simulate(study.changed(stored=size))]


def summarise(parameters: object, scores: list["Score"]) -> dict[str, float]:
    """Each method's errors at the size that is bundled."""
    stored = _study(parameters).stored
    return {
        f"{score.method}_{name}": getattr(score, name)
        for score in scores
        if score.stored == stored
        for name in REPORTED
    }


def bundle_network(parameters: object, metrics: dict[str, float]) -> Bundle:
    from trajecta.memory.tournament.export import bundle_memory

    study = _study(parameters)
    sequences = study.sequences()
    return bundle_memory(
        study.network(sequences, published=False),
        "symbols",
        sequences,
        simulated=True,
        metrics=metrics,
        parameters=study.model_dump(mode="json"),
    )


def plot_recall(scores: list["Score"]) -> bytes:
    from trajecta.memory.tournament.figures import plot_errors

    return plot_errors(scores)


def _study(parameters: object) -> "Study":
    from trajecta.memory.tournament.simulation import Study

    return Study.parse(parameters, "memory")
