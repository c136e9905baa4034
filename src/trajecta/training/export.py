"""A trained model to a risk bundle, refused unless its graph gives the same answers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from trajecta.arrays import Array, Floats, Ints
from trajecta.bundle.store import Bundle, Manifest, make_bundle
from trajecta.cohort.histories import LEVEL_MARK, Histories
from trajecta.errors import UserError
from trajecta.features.encoder import to_npz
from trajecta.features.preparation import Preparation
from trajecta.features.ranges import InputRanges, numeric_inputs
from trajecta.inference.explanation import CURVES, CohortCurves
from trajecta.inference.risk import PREPARATION, RANGES, RiskModel, encoder_file, graph_file
from trajecta.inference.screening import value_age_limits
from trajecta.models.contract import GivesHazards, Trained
from trajecta.training.failures import summary_of

MAX_SUMMARISED_PEOPLE = 20_000
PARITY_TOLERANCE = 1e-5
PARITY_POINTS = 200


def native_outputs(trained: Trained, inputs: dict[str, Array]) -> Floats:
    """What the model's graph must match: its hazards if it gives them, or its probabilities."""
    if isinstance(trained, GivesHazards):
        return trained.hazards(inputs)
    scores = trained.probabilities(inputs)
    if scores.ndim != 2 or (scores < -1e-6).any() or (np.abs(scores.sum(axis=1) - 1) > 1e-3).any():
        raise UserError(
            "Its probabilities must have a column for each class, and rows that sum to 1."
        )
    return scores


def export_model(
    trained: Trained,
    preparation: Preparation,
    manifest: Manifest,
    seen: tuple[Histories, Ints],
    unseen: Ints,
) -> Bundle:
    """A bundle without its head, for a model that was trained on the points of `seen`.

    `manifest.contract` comes with the `model`'s name and its task. The graph is checked at the
    `unseen` rows of the same histories.
    """
    histories, rows = seen
    rows = rows[
        histories.person[rows] % (len(histories.subjects) // MAX_SUMMARISED_PEOPLE + 1) == 0
    ]
    own, rows = histories.around(rows)
    own = own.with_measures(preparation.inputs)
    read = {column.partition(LEVEL_MARK)[0] for column in preparation.covariates}
    covariates = {n: kind for n, kind in manifest.contract["study_covariates"].items() if n in read}
    name, encoder = manifest.contract["model"], trained.encoder
    with _refusing(name):
        graphs = {graph_file(name): trained.to_onnx(), **getattr(trained, "extra_graphs", dict)()}
    files = {file: graph.SerializeToString() for file, graph in graphs.items()} | {
        encoder_file(name): to_npz(encoder),
        PREPARATION: to_npz(preparation),
        RANGES: to_npz(InputRanges.fit(numeric_inputs(own, own.measures, covariates))),
        CURVES: to_npz(CohortCurves.fit(own)),
    }
    needed = preparation.restricted_to(set(encoder.measures))
    contract = manifest.contract | {
        "measures": list(needed.inputs),
        "derived": preparation.derived,
        "covariates": list(needed.covariates),
        "study_covariates": covariates,
        "max_value_years": value_age_limits(own, rows),
        "scanners": list(needed.scanners),
        "boundary_fits": _boundary_fits(encoder),
        "encoders": {name: encoder.kind},
        "calibration": None,
    }
    manifest = replace(manifest, contract=contract, holds_rows=trained.holds_rows)
    with _refusing(name):
        served = RiskModel(make_bundle(manifest, files))
        error = _parity_error(served, trained, preparation, histories, unseen)
    if not error <= PARITY_TOLERANCE:
        raise UserError(
            f"The ONNX graph of {name} differs from the trained model by {error:.2g}, more than "
            f"{PARITY_TOLERANCE:g}, so it was not saved. Change its settings, or remove it."
        )
    return make_bundle(replace(manifest, parity_error=error), files)


@contextmanager
def _refusing(name: str) -> Iterator[None]:
    """Converters and onnxruntime raise errors of many types, whose first line says why."""
    try:
        yield
    except (MemoryError, OSError):
        raise
    except Exception as error:
        why = summary_of(error)
        raise UserError(
            f"{name} cannot be exported to ONNX, so it was not saved. {type(error).__name__}: {why}"
        ) from None


def _boundary_fits(encoder: Any) -> list[str]:
    singular = getattr(encoder, "singular", ())
    return [name for name, flag in zip(encoder.measures, singular, strict=False) if flag]


def _parity_error(
    served: RiskModel,
    trained: Trained,
    preparation: Preparation,
    histories: Histories,
    points: Ints,
) -> float:
    """The largest gap on real histories, and on the kinds of input that ONNX gets wrong."""
    rng = np.random.default_rng(0)
    histories, points = histories.around(rng.permutation(points)[:PARITY_POINTS])

    def holed(values: Array) -> Array:
        return np.where(rng.random(values.shape) < 0.4, np.float32("nan"), values)

    mantissa, exponent = np.frexp(histories.values)
    coarse = np.ldexp(np.round(mantissa * 16) / 16, exponent)  # so that many people tie
    variants = [
        histories,
        replace(histories, values=np.round(coarse), age=np.round(histories.age)),
        replace(histories, values=holed(histories.values), covariates=holed(histories.covariates)),
    ]
    (member,) = served.members.values()
    gaps = []
    for variant in variants:
        inputs = trained.encoder.encode(preparation.apply(variant), points)
        prepared = served.preparation.apply(variant)
        gaps.append(
            member.run(member.encoder.encode(prepared, points)) - native_outputs(trained, inputs)
        )
    if "features" in inputs:
        tied = {"features": np.round(inputs["features"])}
        gaps.append(member.run(tied) - native_outputs(trained, tied))
    return float(np.abs(gaps).max())
