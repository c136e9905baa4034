"""A risk model in service."""

from collections.abc import Sequence
from functools import cached_property
from math import isnan
from typing import Any

import numpy as np
from prometheus_client import Counter

from trajecta.bundle.store import Bundle
from trajecta.cohort.histories import Histories
from trajecta.cohort.measures import canonical_name
from trajecta.features.encoder import from_npz
from trajecta.features.ranges import InputRanges
from trajecta.inference.explanation import Effect, cohort_curves, strongest_effects
from trajecta.inference.latent import LatentModel, has_embedding
from trajecta.inference.messages import ModelIdentity
from trajecta.inference.prediction_log import PredictionLog
from trajecta.inference.risk import RANGES, RiskModel
from trajecta.serving import risk_messages as messages
from trajecta.serving.drift import Drift
from trajecta.serving.histories import PeopleReader
from trajecta.serving.people import Person

PREDICTIONS = Counter("trajecta_predictions", "People scored.", ["model", "version"])
EXAMPLE_YEARS = np.arange(-2, 2)
EXAMPLE_PACE = 4  # years along the cohort's curves for each year lived


class ServedRisk:
    kind = "risk"

    def __init__(self, bundle: Bundle) -> None:
        self.identity = ModelIdentity.of(bundle)
        self.model = RiskModel(bundle)
        self.drift = Drift(self.model.ranges)
        self._curves = cohort_curves(bundle)
        trained_on = from_npz(InputRanges, bundle.files[RANGES]).names
        self._reader = PeopleReader(self.model, trained_on)
        self._scored = PREDICTIONS.labels(self.identity.name, self.identity.version or "")
        # A bundle that loads but cannot score must not replace one that can.
        histories, _ = self._histories([Person.model_validate(self._example())])
        self.model.probabilities(histories, histories.latest)

    def describe(self) -> dict[str, Any]:
        manifest = self.model.bundle.manifest
        return {
            "family": manifest.contract["model"],
            "task": manifest.contract["task"],
            "measures": list(self.model.measures),
            "covariates": self.model.covariates,
            "stages": self.model.stages,
            "max_years": float(self.model.edges[-1]) if self.model.has_curves else None,
            "has_embedding": has_embedding(self.model),
            "example": self._example(),
        }

    def predict(self, question: messages.PeopleToScore, log: PredictionLog) -> messages.Predictions:
        histories, answer = self._histories(question.subjects)
        answer["predictions"] = self._predictions(histories, question.years, log)
        return messages.Predictions.model_validate(answer)

    def explain(
        self, question: messages.PeopleToExplain, log: PredictionLog
    ) -> messages.Explanations:
        histories, answer = self._histories(question.subjects)
        answer["predictions"] = self._predictions(histories, question.years, log)
        effects = strongest_effects(self.model, histories, question.count)
        for person, (prediction, own) in enumerate(
            zip(answer["predictions"], effects, strict=True)
        ):
            prediction["drivers"] = [_driver(histories, person, effect) for effect in own]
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
        answer["embeddings"] = _by_person(histories, flags=flags, embedding=codes.tolist())
        return messages.Embeddings.model_validate(answer)

    def reconstruct(self, question: messages.PeopleToReconstruct) -> messages.Reconstructions:
        latent = self._latent
        histories, answer = self._histories(question.subjects)
        measures = [*map(canonical_name, question.measures or ())] or latent.measures
        ages = np.tile(question.ages, (len(question.subjects), 1))
        table, flags = latent.reconstruct(histories, ages, measures)
        values = [dict(zip(measures, own.T.tolist(), strict=True)) for own in table]
        answer["reconstructions"] = _by_person(histories, flags=flags, values=values)
        return messages.Reconstructions.model_validate(answer | {"ages": question.ages})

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
        columns: dict[str, list[Any]] = {
            name: [None if isnan(value) else value for value in values.tolist()]
            for name, values in predicted.columns.items()
        }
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
        return _by_person(histories, flags=predicted.flags, id=ids, **columns)

    def _example(self) -> dict[str, Any]:
        """A made-up person who runs ahead along the cohort's curves, and so is nobody's data."""
        middle = round(float(self._curves.ages.mean()))
        visits: list[dict[str, float]] = [{"age": age} for age in (middle + EXAMPLE_YEARS).tolist()]
        for name in self.model.measures:
            curve = self._curves.of(name)
            values = np.interp(middle + EXAMPLE_PACE * EXAMPLE_YEARS, curve["age"], curve["middle"])
            for visit, value in zip(visits, values, strict=True):
                visit[name] = float(f"{value:.3g}")
        return {"subject": "example", "sex": "F", "visits": visits}


def _by_person(histories: Histories, **columns: list[Any]) -> list[dict[str, Any]]:
    columns.update(
        subject=histories.subjects.tolist(), age=histories.age[histories.latest].tolist()
    )
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _driver(histories: Histories, person: int, effect: Effect) -> dict[str, Any]:
    values = histories.with_measures((effect.measure,)).values[:, 0]  # none, for a covariate
    taken = (histories.person == person) & ~np.isnan(values)
    return vars(effect) | {"ages": histories.age[taken].tolist(), "values": values[taken].tolist()}
