"""Permutation importance: how far a prediction moves when an input is someone else's.

It needs no outcomes, so it can use everyone, and it is far steadier than a loss in accuracy.
"""

from dataclasses import dataclass, replace

import numpy as np

from trajecta.arrays import Floats, Ints, Mask
from trajecta.cohort.genotypes import Genotypes
from trajecta.cohort.histories import LEVEL_MARK, Histories, carry_forward
from trajecta.cohort.measures import is_volume
from trajecta.cohort.points import Points
from trajecta.features.preparation import HEAD_SIZE
from trajecta.features.scaling import moments, standardised
from trajecta.inference.batches import BATCH
from trajecta.inference.risk import RiskModel
from trajecta.metrics.resampling import Interval, count_people, intervals
from trajecta.metrics.scores import weighted_mean

MAX_MEASURES = 12  # that are swapped one at a time
MAX_SCREENED = 128  # measures from which those are chosen, on SCREENING_VISITS visits each
SCREENING_VISITS = 32
MIN_VISITS, MAX_VISITS = 500, 1500
PREDICTIONS = 15_000  # in all, for a model that is cheap to run
IMAGE_COST = 2  # a network that reads images, against such a model
AGE, GENOTYPES = "age", "all genotypes"
COVARIATE_NAMES = {"male": "sex"} | dict.fromkeys(
    ("mci", "dementia", "diagnosis"), "current diagnosis"
)


@dataclass(frozen=True)
class Importance:
    """A move is the mean absolute change in the risk. Among several diagnoses, it is the share of
    the probability that changes hands."""

    moves: dict[str, Interval]  # by input, largest first
    other_measures: int  # how many were not swapped alone
    others_together: Interval | None
    people: int
    visits: int


def permutation_importance(
    model: RiskModel, histories: Histories, points: Points, resamples: int
) -> Importance:
    """At a seeded sample of `points`, giving each input the history of another point's."""
    cost = IMAGE_COST if "image" in model.bundle.manifest.contract["encoders"].values() else 1
    swaps = min(len(model.measures), MAX_MEASURES + 1) + len(model.preparation.covariates) + 1
    count = np.clip(PREDICTIONS // (cost * swaps), MIN_VISITS, MAX_VISITS)
    rng = np.random.default_rng(0)
    points = points.take(rng.permutation(len(points))[:count])
    own = histories.with_measures(model.measures).up_to(points.rows)
    own = own.with_covariates(model.preparation.covariates)
    shares = _by_head_size(own, model.preparation.typical_head_size, -1)
    swapping = _Swapping(model, shares, model.probabilities(own, own.latest))

    alone = _strongest_measures(swapping, SCREENING_VISITS // cost)
    names = [*alone, *_other_inputs(model, own)]
    rest = [name for name in model.measures if name not in alone]
    groups = [*([name] for name in names), *([rest] if rest else [])]
    # A small cohort has its inputs swapped several times, with other partners.
    partners = range(1, 1 + min(count // len(points), len(points) - 1))
    moved = np.mean([swapping.moves(groups, len(points), step) for step in partners], axis=0).T

    # No outcome is involved, so nothing was filled in and the intervals need no widening.
    plain = replace(points, chances=np.zeros_like(points.chances), weights=np.ones(len(points)))
    found = intervals(plain, lambda which, w: {"": weighted_mean(moved[which], w)}, resamples)[""].T
    moves = dict(sorted(zip(names, found, strict=False), key=lambda pair: -pair[1][0]))
    together = found[-1] if rest else None
    return Importance(moves, len(rest), together, count_people(points.person), len(points))


@dataclass(frozen=True)
class _Swapping:
    model: RiskModel
    histories: Histories  # one for each point, in random order, with volumes as shares of the head
    intact: Floats  # (points, classes)

    def moves(self, groups: list[list[str]], points: int, step: int = 1) -> Floats:
        """(groups, points) at the first points, with each group of inputs taken in turn from the
        point that is `step` further on."""
        own = self.histories
        columns = [*own.measures, *map(covariate_input, own.covariate_names), AGE, GENOTYPES]
        swapped = np.array([np.isin(columns, group) for group in groups])
        moves = np.empty(len(groups) * points)
        for start in range(0, len(moves), BATCH):
            group, point = np.divmod(np.arange(start, min(start + BATCH, len(moves))), points)
            mixed = _mixed(own, point, (point + step) % len(self.intact), swapped[group])
            mixed = _by_head_size(mixed, self.model.preparation.typical_head_size, 1)
            change = self.model.probabilities(mixed, mixed.latest) - self.intact[point]
            moves[start : start + BATCH] = np.abs(change).sum(axis=1) / 2
        return moves.reshape(len(groups), points)


def _strongest_measures(swapping: _Swapping, visits: int) -> list[str]:
    """Up to MAX_MEASURES, by a short trial of those that follow the risk most closely."""
    own, risk = swapping.histories, swapping.intact[:, -1]
    if len(own.measures) <= MAX_MEASURES:
        return list(own.measures)
    latest = carry_forward(own.values, own.offsets)[own.latest]
    closeness = np.abs((risk - risk.mean()) @ standardised(latest, *moments(latest)))
    tried = [own.measures[c] for c in np.argsort(-closeness, kind="stable")[:MAX_SCREENED]]
    visits = min(visits * MAX_SCREENED // len(tried), len(risk))
    moves = swapping.moves([[name] for name in tried], visits).mean(axis=1)
    return [tried[c] for c in np.argsort(-moves, kind="stable")[:MAX_MEASURES]]


def _other_inputs(model: RiskModel, histories: Histories) -> list[str]:
    """The inputs besides measures that the model reads and these people have."""
    recorded = [~np.isnan(column).all() for column in histories.covariates.T]
    columns = zip(histories.covariate_names, recorded, strict=True)
    names = list(dict.fromkeys(covariate_input(column) for column, known in columns if known))
    if histories.genotypes and any(getattr(m.encoder, "snps", ()) for m in model.members.values()):
        names.append(GENOTYPES)
    return [*names, AGE]


def covariate_input(covariate: str) -> str:
    """The input to which a column of covariates belongs: `smoking` for `smoking=never`."""
    name = covariate.partition(LEVEL_MARK)[0]
    return COVARIATE_NAMES.get(name, name)


def _by_head_size(histories: Histories, typical: float, power: int) -> Histories:
    """With volumes multiplied by that power of the head's size. They are swapped as shares of it,
    or a swap would put one person's brain in another's skull and overstate both."""
    if HEAD_SIZE not in histories.measures:
        return histories
    head = carry_forward(histories.with_measures((HEAD_SIZE,)).values, histories.offsets)
    volumes = np.array([is_volume(name) for name in histories.measures])
    head = np.where(head > 0, head, typical) ** power
    return replace(histories, values=np.where(volumes, histories.values * head, histories.values))


def _mixed(histories: Histories, people: Ints, donors: Ints, swapped: Mask) -> Histories:
    """The histories of `people` with some of their donors' inputs, counting back from the last
    visit. `swapped` is (people, measures + covariates + 2), the last two for age and genotypes."""
    latest = histories.latest
    own = histories.up_to(latest[people])
    person, measures = own.person, len(own.measures)
    back = own.latest[person] - np.arange(len(person))
    source = np.maximum(latest[donors][person] - back, histories.offsets[donors][person])
    older = (histories.age[latest[donors]] - histories.age[latest[people]]) * swapped[:, -2]
    genotypes, by_visit = histories.genotypes, swapped[person]
    if genotypes:
        counts = genotypes.counts[np.where(swapped[:, -1], donors, people)]
        genotypes = Genotypes(genotypes.snps, counts)
    return replace(
        own,
        age=own.age + older[person],
        values=np.where(by_visit[:, :measures], histories.values[source], own.values),
        covariates=np.where(by_visit[:, measures:-2], histories.covariates[source], own.covariates),
        genotypes=genotypes,
    )
