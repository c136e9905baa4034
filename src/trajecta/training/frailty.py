"""The summary from which a bundle allows for the inputs that a person lacks."""

from dataclasses import replace

import numpy as np

from trajecta.arrays import Floats
from trajecta.bundle.store import Bundle
from trajecta.features.imputation import NOISE, fit_loadings, imputed
from trajecta.features.scaling import moments, standardised
from trajecta.models.risk_curves.curves import ONSET
from trajecta.models.risk_curves.frailty import FrailtyModel, summarised_inputs
from trajecta.training.study import Study

MAX_POINTS = 1000
PATTERN_POINTS = 50  # enough for a mean variance, which takes a solve for each


def fit_frailty(study: Study, bundle: Bundle, hazards: Floats, edges: Floats) -> FrailtyModel:
    """From the training points' held-out `hazards`, between `edges`."""
    sample = slice(None, None, len(hazards) // MAX_POINTS + 1)
    years = np.diff(np.minimum(edges, study.task.horizon_years))
    log_hazard = np.log(hazards[sample, ONSET] @ years)
    histories, rows = study.cohort.histories.around(study.train.rows[sample])
    read = set(bundle.manifest.contract["measures"])
    prepared = study.fitted[-1].preparation.restricted_to(read).apply(histories)

    table = summarised_inputs(prepared, rows)
    mean, sd = moments(table)
    scores = standardised(table, mean, sd)
    loadings, varies = fit_loadings(scores).reshape(len(sd), -1), scores.any(axis=0)
    design = imputed(scores, np.isnan(table), loadings).astype(np.float64) * varies
    gram = design.T @ design + NOISE * len(design) * np.eye(len(sd))
    effects = np.linalg.solve(gram, (log_hazard - log_hazard.mean()) @ design) * varies

    model = FrailtyModel(mean, sd, loadings, effects, usual=0.0)
    found = model.frailties(prepared, rows[:: len(rows) // PATTERN_POINTS + 1])
    return replace(model, usual=float(found.variance.mean())) if found else model
