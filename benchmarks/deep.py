"""The default networks against the published recipes, and their graphs against eager torch."""

import sys
import time
from unittest.mock import patch

import onnxruntime
import torch
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks.timing import best_seconds, print_table
from tests.training.fitting import training_set
from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort
from trajecta.cohort.tasks import STANDARD_TASKS
from trajecta.models import autoencoder, cnn
from trajecta.models.contract import OUTPUT, TrainingSet
from trajecta.models.deep.enrichment import Risk
from trajecta.models.deep.loop import stop_early
from trajecta.models.deep.voting import VotingNetworks
from trajecta.training.study import SplitSettings, Study

TASK = STANDARD_TASKS["mci_to_dementia"]
# The paper's best ResNet-18s ran for about 15 epochs: `python -m benchmarks.deep 15`.
CNN_EPOCHS = int(sys.argv[1]) if sys.argv[1:] else 3
ONE_RESNET = {"depths": (18,), "dropouts": (0.5,), "weight_decays": (0.01,), "rates": (3e-4,)}
ONE_RUN = {"members": 1, "folds": 5, "refit": False, "epochs": CNN_EPOCHS}
PUBLISHED = {
    cnn: cnn.PUBLISHED.model_copy(update=ONE_RESNET | ONE_RUN),
    autoencoder: autoencoder.PUBLISHED,
}


def simulated(people, seed):
    cohort = simulate_cohort(SimulatorSettings(people=people, seed=seed))
    return Study("benchmark", TASK, cohort, SplitSettings(test_fraction=0, folds=2))


def learning_curve(family, settings, training, validation):
    """(CPU seconds, AUC) after each epoch of one network. The clock stops while it is scored."""
    curve, scoring = [], 0.0
    encoder = family.fit(training, _quickest(settings), 0).encoder
    inputs = encoder.encode(validation.histories, validation.points)
    inputs = {name: torch.tensor(array) for name, array in inputs.items()}

    def watched(network, epochs, validate, patience):
        def validate_and_record():
            nonlocal scoring
            result, paused = validate(), time.process_time()
            if family is cnn:
                risks = VotingNetworks([network], "soft", [])(**inputs)
            else:
                risks, _ = Risk([network], None)(**inputs)
            auc = roc_auc_score(validation.labels, risks[:, 1], sample_weight=validation.weights)
            curve.append((paused - start - scoring, auc))
            scoring += time.process_time() - paused
            return result

        return stop_early(network, epochs, validate_and_record, patience)

    with patch.object(family, "stop_early", watched):
        start = time.process_time()
        family.fit(training, settings, 0)
    return curve


def _quickest(settings):
    """One step: enough to fit the encoder, and to pay for the imports before the clock starts."""
    return settings.model_copy(update={"epochs": 1, "steps_per_epoch": 1})


def time_to_auc(family, training, validation):
    published = learning_curve(family, PUBLISHED[family], training, validation)
    ours = learning_curve(family, family.Settings(members=1), training, validation)
    seconds, target = max(published, key=lambda epoch: epoch[1])
    reached = next((seconds for seconds, auc in ours if auc >= target), float("inf"))
    return [target, seconds, reached, seconds / reached, max(auc for _, auc in ours)]


def scoring(trained, histories, rows):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(trained.to_onnx().SerializeToString(), options)
    inputs = trained.encoder.encode(histories, rows)
    tensors = {name: torch.tensor(array) for name, array in inputs.items()}
    calls = range(max(50 // len(rows), 1))
    with torch.inference_mode():
        eager = best_seconds(lambda: [trained.network(**tensors) for _ in calls], 5)
    graph = best_seconds(lambda: [session.run([OUTPUT], inputs) for _ in calls], 5)
    return [1000 * eager / len(calls), 1000 * graph / len(calls), eager / graph]


def main():
    torch.set_num_threads(1)
    study, other = simulated(1024, seed=10), simulated(1000, seed=11)
    training, points = training_set(study), other.points
    histories = study.fitted[-1].preparation.apply(other.cohort.histories)
    validation = TrainingSet(histories, points.rows, points.chances, points.weights).labelled()
    names = {family: family.__name__.rpartition(".")[2] for family in PUBLISHED}
    print_table(
        "CPU seconds until one network reaches the published recipe's best AUC on other people",
        ["Family", "That AUC", "Published", "Default", "Times shorter", "Default's best AUC"],
        [[name, *time_to_auc(family, training, validation)] for family, name in names.items()],
    )
    rows = []
    for family, name in names.items():
        start = time.process_time()
        trained = family.fit(training, family.Settings(), 0)
        seconds = time.process_time() - start
        for size in (1, 32, 1024):
            rows.append([name, seconds, size, *scoring(trained, histories, points.rows[:size])])
    print_table(
        "The default models, of five networks each, on one thread",
        ["Family", "Fit, s", "Points", "Eager torch, ms", "ONNX, ms", "Times faster"],
        rows,
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
