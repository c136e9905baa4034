"""Why a person has their risk: the inputs that moved it, and how measures run in the cohort."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from trajecta.arrays import Floats, Mask
from trajecta.bundle.store import Bundle
from trajecta.cohort.histories import LEVEL_MARK, Histories, stage_indicators
from trajecta.cohort.measures import possible_range
from trajecta.features.encoder import from_npz
from trajecta.features.preparation import HEAD_SIZE
from trajecta.inference.batches import BATCH
from trajecta.inference.risk import RiskModel

CURVES = "curves.npz"
CURVE_AGES = 15
CURVE_VISITS = 20_000  # curves are settled long before this many
NEGLIGIBLE = 1e-6  # float32 rounding in a graph


@dataclass(frozen=True)
class Effect:
    """`change` is the risk, less what it would be had a measure been typical for the person's age,
    or a covariate unknown. For age, it is less the risk of the same visits at the `typical_age`."""

    measure: str  # one of `driver_names`
    change: float


def driver_names(model: RiskModel) -> tuple[str, ...]:
    """Every input that can move a risk."""
    return (*model.measures, *model.covariates, "sex", "education", "apoe4", "diagnosis", "age")


def typical_age(model: RiskModel) -> float:
    """The mean age at the training people's visits."""
    return float(model.ranges.mean[model.ranges.names.index("age")])


def strongest_effects(model: RiskModel, histories: Histories, count: int) -> list[list[Effect]]:
    """For each person, at their latest visit: up to `count` effects, the largest first.

    Related inputs stand in for one another, so effects do not add up to the risk.
    """
    changes, names = risk_changes(model, histories), driver_names(model)
    ranked = np.argsort(-np.abs(changes), axis=1, kind="stable")[:, :count]
    return [
        [Effect(names[c], float(own[c])) for c in columns if abs(own[c]) > NEGLIGIBLE]
        for own, columns in zip(changes, ranked, strict=True)
    ]


def risk_changes(model: RiskModel, histories: Histories) -> Floats:
    """(people, `driver_names`) each `Effect.change`.

    It is 0 for an input that the person lacks, and for a person who gets no risk.
    """
    screening = model.screen(histories, histories.latest)
    histories = histories.with_measures(model.measures).with_covariates(
        model.preparation.covariates
    )
    values = np.where(screening.too_old[histories.person], np.float32("nan"), histories.values)
    histories = replace(histories, values=values)
    risk = model.probabilities(histories, histories.latest)[:, -1]
    # Which of the inputs each column of values or covariates belongs to.
    owners = (name.partition(LEVEL_MARK)[0] for name in histories.covariate_names)
    renamed = {"male": "sex"} | dict.fromkeys(stage_indicators(model.stages), "diagnosis")
    columns = [*model.measures, *(renamed.get(name, name) for name in owners)]
    belongs = np.array(driver_names(model))[:, None] == np.array(columns)
    belongs &= np.array(columns) != HEAD_SIZE  # it only scales the volumes
    seen = ~np.isnan(np.hstack([histories.values, histories.covariates]))
    measured = np.logical_or.reduceat(seen, histories.offsets[:-1]) @ belongs.T
    changes, pairs = np.zeros(measured.shape), np.argwhere(measured & ~screening.withheld[:, None])
    curves = cohort_curves(model.bundle)
    for start in range(0, len(pairs), BATCH):
        people, which = pairs[start : start + BATCH].T
        copies = histories.up_to(histories.latest[people])
        copies = _made_typical(model, curves, copies, belongs[which[copies.person]])
        changes[people, which] = risk[people] - model.probabilities(copies, copies.latest)[:, -1]
    shift = typical_age(model) - histories.age[histories.latest]
    moved = replace(histories, age=histories.age + shift[histories.person])
    at_typical_age = model.probabilities(moved, moved.latest)[:, -1]
    changes[:, -1] = np.where(screening.withheld, 0, risk - at_typical_age)
    return changes


def _made_typical(
    model: RiskModel, curves: "CohortCurves", histories: Histories, chosen: Mask
) -> Histories:
    """With the `chosen` measures typical for the age, and the `chosen` covariates unknown.

    `chosen` is (visits, measures + covariates). Leaving a measure out would show little, since a
    model estimates it from the related ones.
    """
    values, covariates = histories.values.copy(), histories.covariates.copy()
    divisors = model.preparation.divisors(histories)
    for column, name in enumerate(model.measures):
        rows = chosen[:, column] & ~np.isnan(values[:, column])
        middle = curves.middle[curves.measures.index(name)]
        typical = np.interp(histories.age[rows], curves.ages, middle)
        values[rows, column] = typical * divisors[rows, column]
    covariates[chosen[:, len(model.measures) :]] = np.nan
    return replace(histories, values=values, covariates=covariates)


@dataclass(frozen=True)
class CohortCurves:
    """Each measure by age among the training people while at risk, in its recorded units.

    `middle` is a least-squares parabola, and the band from `low` to `high` holds 80% of the visits.
    """

    measures: tuple[str, ...]
    ages: Floats  # (ages,) from the 2nd to the 98th percentile
    low: Floats  # (measures, ages)
    middle: Floats
    high: Floats

    @classmethod
    def fit(cls, histories: Histories) -> Self:
        youngest, oldest = np.quantile(histories.age, [0.02, 0.98])
        ages = np.linspace(youngest, oldest, CURVE_AGES)
        bands = []
        for name, values in zip(histories.measures, histories.values.T, strict=True):
            rows = np.flatnonzero(~np.isnan(values))
            rows = rows[:: len(rows) // CURVE_VISITS + 1]
            band = _band(histories.age[rows], values[rows], ages)
            lowest = None if (values < 0).any() else 0
            bands.append(band.clip(*possible_range(name) or (lowest, None)))
        return cls(histories.measures, ages, *np.reshape(bands, (-1, 3, CURVE_AGES)).swapaxes(0, 1))

    def of(self, measure: str) -> dict[str, list[float]]:
        """`age`, `low`, `middle` and `high`, ready to draw or to send as JSON."""
        row = self.measures.index(measure)
        lines = {"low": self.low[row], "middle": self.middle[row], "high": self.high[row]}
        return {name: line.tolist() for name, line in ({"age": self.ages} | lines).items()}


def cohort_curves(bundle: Bundle) -> CohortCurves:
    return from_npz(CohortCurves, bundle.files[CURVES])


def _band(age: Floats, values: Floats, ages: Floats) -> Floats:
    """(3, ages), level beyond the ages at which the measure was taken."""
    centre = age.mean()
    design = np.vander(age - centre, 3)
    coefficients = np.linalg.lstsq(design, values)[0]
    below, above = np.quantile(values - design @ coefficients, [0.1, 0.9])
    middle = np.polyval(coefficients, ages.clip(age.min(), age.max()) - centre)
    return np.array([middle + below, middle, middle + above])
