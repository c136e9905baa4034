"""A risk bundle, loaded. Evaluation, the command line and the service all predict through it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from trajecta.arrays import Array, Floats, Ints
from trajecta.bundle.store import Bundle
from trajecta.cohort.histories import STAGES, Histories
from trajecta.errors import UserError
from trajecta.features.encoder import Encoder, encoder_class, from_npz
from trajecta.features.preparation import Preparation
from trajecta.features.ranges import InputRanges, numeric_inputs
from trajecta.inference.batches import batches
from trajecta.inference.screening import Screen
from trajecta.models.calibration import Calibration
from trajecta.models.risk_curves.curves import ONSET, at_horizon, curves
from trajecta.models.risk_curves.frailty import Frailties, FrailtyModel
from trajecta.models.risk_curves.hazard_model import HAZARDS, HazardModel, head_inputs
from trajecta.models.risk_curves.intervals import RateIntervals, rate_limits, rising_limits

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

PREPARATION = "preparation.npz"
RANGES = "ranges.npz"
# A member's name has no hyphen, so its files cannot clash with these.
HEAD, HEAD_GRAPH, INTERVALS = "curve-head.npz", "curve-head.onnx", "rate-intervals.npz"
ORIGINAL_HEAD = "original-head.npz"  # as it was before a recalibration
FRAILTY = "missing-inputs.npz"
MAX_YEARS = 100  # times asked for at once


def encoder_file(member: str) -> str:
    return f"{member}.encoder.npz"


def graph_file(member: str) -> str:
    return f"{member}.onnx"


@dataclass(frozen=True)
class Member:
    encoder: Encoder
    session: "InferenceSession"
    output: str  # probabilities, or HAZARDS
    weight: float

    def run(self, inputs: dict[str, Array]) -> Floats:
        result: Floats = self.session.run([self.output], inputs)[0]
        return result


@dataclass(frozen=True)
class Predictions:
    """Results by the name of their column, each (points,), and NaN where there is none to give."""

    columns: dict[str, Floats]
    flags: list[list[str]]


class RiskModel:
    """One trained model or a weighted mean of several, with the curve head that calibrates it."""

    def __init__(self, bundle: Bundle, threads: int = 1) -> None:
        manifest, contract = bundle.manifest, bundle.manifest.contract
        if manifest.kind != "risk":
            raise UserError(f"{manifest.name} is a memory simulator, not a risk model.")
        self.bundle = bundle
        self.stages: tuple[str, ...] = tuple(contract.get("stages", STAGES))
        self.event_stage: str = contract.get("event_stage", self.stages[-1])
        # The study's own, by name: "number" or "category".
        self.covariates: dict[str, str] = contract.get("study_covariates", {})
        self.classes: tuple[str, ...] = tuple(contract["classes"])
        self.horizon_years: float = contract["task"]["horizon_years"]
        # Balanced groups say nothing about how often people convert.
        self.result_name = "score" if contract["task"]["design"] == "retrospective" else "risk"
        is_conversion = contract["task"]["kind"] == "conversion"
        self.class_columns = [] if is_conversion else [f"p_{c.lower()}" for c in self.classes]
        self.members = {}
        for name, kind in contract["encoders"].items():
            encoder = from_npz(encoder_class(kind), bundle.files[encoder_file(name)])
            session = bundle.session(graph_file(name), threads)
            weight = contract.get("weights", {}).get(name, 1 / len(contract["encoders"]))
            self.members[name] = Member(encoder, session, session.get_outputs()[0].name, weight)
        wanted = {name for member in self.members.values() for name in member.encoder.measures}
        self.preparation = from_npz(Preparation, bundle.files[PREPARATION]).restricted_to(wanted)
        self.measures = self.preparation.inputs  # as recorded; any derived ones come from these
        self.derived = {n: text for n, text in self.preparation.derived.items() if n in wanted}
        numbers = tuple(name for name, kind in self.covariates.items() if kind == "number")
        ranges = from_npz(InputRanges, bundle.files[RANGES])
        self.ranges = ranges.restricted_to(self.measures + numbers)
        snps = max((getattr(own.encoder, "snps", ()) for own in self.members.values()), key=len)
        self.screen = Screen(manifest.name, contract, self.preparation, self.ranges, wanted, snps)
        self._calibration = contract["calibration"] and Calibration(**contract["calibration"])

        described = contract.get("curves", {"edges": [], "death": False})
        self.edges: Floats = np.array(described["edges"])  # the last is where follow-up ends
        self.learned_death: bool = described["death"]
        self.has_curves = INTERVALS in bundle.files
        self._head = bundle.session(HEAD_GRAPH) if HEAD_GRAPH in bundle.files else None
        self._intervals = self.has_curves and from_npz(RateIntervals, bundle.files[INTERVALS])
        frailty, original = bundle.files.get(FRAILTY), bundle.files.get(ORIGINAL_HEAD)
        self._frailty = from_npz(FrailtyModel, frailty) if frailty else None
        self._original_head = from_npz(HazardModel, original) if original else None
        self._question = lru_cache(maxsize=32)(self._parse_years)

    def predict(
        self, histories: Histories, years: Sequence[float] = (), points: Ints | None = None
    ) -> Predictions:
        """At `points`, by default each person's latest visit, from the visits up to there.

        `risk` is at the task's horizon, between `risk_low` and `risk_high`. Each of `years` adds
        `risk_3y`, `low_3y`, `high_3y` and, if deaths were learned, `death_3y`. Impossible input is
        refused, never scored.
        """
        names, compute = self._question(tuple(years))
        points = histories.latest if points is None else points
        screening = self.screen(histories, points)
        table = self._by_batch(histories, points, compute)
        if len(again := np.flatnonzero(screening.too_old.any(axis=1))):
            own = histories.with_measures(self.measures).up_to(points[again])
            values = np.where(screening.too_old[again][own.person], np.float32("nan"), own.values)
            table[again] = self._by_batch(replace(own, values=values), own.latest, compute)
        table[screening.withheld] = np.nan
        return Predictions(dict(zip(names, table.T, strict=True)), screening.flags)

    def probabilities(self, histories: Histories, points: Ints) -> Floats:
        """(points, classes) at the horizon, at any visits of unscreened histories."""
        return self._by_batch(histories, points, self._probabilities)

    def risks(self, histories: Histories, points: Ints, years: Floats) -> Floats:
        """(points, years), likewise, of a model that has curves."""
        return self._by_batch(
            histories, points, lambda *at: curves(self._hazards(*at), self.edges[:-1], years).risk
        )

    def hazards(self, histories: Histories, points: Ints) -> Floats:
        """(points, transitions, bins), likewise, in events a year."""
        return self._by_batch(histories, points, self._hazards)

    def scores(self, histories: Histories, points: Ints) -> Floats:
        """(points, classes) the members' mean, which is what the curve head reads."""
        return self._by_batch(histories, points, self._scores)

    def numeric_inputs(self, histories: Histories) -> Histories:
        """With the inputs that `ranges` describes as its measures."""
        return numeric_inputs(histories, self.measures, self.covariates)

    def _by_batch(
        self, histories: Histories, points: Ints, compute: Callable[[Histories, Ints], Floats]
    ) -> Floats:
        runs = batches(histories.with_measures(self.measures), points)
        parts = [compute(self.preparation.apply(batch), rows) for batch, rows in runs]
        return np.concatenate(parts, dtype=np.float64)

    def _scores(self, prepared: Histories, rows: Ints) -> Floats:
        total = np.zeros((len(rows), len(self.classes)))
        for member in self.members.values():
            output = member.run(member.encoder.encode(prepared, rows))
            if member.output == HAZARDS:
                output = at_horizon(output, self.edges[:-1], self.horizon_years)
            total += member.weight * output
        return total

    def _hazards(self, prepared: Histories, rows: Ints) -> Floats:
        return self._averaged(self._frailties(prepared, rows), prepared, rows)

    def _frailties(self, prepared: Histories, rows: Ints) -> Frailties | None:
        return self._frailty.frailties(prepared, rows) if self._frailty else None

    def _averaged(self, frailties: Frailties | None, prepared: Histories, rows: Ints) -> Floats:
        """The hazards, averaged over what the missing inputs could have been."""
        member, *others = self.members.values()
        personal = prepared.age[rows], prepared.covariates[rows, 0]
        if others or member.output != HAZARDS:
            inputs = head_inputs(self._scores(prepared, rows)[:, 1], *personal)
            hazards = original = self._from_head(inputs)
            if frailties and self._original_head:
                original = self._original_head.hazards(inputs)
        else:
            hazards = original = member.run(member.encoder.encode(prepared, rows))
            if self._head:  # such a family has one once recalibrated, which multiplies its hazards
                scores = at_horizon(original, self.edges[:-1], self.horizon_years)
                hazards = original[:, :2] * self._from_head(head_inputs(scores[:, 1], *personal))
        if frailties:
            # A recalibration was fitted as a factor on the original's averaged hazards.
            hazards[:, ONSET] *= frailties.factors(original[:, ONSET], self.edges)
        return hazards

    def _from_head(self, inputs: Floats) -> Floats:
        assert self._head
        hazards: Floats = self._head.run([HAZARDS], {"features": inputs})[0]
        return hazards

    def _probabilities(self, prepared: Histories, rows: Ints) -> Floats:
        if self.has_curves:
            return at_horizon(self._hazards(prepared, rows), self.edges[:-1], self.horizon_years)
        scores = self._scores(prepared, rows)
        return self._calibration.apply(scores) if self._calibration else scores

    def _parse_years(
        self, years: tuple[float, ...]
    ) -> tuple[list[str], Callable[[Histories, Ints], Floats]]:
        """The columns that answer for these times, and the function that fills them."""
        self._require_answerable(years)
        labels = {f"{year:g}y": year for year in sorted(years)}
        if not self._intervals:
            names = [self.result_name, *(f"{self.result_name}_{label}" for label in labels)]
            columns = [-1] * len(names) + list(range(len(self.class_columns)))
            return names + self.class_columns, lambda *at: self._probabilities(*at)[:, columns]

        asked, horizon = np.array([*labels.values()]), self.horizon_years
        fixed = np.union1d(self.edges if labels else [], horizon)
        times, margins = np.append(fixed, asked), self._intervals.at(fixed)
        at, after = int(fixed.searchsorted(horizon)), fixed.searchsorted(asked)
        figures = ("risk", "low", "high", "death")[: 3 + self.learned_death]
        names = ["risk", "risk_low", "risk_high"]
        names += [f"{figure}_{label}" for label in labels for figure in figures]

        def compute(prepared: Histories, rows: Ints) -> Floats:
            frailties = self._frailties(prepared, rows)
            hazards = self._averaged(frailties, prepared, rows)
            risk, death, _ = curves(hazards, self.edges[:-1], times)
            known, risk = risk[:, : len(fixed)], risk[:, len(fixed) :]
            # The allowance for missing inputs may be out by about as much as it adds.
            limits = rate_limits(known, margins, frailties.variance / 2 if frailties else None)
            columns = [known[:, at, None], limits[:, at]]
            if labels:
                limits = rising_limits((known, limits), at, risk, after)
                parts = risk[..., None], limits, death[:, len(fixed) :, None]
                table = np.concatenate(parts, axis=2)[..., : len(figures)]
                columns.append(table.reshape(len(rows), -1))
            return np.concatenate(columns, axis=1)

        return names, compute

    def _require_answerable(self, years: tuple[float, ...]) -> None:
        manifest = self.bundle.manifest
        if len(years) > MAX_YEARS:
            raise UserError(f"years: ask for at most {MAX_YEARS} times, not {len(years):,}.")
        for year in years:
            if not self.has_curves and year != self.horizon_years:
                is_risk = not self.class_columns and self.result_name == "risk"
                why = (
                    "It is a bundle of format 1. Train it again for a whole curve."
                    if is_risk
                    else "Only a prospective conversion task has a curve."
                )
                raise UserError(
                    f"years: {manifest.name} answers only for {self.horizon_years:g} years, not "
                    f"{year:g}. {why}"
                )
            if self.has_curves and not 0 < year <= self.edges[-1]:
                raise UserError(
                    f"years: {year:g} is outside the follow-up that {manifest.name} was trained "
                    f"on. Ask for more than 0 and at most {self.edges[-1]:g} years."
                )
