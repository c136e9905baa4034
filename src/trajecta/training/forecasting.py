"""A cohort's forecaster: trained once, and then put into every risk bundle."""

from dataclasses import replace
from typing import Any

import numpy as np

from trajecta.arrays import Ints
from trajecta.bundle.store import Bundle, Manifest, make_bundle
from trajecta.cohort.histories import LEVEL_MARK, Histories
from trajecta.cohort.splits import is_test_person
from trajecta.cohort.table import Cohort
from trajecta.errors import UserError
from trajecta.features.encoder import Stored, to_npz
from trajecta.features.preparation import Preparation
from trajecta.features.ranges import InputRanges, numeric_inputs
from trajecta.inference.forecast import FORECAST, GRAPH, part_file
from trajecta.models.forecast.fitting import MIN_PEOPLE, TOO_FEW, fit_forecasts
from trajecta.threads import one_thread
from trajecta.training.failures import Failure, attempt
from trajecta.training.study import SplitSettings, Study

# A larger cohort is sampled: its forecasts would be hardly better, and far slower to fit.
MAX_VALUES = 2_000_000  # visits times measures
MIN_SAMPLE, MAX_SAMPLE = 500, 10_000  # people


def fit_forecaster(cohort: Cohort, split: SplitSettings) -> Bundle:
    """A forecaster of the cohort's measures, from the training people of `split`.

    Where none can be fitted, the bundle has no files and its contract gives the `reason`.
    """
    histories = cohort.histories
    training = ~is_test_person(histories.subjects, split.test_fraction, split.salt)
    with one_thread():
        made = attempt(lambda: _fit(cohort, histories.latest[training], split.seed))
    described, files = ({"reason": made.reason}, {}) if isinstance(made, Failure) else made
    lineage = _lineage(cohort, split)
    manifest = Manifest(
        FORECAST, "forecaster", {FORECAST: described}, simulated=cohort.simulated, lineage=lineage
    )
    return make_bundle(manifest, files)


def with_forecaster(bundle: Bundle, forecaster: Bundle) -> Bundle:
    """A risk bundle that also holds `forecaster`."""
    contract = bundle.manifest.contract | forecaster.manifest.contract
    files = {**bundle.files, **forecaster.files}
    return make_bundle(replace(bundle.manifest, contract=contract), files)


def require_same_people(forecaster: Bundle, study: Study) -> None:
    """Refuse a forecaster from another run: it may have learned from this one's test people."""
    if forecaster.manifest.lineage != _lineage(study.cohort, study.split):
        raise UserError("The forecaster was trained on other data or settings. Use `trajecta run`.")


def _lineage(cohort: Cohort, split: SplitSettings) -> dict[str, Any]:
    settings = split.model_dump(mode="json", include={"test_fraction", "salt", "seed"})
    return {"cohort": cohort.provenance.get("digest"), "split": settings}


def _fit(cohort: Cohort, latest: Ints, seed: int) -> tuple[dict[str, Any], dict[str, bytes]]:
    rng, everyone = np.random.default_rng(seed), cohort.histories
    visits = latest + 1 - everyone.offsets[everyone.person[latest]]
    if (visits > 1).sum() < MIN_PEOPLE or not cohort.measures:
        raise UserError(TOO_FEW)
    size = int(np.clip(MAX_VALUES / visits.mean() / len(cohort.measures), MIN_SAMPLE, MAX_SAMPLE))
    # People who came back go first, since only they show how a measure changes.
    chosen = np.argsort(rng.random(len(latest)) + (visits == 1))[:size]
    histories: Histories = replace(everyone, genotypes=None).up_to(latest[np.sort(chosen)])
    preparation = Preparation.fit(histories)
    fitted = fit_forecasts(preparation.apply(histories), rng)

    read = {column.partition(LEVEL_MARK)[0] for column in preparation.covariates}
    covariates = {
        name: "number" if cohort.visits[name].dtype.kind == "f" else "category"
        for name in cohort.covariates
        if name in read
    }
    ranges = InputRanges.fit(numeric_inputs(histories, preparation.measures, covariates))
    parts: list[Stored] = [preparation, ranges, fitted.scales, fitted.summariser]
    parts += [fitted.standardiser, fitted.errors]
    files = {part_file(type(part)): to_npz(part) for part in parts}
    described = {
        "study_covariates": covariates,
        "stages": list(cohort.stages),
        "event_stage": cohort.stages[cohort.event_index],
        "people": len(histories.subjects),
    }
    return described, files | {GRAPH: fitted.graph.SerializeToString()}
