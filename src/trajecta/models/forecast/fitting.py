"""Fitting a forecaster: for each measure, what later visits add to the mixed model's line."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from onnx import ModelProto

from trajecta.arrays import Floats, Ints, Mask
from trajecta.cohort.histories import Histories
from trajecta.errors import UserError
from trajecta.features.scaling import moments
from trajecta.models.forecast.forecaster import (
    SHARES,
    TERMS,
    HeldOutErrors,
    Standardiser,
    time_terms,
    unstandardised,
)
from trajecta.models.forecast.graph import PARTS, courses_graph
from trajecta.models.forecast.pairs import visit_pairs
from trajecta.models.forecast.regression import Design
from trajecta.models.forecast.scales import Scales
from trajecta.models.forecast.summaries import AGE_FEATURES, Summariser

MIN_PEOPLE = 20  # with a measure at a later visit, for it to be forecast
TOO_FEW = f"Fewer than {MIN_PEOPLE} training people had a measure at a later visit."
MIN_PAIRS, MAX_PAIRS = 6000, 16_000
MAX_TARGETS = 1_000_000  # pairs times measures
FOLDS = 5
PENALTY = 100.0  # in pairs; errors on simulated people and pbcseq hardly move from here to 1,000
SHARED_TERMS = 2  # the first of the time's terms, by which the shared features are multiplied
TIME_BINS, MIN_PAIRS_IN_BIN = 4, 200
REACH_SHARE = 0.995  # of the pairs lie within a forecaster's reach
# Some people are copied with inputs hidden. Copies teach the spread, and hardly move the median.
COPIED_SHARE, MIN_COPIES, COPY_WEIGHT = 0.2, 60, 0.1


@dataclass(frozen=True)
class Fitted:
    scales: Scales
    summariser: Summariser
    standardiser: Standardiser
    errors: HeldOutErrors
    graph: ModelProto


@dataclass(frozen=True)
class _Pairs:
    """In order of fold. Each array's last axis has one entry a pair."""

    point: Ints  # the earlier visit, as an index into the summaries
    fold: Ints
    is_copy: Mask
    years: Floats
    terms: Floats  # (TERMS, pairs)
    shared: Floats  # (columns, pairs) the part of the design that every measure has
    is_of_age: Mask  # (columns,) which of those read nothing but age and time


def fit_forecasts(prepared: Histories, rng: Generator) -> Fitted:
    """From the training people's histories, with every visit that they have."""
    people, measures = len(prepared.subjects), len(prepared.measures)
    scales = Scales.fit(prepared)
    scored = scales.scored(prepared)
    summariser = Summariser.fit(scored)

    copies = rng.permutation(people)[: max(int(COPIED_SHARE * people), MIN_COPIES)]
    original = np.append(np.arange(people), copies)
    whole = scored.up_to(scored.latest[original])
    most = int(np.clip(MAX_TARGETS / measures, MIN_PAIRS, MAX_PAIRS))
    earlier, later = visit_pairs(whole, most, rng)
    fold = (rng.permutation(people) % FOLDS)[original][whole.person]
    order = np.argsort(fold[earlier], kind="stable")
    earlier, later = earlier[order], later[order]
    is_target = np.bincount(later, minlength=len(whole.age))[:, None] > 0
    followed = np.logical_or.reduceat(is_target & ~np.isnan(whole.values), whole.offsets[:-1])
    if not len(columns := np.flatnonzero(followed[:people].sum(axis=0) >= MIN_PEOPLE)):
        raise UserError(TOO_FEW)

    rows, point = np.unique(earlier, return_inverse=True)
    summaries = summariser(_with_inputs_hidden(whole, people, rng), rows)
    standardiser = Standardiser(*moments(unstandardised(summaries)))
    width = summaries.own.shape[2]
    ends = np.cumsum([2, 1, width]) * measures
    _, context, own, shared = np.vsplit(standardiser.features(summaries).T, ends)
    own = own.reshape(measures, width, -1)
    years = whole.age[later] - whole.age[earlier]
    typical = float(np.median(years))
    terms = time_terms(years, typical).astype(np.float32)
    common = np.vstack([terms, _over_time(shared[:, point], terms[:SHARED_TERMS])])
    is_of_age = np.append(
        [True] * TERMS, np.tile(np.arange(len(shared)) < AGE_FEATURES, SHARED_TERMS)
    )
    is_copy = whole.person[earlier] >= people
    pairs = _Pairs(point, fold[earlier], is_copy, years, terms, common, is_of_age)
    lines = summaries.level[point] + summaries.slope[point] * years[:, None]
    targets = (whole.values[later] - lines).T.astype(np.float32, order="C")

    weights, reach = np.zeros((measures, PARTS, len(common) + TERMS * width)), np.zeros(measures)
    middles = np.zeros((measures, TIME_BINS))
    quantiles = np.zeros((measures, TIME_BINS, len(SHARES)), dtype=np.float32)
    for column in columns:
        found = _fit_measure(pairs, own[column], context[column], targets[column])
        weights[column], reach[column], middles[column], quantiles[column] = found

    bias, on_shared, on_own = np.split(weights, [TERMS, len(common)], axis=2)
    on_shared = on_shared.reshape(measures, PARTS, SHARED_TERMS, -1)
    on_shared = np.pad(on_shared, [(0, 0), (0, 0), (0, TERMS - SHARED_TERMS), (0, 0)])
    graph = courses_graph(bias, on_shared, on_own.reshape(measures, PARTS, TERMS, width), typical)
    errors = HeldOutErrors(typical, reach, middles, quantiles)
    return Fitted(scales, summariser, standardiser, errors, graph)


def _with_inputs_hidden(histories: Histories, first: int, rng: Generator) -> Histories:
    """From person `first` on, as if only some inputs had ever been recorded.

    A clinic sends fewer measures than a study takes, and its intervals must hold too.
    """
    kept = rng.random((len(histories.subjects), 1)) ** 2
    kept[:first] = 1

    def hidden(table: Floats) -> Floats:
        shown = rng.random((len(kept), table.shape[1])) < kept
        return np.where(shown[histories.person], table, np.float32("nan"))

    values, covariates = hidden(histories.values), hidden(histories.covariates)
    return replace(histories, values=values, covariates=covariates)


def _over_time(features: Floats, terms: Floats) -> Floats:
    """(terms x features, pairs)"""
    products: Floats = (terms[:, None] * features).reshape(-1, terms.shape[1])
    return products


def _fit_measure(
    pairs: _Pairs, own: Floats, context: Floats, target: Floats
) -> tuple[Floats, float, Floats, Floats]:
    """The weights of its PARTS, its reach, and its bins' middles and quantiles.

    One regression reads the measure's own history alone, and a second adds what the rest of the
    person says. So someone who brings nothing else is not taken to be typical in all else.
    """
    rows = np.flatnonzero(~np.isnan(target))
    target, years, is_copy = target[rows], pairs.years[rows], pairs.is_copy[rows]
    point, terms = pairs.point[rows], pairs.terms.take(rows, axis=1)
    own = own.take(point, axis=1)
    columns = np.vstack([pairs.shared.take(rows, axis=1), _over_time(own, terms)])
    # The cohort's own course is all but free, as is the first own feature: never having been taken.
    penalties = np.full(len(columns), PENALTY)
    penalties[[*range(TERMS), len(pairs.shared)]] = 1e-3, *[0.25] * TERMS
    edges = pairs.fold[rows].searchsorted(np.arange(FOLDS + 1))
    design = Design(columns, edges, penalties, is_apart=own[0] > 0)
    # A far visit ends many pairs, so each counts for less.
    weights = np.where(is_copy, COPY_WEIGHT, 1) / (0.5 + terms[1])
    # The last own feature is the context itself.
    is_own = np.append(pairs.is_of_age, np.tile(np.arange(len(own)) < len(own) - 1, TERMS))
    alone = replace(design, columns=columns[is_own], penalties=penalties[is_own])
    first = alone.median(target, weights)
    errors = target - first.held_out
    second = replace(design, columns=columns * context[point]).median(errors, weights)
    errors -= second.held_out
    spread = design.ridge(np.log(design.sizes(errors)), np.ones(len(rows)))
    errors /= np.exp(spread.held_out)
    coefficients = np.array([0 * second.coefficients, second.coefficients, spread.coefficients])
    coefficients[0, is_own] = first.coefficients

    real = np.flatnonzero(~is_copy)
    count = int(np.clip(len(real) // MIN_PAIRS_IN_BIN, 1, TIME_BINS))
    bins = np.array_split(real[np.argsort(years[real], kind="stable")], count)
    bins += bins[-1:] * (TIME_BINS - count)
    middles = np.array([np.median(years[each]) for each in bins])
    # These positions cover a new error at the stated rate however few errors there are.
    ranked = [np.sort(errors[each]) for each in bins]
    quantiles = np.array(
        [np.interp(SHARES * (len(own) + 1) - 1, np.arange(len(own)), own) for own in ranked]
    )
    reach = float(np.quantile(years, REACH_SHARE))
    return coefficients, reach, middles, quantiles
