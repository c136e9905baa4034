"""Fitting a forecaster: for each measure, what a later visit adds to the mixed model's line."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator
from onnx import ModelProto

from trajecta.arrays import Floats, Ints
from trajecta.cohort.histories import Histories
from trajecta.errors import UserError
from trajecta.features.scaling import moments
from trajecta.models.forecast.forecaster import (
    COURSES,
    SHARES,
    TERMS,
    HeldOutErrors,
    Standardiser,
    time_terms,
    unstandardised,
    with_values,
)
from trajecta.models.forecast.pairs import visit_pairs
from trajecta.models.forecast.regression import Design, floored_size
from trajecta.models.forecast.scales import Scales
from trajecta.models.forecast.summaries import Summariser
from trajecta.models.graph_builder import GraphBuilder

MIN_PEOPLE = 20  # with a measure at a later visit, for it to be forecast
MAX_PAIRS = 16_000
FOLDS = 5
TIME_BINS = 4
MIN_PAIRS_IN_BIN = 200
COPIED_SHARE = 0.2  # of the people, who are seen again with inputs hidden
MAX_SHARE_AHEAD = 0.995  # the quantile of the times ahead at which a forecaster's reach ends


@dataclass(frozen=True)
class Fitted:
    scales: Scales
    summariser: Summariser
    standardiser: Standardiser
    errors: HeldOutErrors
    graph: ModelProto


@dataclass(frozen=True)
class _Pairs:
    """In order of fold. Arrays end with one entry a pair, but for `own`."""

    point: Ints  # the earlier visit, as an index into the summaries
    person: Ints
    fold: Ints
    is_copy: Floats
    years: Floats
    terms: Floats  # (TERMS, pairs)
    shared: Floats  # (features, pairs)


def fit_forecasts(prepared: Histories, rng: Generator) -> Fitted:
    """From the training people's histories, with every visit that they have."""
    people, measures = len(prepared.subjects), len(prepared.measures)
    scales = Scales.fit(prepared)
    scored = with_values(prepared, scales.scores(prepared.values))
    summariser = Summariser.fit(scored)

    original = np.append(np.arange(people), rng.permutation(people)[: int(COPIED_SHARE * people)])
    whole = scored.up_to(scored.latest[original])
    earlier, later = visit_pairs(whole, MAX_PAIRS, rng)
    fold = (rng.permutation(people) % FOLDS)[original][whole.person]
    order = np.argsort(fold[earlier], kind="stable")
    earlier, later = earlier[order], later[order]
    owner = original[whole.person[earlier]]
    is_followed = np.zeros((people, measures), dtype=bool)
    np.logical_or.at(is_followed, owner, ~np.isnan(whole.values[later]))
    if not len(forecast := np.flatnonzero(is_followed.sum(axis=0) >= MIN_PEOPLE)):
        raise UserError(f"Fewer than {MIN_PEOPLE} training people had a measure at a later visit.")

    rows, point = np.unique(earlier, return_inverse=True)
    summaries = summariser(_with_inputs_hidden(whole, people, rng), rows)
    standardiser = Standardiser(*moments(unstandardised(summaries)))
    features, width = standardiser.features(summaries), summaries.own.shape[2]
    own = features[:, 2 * measures : (2 + width) * measures].T.reshape(measures, width, -1)
    years = whole.age[later] - whole.age[earlier]
    typical = float(np.median(years))
    terms = time_terms(years, typical).astype(np.float32)
    shared = _over_time(features[point, (2 + width) * measures :].T, terms[:2])
    is_copy = whole.person[earlier] >= people
    pairs = _Pairs(point, owner, fold[earlier], is_copy, years, terms, np.vstack([terms, shared]))
    lines = summaries.level[point] + summaries.slope[point] * years[:, None]
    targets = (whole.values[later] - lines).T.astype(np.float32, order="C")

    results = [_fit_measure(pairs, own[column], targets[column]) for column in forecast]
    weights, reach, middles, quantiles = map(
        partial(_spread_out, forecast, measures), zip(*results, strict=True)
    )
    errors = HeldOutErrors(typical, reach, middles, quantiles.astype(np.float32))
    return Fitted(scales, summariser, standardiser, errors, _graph(weights, width, typical))


def _with_inputs_hidden(histories: Histories, first: int, rng: Generator) -> Histories:
    """From person `first` on, as if only some inputs had ever been recorded.

    A clinic sends fewer measures than a study takes, and its intervals must hold too.
    """
    kept = rng.random((len(histories.subjects), 1)) ** 2
    kept[:first] = 1

    def hidden(table: Floats) -> Floats:
        shown = rng.random((len(kept), table.shape[1])) < kept
        return np.where(shown[histories.person], table, np.float32("nan"))

    return replace(
        histories, values=hidden(histories.values), covariates=hidden(histories.covariates)
    )


def _over_time(features: Floats, terms: Floats) -> Floats:
    """(terms x features, pairs)"""
    products: Floats = (terms[:, None] * features).reshape(-1, terms.shape[1])
    return products


def _fit_measure(
    pairs: _Pairs, own: Floats, target: Floats
) -> tuple[Floats, float, Floats, Floats]:
    """The weights of its median and log spread, its reach, and its bins' middles and quantiles."""
    rows = np.flatnonzero(~np.isnan(target))
    target, years = target[rows], pairs.years[rows]
    personal = _over_time(own.take(pairs.point[rows], axis=1), pairs.terms.take(rows, axis=1))
    columns = np.vstack([pairs.shared.take(rows, axis=1), personal])
    shrunk = np.ones(len(columns))
    shrunk[:TERMS] = 1e-7, 1e-3, 1e-3
    design = Design(columns, pairs.fold[rows].searchsorted(np.arange(FOLDS + 1)), shrunk)
    median = design.median(target)
    errors = target - median.held_out
    spread = design.ridge(np.log(floored_size(errors)), np.ones(len(rows)))
    errors /= np.exp(spread.held_out)

    real = np.flatnonzero(~pairs.is_copy[rows])
    count = int(np.clip(len(real) // MIN_PAIRS_IN_BIN, 1, TIME_BINS))
    bins = np.array_split(real[np.argsort(years[real], kind="stable")], count)
    bins += bins[-1:] * (TIME_BINS - count)
    middles = np.array([np.median(years[each]) for each in bins])
    # These positions cover a new error at the stated rate however few errors there are.
    quantiles = np.array([np.quantile(errors[each], SHARES, method="weibull") for each in bins])
    reach = float(np.quantile(years, MAX_SHARE_AHEAD))
    return np.array([median.coefficients, spread.coefficients]), reach, middles, quantiles


def _spread_out(columns: Ints, measures: int, results: tuple[Floats, ...]) -> Floats:
    """(measures, ...) with zeros for those that are not forecast."""
    table = np.zeros((measures, *np.shape(results[0])))
    table[columns] = results
    return table


def _graph(weights: Floats, width: int, typical_years: float) -> ModelProto:
    """`weights` is (measures, 2, columns of the design), and each measure has `width` features."""
    measures = len(weights)
    bias, shared, own = np.split(weights, [TERMS, -TERMS * width], axis=2)
    shared = np.pad(shared.reshape(measures, 2, 2, -1), [(0, 0), (0, 0), (0, TERMS - 2), (0, 0)])
    own, size = own.reshape(measures, 2 * TERMS, width), shared.shape[-1]
    ends = np.cumsum([0, measures, measures, measures * width, size])
    graph = GraphBuilder(int(ends[-1]))
    with graph.in_double("features") as features:  # so that a batch's size cannot move a result
        level, slope, personal, common = (
            graph.add("Slice", features, ends[[k]], ends[[k + 1]], np.array([1])) for k in range(4)
        )

        def stored(table: Floats) -> str:
            graph.precision = np.float32
            name = graph.add("Cast", table, to=11)
            graph.precision = np.float64
            return name

        def shaped(source: str, *shape: int) -> str:
            return graph.add("Reshape", source, np.array([-1, measures, *shape]))

        first, second = np.eye(2 * TERMS)[:2]
        parts = [
            graph.add("Mul", shaped(level, 1), first),
            graph.add("Mul", shaped(slope, 1), second * typical_years),
            graph.add("Einsum", shaped(personal, width), stored(own), equation="pmf,mtf->pmt"),
            shaped(graph.add("MatMul", common, stored(shared.reshape(-1, size).T)), 2 * TERMS),
            bias.reshape(measures, 2 * TERMS),
        ]
        total = shaped(graph.add("Sum", *parts), 2, TERMS)
    return graph.finish(graph.single(total), COURSES, (measures, 2, TERMS))
