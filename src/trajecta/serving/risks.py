"""A risk model in service."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from math import isnan
from typing import Any

import numpy as np
from prometheus_client import Counter

from trajecta.bundle.store import Bundle
from trajecta.cohort.histories import Histories
from trajecta.cohort.measures import canonical_name
from trajecta.errors import UserError
from trajecta.features.encoder import from_npz
from trajecta.features.ranges import InputRanges
from trajecta.inference.explanation import Effect, cohort_curves, strongest_effects
from trajecta.inference.forecast import ForecastModel, reading_for_both
from trajecta.inference.latent import LatentModel
from trajecta.inference.messages import ModelIdentity
from trajecta.inference.prediction_log import PredictionLog
from trajecta.inference.risk import RANGES, RiskModel
from trajecta.serving import risk_messages as messages
from trajecta.serving.answers import by_person, with_nulls
from trajecta.serving.descriptions import describe_model
from trajecta.serving.drift import Drift
from trajecta.serving.forecasts import ServedForecasts
from trajecta.serving.histories import PeopleReader
from trajecta.serving.people import Person

PREDICTIONS = Counter("trajecta_predictions", "People scored.", ["model", "version"])
CURVE_STEPS = 40
ROUND_YEARS = (1, 3, 5, 10, 15)


class ServedRisk:
    kind = "risk"

    def __init__(self, bundle: Bundle) -> None:
        self.identity = ModelIdentity.of(bundle)
        self.model = RiskModel(bundle)
        self.drift = Drift(self.model.ranges)
        self._curves = cohort_curves(bundle)
        trained_on = from_npz(InputRanges, bundle.files[RANGES]).names
        self._reader = PeopleReader(self.model, trained_on)
        self.forecasts = ServedForecasts(bundle)
        self._details = describe_model(self.model, self._curves)
        self._details["forecast"] = self.forecasts.describe()
        self._scored = PREDICTIONS.labels(self.identity.name, self.identity.version or "")
        # A bundle that loads but cannot score must not replace one that can.
        histories, _ = self._histories([Person.model_validate(self._details["example"])])
        self.model.probabilities(histories, histories.latest)

    def describe(self) -> dict[str, Any]:
        return self._details

    def predict(self, question: messages.PeopleToScore, log: PredictionLog) -> messages.Predictions:
        histories, answer = self._histories(question.subjects)
        answer["predictions"] = self._predictions(histories, question.years, log)
        return messages.Predictions.model_validate(answer)

    def predict_file(
        self, question: messages.FileToScore, log: PredictionLog
    ) -> messages.FilePredictions:
        # The reader brings pandas, which no other route needs.
        from trajecta.serving.files import read_upload, visits_as_read

        years, found = _listed_years(question.years), read_upload(question, self.model)
        answer = {"model": self.identity, "ignored": list(found.left), "details": self.describe()}
        answer["predictions"] = self._predictions(found.cohort.histories, years, log)
        if question.visits:
            # Forecasts read more columns. A fault in one of those must not cost anyone their risk.
            with suppress(UserError):
                found = read_upload(question, self._with_forecasts)
            answer["visits"] = visits_as_read(found.cohort)
        return messages.FilePredictions.model_validate(answer)

    def explain(
        self, question: messages.PeopleToExplain, log: PredictionLog
    ) -> messages.Explanations:
        histories, answer = self._histories(question.subjects)
        answer["predictions"] = self._predictions(histories, question.years, log)
        effects = strongest_effects(self.model, histories, question.count)
        by_visit, risk_curves = self._by_visit(histories), self._risk_curves(histories)
        for person, prediction in enumerate(answer["predictions"]):
            prediction["drivers"] = [_driver(histories, person, own) for own in effects[person]]
            prediction.update(by_visit=by_visit[person], risk_curve=risk_curves[person])
        answer["details"] = self.describe()
        answer["curves"] = {
            name: self._curves.of(name)
            for name in (effect.measure for own in effects for effect in own)
            if name in self.model.measures
        }
        return messages.Explanations.model_validate(answer)

    def embed(self, question: messages.People) -> messages.Embeddings:
        latent = self._latent
        histories, answer = self._histories(question.subjects)
        codes, flags = latent.embed(histories)
        answer["embeddings"] = by_person(histories, flags=flags, embedding=codes.tolist())
        return messages.Embeddings.model_validate(answer)

    def reconstruct(self, question: messages.PeopleToReconstruct) -> messages.Reconstructions:
        latent = self._latent
        histories, answer = self._histories(question.subjects)
        measures = [*map(canonical_name, question.measures or ())] or latent.measures
        ages = np.tile(question.ages, (len(question.subjects), 1))
        table, flags = latent.reconstruct(histories, ages, measures)
        values = [dict(zip(measures, with_nulls(own.T), strict=True)) for own in table]
        answer["reconstructions"] = by_person(histories, flags=flags, values=values)
        return messages.Reconstructions.model_validate(answer | {"ages": question.ages})

    @cached_property
    def _with_forecasts(self) -> RiskModel | ForecastModel:
        return reading_for_both(self.model)

    @cached_property
    def _latent(self) -> LatentModel:
        return LatentModel(self.model)

    def _histories(self, people: list[Person]) -> tuple[Histories, dict[str, Any]]:
        """With the part of the answer that is alike for every question."""
        histories, unknown = self._reader.read(people)
        return histories, {"model": self.identity, "unknown": unknown}

    def _predictions(
        self, histories: Histories, years: Sequence[float], log: PredictionLog
    ) -> list[dict[str, Any]]:
        model = self.model
        predicted = model.predict(histories, years)
        table = np.array([*predicted.columns.values()])
        columns = dict(zip(predicted.columns, with_nulls(table), strict=True))
        if model.class_columns:
            rows = zip(*map(columns.pop, model.class_columns), strict=True)
            columns["probabilities"] = [
                None if None in row else dict(zip(model.classes, row, strict=True)) for row in rows
            ]
        risks = predicted.columns[model.result_name]
        if not (withheld := np.isnan(risks)).any():
            self.drift.add(model.numeric_inputs(histories), risks.tolist())
        elif not withheld.all():
            scored = histories.up_to(histories.latest[~withheld])
            self.drift.add(model.numeric_inputs(scored), risks[~withheld].tolist())
        self._scored.inc(len(risks))
        columns["horizon_years"] = [model.horizon_years] * len(risks)
        ids = log.record(model.bundle, histories)
        return by_person(histories, flags=predicted.flags, id=ids, **columns)

    def _risk_curves(self, histories: Histories) -> list[dict[str, list[float]] | None]:
        model = self.model
        if not model.has_curves:
            return [None] * len(histories.subjects)
        steps = np.floor(np.linspace(0, 100 * model.edges[-1], CURVE_STEPS + 1)) / 100
        wanted = {*steps.tolist(), *ROUND_YEARS, model.horizon_years}
        years = sorted(year for year in wanted if 0 < year <= model.edges[-1])
        columns = model.predict(histories, years).columns
        lines = {
            name: np.column_stack([columns[f"{name}_{year:g}y"] for year in years]).tolist()
            for name in ("risk", "low", "high", "death")[: 3 + model.learned_death]
        }
        return [
            None if isnan(risk) else {"years": years} | {n: own[at] for n, own in lines.items()}
            for at, risk in enumerate(columns["risk"])
        ]

    def _by_visit(self, histories: Histories) -> list[dict[str, list[float | None]]]:
        columns = self.model.predict(histories, (), np.arange(len(histories.age))).columns
        names = {self.model.result_name: "risk", "risk_low": "low", "risk_high": "high"}
        lines = {"age": histories.age} | {names[n]: columns[n] for n in names if n in columns}
        return [
            {name: with_nulls(line[start:end]) for name, line in lines.items()}
            for start, end in pairwise(histories.offsets)
        ]


def _listed_years(text: str) -> list[float]:
    try:
        return [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise UserError("years: give numbers of years, as in 1,2.5,5.") from None


def _driver(histories: Histories, person: int, effect: Effect) -> dict[str, Any]:
    values = histories.with_measures((effect.measure,)).values[:, 0]  # none, unless it is a measure
    taken = (histories.person == person) & ~np.isnan(values)
    return vars(effect) | {"ages": histories.age[taken].tolist(), "values": values[taken].tolist()}
