"""A bundle's forecaster, loaded. The command, the service and the report all go through it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trajecta.arrays import Floats, Ints
from trajecta.bundle.store import Bundle
from trajecta.cohort.histories import Histories, carry_forward
from trajecta.cohort.measures import canonical_name
from trajecta.errors import UserError, unknown_name
from trajecta.features.encoder import State, from_npz
from trajecta.features.preparation import Preparation
from trajecta.features.ranges import InputRanges
from trajecta.inference.risk import RiskModel
from trajecta.inference.screening import Screen
from trajecta.models.forecast.forecaster import COURSES, HeldOutErrors, Standardiser
from trajecta.models.forecast.scales import Scales
from trajecta.models.forecast.summaries import Summariser

FORECAST = "forecast"  # its key in a contract
GRAPH = "forecast-model.onnx"  # a member's name has no hyphen, so its files cannot clash with these
LEVEL, MIN_LEVEL, MAX_LEVEL = 0.8, 0.1, 0.99
EXTRAPOLATED = "extrapolated"  # starts a flag
MAX_TIMES = 100
MAX_YEARS_AHEAD = 120
BATCH_VALUES = 100_000  # visits times measures


def part_file(kind: type) -> str:
    return f"forecast-{PARTS[kind]}.npz"


PARTS: dict[type, str] = {
    Preparation: "preparation",
    InputRanges: "ranges",
    Scales: "scales",
    Summariser: "summaries",
    Standardiser: "moments",
    HeldOutErrors: "errors",
}


def has_forecaster(bundle: Bundle) -> bool:
    return GRAPH in bundle.files


@dataclass(frozen=True)
class Forecasts:
    """Arrays are (points, times, measures), in the input's units, and NaN where there is none."""

    measures: tuple[str, ...]
    value: Floats  # the median
    low: Floats
    high: Floats
    flags: list[list[str]]  # for each point


class ForecastModel:
    """It reads `measures`, perhaps more than the risk model does, and gives `forecast_measures`."""

    def __init__(self, bundle: Bundle, threads: int = 1) -> None:
        manifest = bundle.manifest
        described = manifest.contract.get(FORECAST, {})
        if not has_forecaster(bundle):
            reason = described.get("reason", "Train it again with this release to get one.")
            raise UserError(f"This version of {manifest.name} has no forecaster. {reason}")

        def part(kind: type[State]) -> State:
            return from_npz(kind, bundle.files[part_file(kind)])

        self.bundle = bundle
        self.stages: tuple[str, ...] = tuple(described["stages"])
        self.event_stage: str = described["event_stage"]
        self.covariates: dict[str, str] = described["study_covariates"]
        self.preparation, self.ranges = part(Preparation), part(InputRanges)
        self.measures = self.preparation.measures
        self._scales, self._summariser = part(Scales), part(Summariser)
        self._standardiser, self._errors = part(Standardiser), part(HeldOutErrors)
        reach = zip(self.measures, self._errors.reach.tolist(), strict=True)
        self.reach = {name: years for name, years in reach if years}  # the follow-up in training
        self.forecast_measures = tuple(self.reach)
        self._session = bundle.session(GRAPH, threads)
        contract = described | {"task": {"kind": FORECAST}}
        self.screen = Screen(manifest.name, contract, self.preparation, self.ranges)

    def forecast(
        self,
        histories: Histories,
        years: Sequence[float] | Floats,
        measures: Sequence[str] = (),
        level: float = LEVEL,
        points: Ints | None = None,
    ) -> Forecasts:
        """The median of what a visit `years` after each of `points` would record, if the person is
        alive then, and an interval that holds that share, `level`, of such values.

        `points` default to each person's latest visit, and `measures` to all. `years` is (times,),
        or (points, times). Volumes are for the head size and scanner of the latest scan.
        """
        points = histories.latest if points is None else points
        names, asked = self._chosen(measures), np.asarray(years, dtype=np.float64)
        _require_answerable(asked, level)
        ahead = np.broadcast_to(asked, (len(points), asked.shape[-1]))
        screening = self.screen(histories, points)
        table = self.quantiles(histories, points, ahead, names, level)
        table[:, screening.withheld] = np.nan
        reach = min(self.reach[name] for name in names)
        for point in np.flatnonzero(ahead.max(axis=1) > reach):
            screening.flags[point].append(
                f"{EXTRAPOLATED}: the model was trained {reach:.1f} years ahead"
            )
        return Forecasts(names, table[0], table[1], table[2], screening.flags)

    def quantiles(
        self, histories: Histories, points: Ints, years: Floats, names: Sequence[str], level: float
    ) -> Floats:
        """(value, low and high; points; times; names) likewise, of unscreened histories."""
        columns = np.array([self.measures.index(name) for name in names])
        shares = np.array([0.5, (1 - level) / 2, (1 + level) / 2])
        histories = histories.with_measures(self.measures)
        table = np.empty((3, *years.shape, len(names)), dtype=np.float32)
        for run in _runs(histories, points):
            table[:, run] = self._quantiles(
                *histories.around(points[run]), years[run], shares, columns
            )
        return table

    def _chosen(self, measures: Sequence[str]) -> tuple[str, ...]:
        names = tuple(
            dict.fromkeys(n if n in self.measures else canonical_name(n) for n in measures)
        )
        for name in names:
            if name not in self.measures:
                raise unknown_name("measure", name, self.forecast_measures)
            if name not in self.reach:
                raise UserError(
                    f"{name} cannot be forecast: too few training people had it at a later visit."
                )
        return names or self.forecast_measures

    def _quantiles(
        self, batch: Histories, rows: Ints, years: Floats, shares: Floats, columns: Ints
    ) -> Floats:
        summaries = self._summariser(self._scales.scored(self.preparation.apply(batch)), rows)
        (courses,) = self._session.run(
            [COURSES], {"features": self._standardiser.features(summaries)}
        )
        scores = self._errors.scores(courses, years, summaries.since, shares, columns)
        scales = self._scales.take(columns)
        divisors = self.preparation.divisors(batch)
        measured = carry_forward(np.where(np.isnan(batch.values), np.nan, divisors), batch.offsets)
        divisors = np.where(np.isnan(measured), divisors, measured)[rows][:, None, columns]
        values: Floats = scales.values(scores, summaries.level[:, None, columns]) * divisors
        return values.clip(scales.floor, scales.ceiling)


def reading_for_both(model: RiskModel) -> RiskModel | ForecastModel:
    """The one to read visits for, so that they serve the risk and the forecasts alike."""
    if not has_forecaster(model.bundle):
        return model
    forecaster = ForecastModel(model.bundle)
    inputs = {*forecaster.measures, *forecaster.covariates}
    return forecaster if inputs >= {*model.measures, *model.covariates} else model


def _runs(histories: Histories, points: Ints) -> list[Ints]:
    """Indexes of `points` in runs of bounded memory. A person's points in a row share a pass."""
    person = histories.person[points]
    visits = np.diff(histories.offsets)[person] * (np.diff(person, prepend=-1) != 0)
    cells = np.cumsum(visits + 1) * len(histories.measures)
    return np.split(np.arange(len(points)), np.flatnonzero(np.diff(cells // BATCH_VALUES)) + 1)


def _require_answerable(years: Floats, level: float) -> None:
    if not years.ndim or not 1 <= years.shape[-1] <= MAX_TIMES:
        raise UserError(f"years: give 1 to {MAX_TIMES} times after the latest visit, such as 1, 2.")
    if len(wrong := years[~((years > 0) & (years <= MAX_YEARS_AHEAD))]):
        raise UserError(
            f"years: a time ahead is over 0 and at most {MAX_YEARS_AHEAD}, not {wrong[0]:g}."
        )
    if not MIN_LEVEL <= level <= MAX_LEVEL:
        raise UserError(f"level: give a share from {MIN_LEVEL} to {MAX_LEVEL}, not {level:g}.")
