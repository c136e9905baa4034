"""A trained model to a risk bundle, refused unless its graph gives the same answers."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from trajecta.arrays import Array, Ints
from trajecta.bundle.store import Bundle, Manifest, make_bundle
from trajecta.cohort.histories import Histories
from trajecta.errors import UserError
from trajecta.features.encoder import to_npz
from trajecta.features.preparation import Preparation
from trajecta.features.ranges import InputRanges
from trajecta.inference.risk import PREPARATION, RANGES, RiskModel, encoder_file, graph_file
from trajecta.models.calibration import Calibration
from trajecta.models.contract import OUTPUT, Trained

PARITY_TOLERANCE = 1e-5
PARITY_POINTS = 200


def export_model(
    trained: Trained,
    preparation: Preparation,
    ranges: InputRanges,
    manifest: Manifest,
    held_out: tuple[Histories, Ints],
) -> Bundle:
    """`manifest.contract` comes with the `model`'s name, its `task` and its `classes`."""
    name, encoder = manifest.contract["model"], trained.encoder
    graphs = {graph_file(name): trained.to_onnx(), **getattr(trained, "extra_graphs", dict)()}
    files = {file: graph.SerializeToString() for file, graph in graphs.items()} | {
        encoder_file(name): to_npz(encoder),
        PREPARATION: to_npz(preparation),
        RANGES: to_npz(ranges),
    }
    inputs = preparation.restricted_to(set(encoder.measures))
    contract = manifest.contract | {
        "measures": list(inputs.measures),
        "covariates": list(inputs.covariates),
        "scanners": list(inputs.scanners),
        "boundary_fits": _boundary_fits(encoder),
        "encoders": {name: encoder.kind},
        "calibration": None,
    }
    manifest = replace(manifest, contract=contract, holds_rows=trained.holds_rows)
    error = _parity_error(RiskModel(make_bundle(manifest, files)), trained, preparation, *held_out)
    if not error <= PARITY_TOLERANCE:
        raise UserError(
            f"The ONNX graph of {name} differs from the trained model by {error:.2g}, more than "
            f"{PARITY_TOLERANCE:g}, so it was not saved. Change its settings, or remove it."
        )
    return make_bundle(replace(manifest, parity_error=error), files)


def blend_bundles(name: str, bundles: Sequence[Bundle], calibration: Calibration) -> Bundle:
    """The calibrated mean of models that were trained on the same people for the same task."""
    manifests = [bundle.manifest for bundle in bundles]
    contract = manifests[0].contract | {"model": name, "calibration": asdict(calibration)}
    for key in ("measures", "boundary_fits"):
        contract[key] = sorted({item for manifest in manifests for item in manifest.contract[key]})
    contract["encoders"] = _merged(manifest.contract["encoders"] for manifest in manifests)
    parameters = [manifest.lineage["parameters"] for manifest in manifests]
    models = _merged(entry["models"] for entry in parameters)
    blended = replace(
        manifests[0],
        contract=contract,
        holds_rows=any(manifest.holds_rows for manifest in manifests),
        parity_error=max(manifest.parity_error or 0.0 for manifest in manifests),
        lineage=manifests[0].lineage | {"parameters": parameters[0] | {"models": models}},
    )
    return make_bundle(blended, _merged(bundle.files for bundle in bundles))


def _merged(mappings: Iterator[Any]) -> dict[str, Any]:
    return {key: value for mapping in mappings for key, value in mapping.items()}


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
    gaps = []
    for variant in variants:
        inputs = trained.encoder.encode(preparation.apply(variant), points)
        gaps.append(served.probabilities(variant, points) - trained.probabilities(inputs))
    if "features" in inputs:
        (member,) = served.members.values()
        tied = {"features": np.round(inputs["features"])}
        gaps.append(member.session.run([OUTPUT], tied)[0] - trained.probabilities(tied))
    return float(np.abs(gaps).max())
