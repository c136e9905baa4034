"""Permutation importance: how much worse a model does when an input is someone else's."""

from dataclasses import dataclass, replace

import numpy as np

from trajecta.arrays import Floats, Ints
from trajecta.cohort.genotypes import Genotypes
from trajecta.cohort.histories import LEVEL_MARK, Histories, carry_forward
from trajecta.cohort.measures import is_imaging
from trajecta.cohort.points import Points
from trajecta.features.scaling import moments, standardised
from trajecta.inference.risk import RiskModel
from trajecta.metrics.resampling import Interval, intervals
from trajecta.metrics.scores import squared_errors, weighted_mean

MAX_POINTS = 500
MAX_SINGLE = 16
MAX_SHUFFLES = 5
PREDICTIONS = 24_000  # in all, for a model that is cheap to run
IMAGE_COST = 2  # a network that reads images, against such a model
COVARIATE_NAMES = {"male": "sex"} | dict.fromkeys(
    ("mci", "dementia", "diagnosis"), "current diagnosis"
)


@dataclass(frozen=True)
class Importance:
    rise: dict[str, Interval]  # of the Brier score, by input, largest first
    points: int
    shuffles: int


@dataclass(frozen=True)
class _Input:
    """What is shuffled together."""

    measures: tuple[str, ...] = ()
    covariates: tuple[int, ...] = ()
    age: bool = False
    genotypes: bool = False


def permutation_importance(
    model: RiskModel, histories: Histories, points: Points, resamples: int
) -> Importance:
    rng = np.random.default_rng(0)
    points = points.take(np.sort(rng.permutation(len(points))[:MAX_POINTS]))
    known = points.weights > 0
    own = histories.up_to(points.rows[known]).with_measures(model.measures)
    own = own.with_covariates(model.preparation.covariates)
    chances, intact = points.chances[known], model.probabilities(own, own.latest)
    inputs = _inputs(model, own, intact[:, -1])
    cost = IMAGE_COST if "image" in model.bundle.manifest.contract["encoders"].values() else 1
    shuffles = int(np.clip(PREDICTIONS // (cost * len(inputs) * len(chances)), 1, MAX_SHUFFLES))

    rises = np.zeros((len(points), len(inputs)))
    for _ in range(shuffles):
        donors = rng.permutation(len(chances))
        for column, shuffled in enumerate(inputs.values()):
            probabilities = model.probabilities(_borrowed(own, shuffled, donors), own.latest)
            rise = squared_errors(probabilities, chances) - squared_errors(intact, chances)
            rises[known, column] += rise / shuffles
    found = intervals(points, lambda which, w: {"": weighted_mean(rises[which], w)}, resamples)
    by_input = sorted(zip(inputs, found[""].T, strict=True), key=lambda pair: -pair[1][0])
    return Importance(dict(by_input), len(chances), shuffles)


def _inputs(model: RiskModel, histories: Histories, risk: Floats) -> dict[str, _Input]:
    """The measures that follow the risk most closely stand alone, and the rest go together."""
    latest = carry_forward(histories.values, histories.offsets)[histories.latest]
    closeness = np.abs((risk - risk.mean()) @ standardised(latest, *moments(latest)))
    ranked = [model.measures[c] for c in np.argsort(-closeness, kind="stable") if closeness[c] > 0]
    ranked.sort(key=is_imaging)
    inputs = {name: _Input((name,)) for name in ranked[:MAX_SINGLE]}
    if rest := tuple(ranked[MAX_SINGLE:]):
        inputs[f"the other {len(rest)} measures"] = _Input(rest)
    for column, name in enumerate(histories.covariate_names):
        if not np.isnan(histories.covariates[:, column]).all():
            name = name.partition(LEVEL_MARK)[0]
            name = COVARIATE_NAMES.get(name, name)
            inputs[name] = _Input(covariates=(*inputs.get(name, _Input()).covariates, column))
    if histories.genotypes and any(getattr(m.encoder, "snps", ()) for m in model.members.values()):
        inputs["all genotypes"] = _Input(genotypes=True)
    return inputs | {"age": _Input(age=True)}


def _borrowed(histories: Histories, shuffled: _Input, donors: Ints) -> Histories:
    """Each history with the input of its donor, visit for visit counting back from the last."""
    person, latest = histories.person, histories.latest
    back = latest[person] - np.arange(len(person))
    source = np.maximum(latest[donors][person] - back, histories.offsets[donors][person])
    values, covariates = histories.values.copy(), histories.covariates.copy()
    columns = [histories.measures.index(name) for name in shuffled.measures]
    values[:, columns] = values[:, columns][source]
    covariates[:, shuffled.covariates] = covariates[:, shuffled.covariates][source]
    older = (histories.age[latest][donors] - histories.age[latest])[person] * shuffled.age
    genotypes = histories.genotypes
    if genotypes and shuffled.genotypes:
        genotypes = Genotypes(genotypes.snps, genotypes.counts[donors])
    age = histories.age + older
    return replace(histories, age=age, values=values, covariates=covariates, genotypes=genotypes)
