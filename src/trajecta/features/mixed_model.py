"""One mixed model a measure: a polynomial in age, fixed for the cohort and random by person."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike

from trajecta.arrays import Floats, Ints
from trajecta.errors import UserError, unknown_name
from trajecta.features.random_effects import random_effects

if TYPE_CHECKING:
    import pandas as pd

Engine = Literal["numba", "statsmodels"]
SINGULAR_BELOW = 1e-3  # the smallest random SD, in any direction, over the residual SD


@dataclass(frozen=True)
class TrajectoryFit:
    """Polynomials are in `(age - centre) / scale`, lowest power first."""

    centre: float
    scale: float
    coefficients: Floats  # (terms,)
    factor: Floats  # (terms, terms): covariance = factor @ factor.T * residual_sd**2
    residual_sd: float
    reml_criterion: float  # -2 x restricted log-likelihood with age in years, as lme4 reports it
    converged: bool

    @property
    def covariance(self) -> Floats:
        return self.factor @ self.factor.T * self.residual_sd**2

    @property
    def singular(self) -> bool:
        """Whether the optimum is on the boundary: a variance of zero or a correlation of one."""
        return bool(np.linalg.svd(self.factor, compute_uv=False).min() < SINGULAR_BELOW)

    def mean(self, ages: ArrayLike) -> Floats:
        """The cohort's curve."""
        return np.asarray(polyval(self._time(ages), self.coefficients))

    def random_effects(self, ages: ArrayLike, values: ArrayLike) -> Floats:
        """(terms,) how far a person's polynomial lies from the cohort's. They may be new."""
        residuals = np.asarray(values, dtype=np.float64) - self.mean(ages)
        offsets = np.array([0, len(residuals)])
        return random_effects(
            self._time(ages), residuals[:, None], self.factor[None], offsets, offsets[1:] - 1
        )[:, 0, 0]

    def _time(self, ages: ArrayLike) -> Floats:
        return (np.asarray(ages, dtype=np.float64) - self.centre) / self.scale


def fit_trajectories(
    visits: "pd.DataFrame", measures: Sequence[str], degree: int = 1, engine: Engine = "numba"
) -> dict[str, TrajectoryFit]:
    """Fit each measure by REML. `visits` has `subject`, `age` and the measures, in any row order.

    Missing values are skipped. A measure that is constant, or has too few values to fit, gets its
    mean as the curve and is flagged singular.
    """
    for column in ("subject", "age", *measures):
        if column not in visits:
            raise unknown_name("column", column, map(str, visits.columns))
    person, _ = visits["subject"].factorize()
    order = np.argsort(person, kind="stable")

    def numbers(column: str) -> Floats:
        try:
            values = visits[column].to_numpy(dtype=np.float64, na_value=np.nan)[order]
        except (TypeError, ValueError):
            raise UserError(f"Column {column!r} must hold numbers.") from None
        if np.isinf(values).any():
            raise UserError(f"Column {column!r} holds an infinite value.")
        return values

    age = numbers("age")
    if not len(age) or (person < 0).any() or np.isnan(age).any():
        raise UserError("There must be at least one visit, and each needs a subject and an age.")
    model = MixedModel(age, np.concatenate([[0], np.cumsum(np.bincount(person))]), engine)
    return {measure: model.fit(numbers(measure), degree) for measure in measures}


class MixedModel:
    """A cohort's visit ages, against which any number of measures are fitted."""

    def __init__(self, age: Floats, offsets: Ints, engine: Engine) -> None:
        if engine not in _ENGINES:
            raise unknown_name("engine", engine, _ENGINES)
        # Raw ages leave the optimiser in a valley too narrow to follow.
        self.centre, self.scale = float(age.mean()), float(age.std()) or 1.0
        self._time = (age - self.centre) / self.scale
        self._offsets = offsets.astype(np.int64)
        self._engine = _ENGINES[engine]

    def fit(self, values: Floats, degree: int) -> TrajectoryFit:
        if degree not in (1, 2):
            raise UserError(f"degree must be 1 or 2, not {degree!r}.")
        terms = degree + 1
        values = values.astype(np.float64)
        seen = values[~np.isnan(values)]
        level = float(seen.mean()) if len(seen) else 0.0
        flat = level * (np.arange(terms) == 0)
        if len(seen) <= terms or seen.min() == seen.max():
            no_effects = np.zeros((terms, terms))
            return TrajectoryFit(self.centre, self.scale, flat, no_effects, 0.0, np.nan, True)
        spread = float(seen.std())
        coefficients, factor, variance, criterion, converged = self._engine(
            self._time, (values - level) / spread, self._offsets, terms
        )
        in_own_units = 2 * (len(seen) - terms) * np.log(spread) + terms * degree * np.log(
            self.scale
        )
        return TrajectoryFit(
            self.centre,
            self.scale,
            flat + spread * coefficients,
            factor,
            residual_sd=spread * float(np.sqrt(variance)),
            reml_criterion=float(criterion + in_own_units),
            converged=converged,
        )


_Solution = tuple[Floats, Floats, float, float, bool]


def _fit_compiled(time: Floats, values: Floats, offsets: Ints, terms: int) -> _Solution:
    from trajecta.features import reml

    sums = reml.person_sums(time, values, offsets)
    # Start from the ratio of the spread between people to the spread within them.
    repeats = max(sums[:, 0].sum() - len(sums), 1)
    within = (sums[:, 8] - sums[:, 5] ** 2 / sums[:, 0]).sum() / repeats
    ratio = np.sqrt(np.clip(1 / max(within, 1e-4) - 1, 0.25, None))
    factor = np.diag(ratio * np.array([1, 0.5, 0.2]) * (np.arange(3) < terms))
    estimates = np.empty(4)
    criterion, converged = reml.minimise(sums, factor, terms, estimates)
    return estimates[:terms], factor[:terms, :terms], estimates[3], criterion, converged


def _fit_statsmodels(time: Floats, values: Floats, offsets: Ints, terms: int) -> _Solution:
    from statsmodels.regression.mixed_linear_model import MixedLM

    seen = ~np.isnan(values)
    design = np.vander(time[seen], terms, increasing=True)
    person = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))[seen]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # boundary fits are reported through the result's flags
        result = MixedLM(values[seen], design, person, exog_re=design).fit(reml=True)
    variances, directions = np.linalg.eigh(np.asarray(result.cov_re) / result.scale)
    factor = directions * np.sqrt(np.maximum(variances, 0))
    return result.fe_params, factor, result.scale, -2 * result.llf, bool(result.converged)


_ENGINES = {"numba": _fit_compiled, "statsmodels": _fit_statsmodels}
