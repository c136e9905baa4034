"""POST /forecast: its messages, and a bundle's forecaster in service."""

from dataclasses import dataclass
from functools import cached_property
from itertools import starmap
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from trajecta.bundle.store import Bundle
from trajecta.errors import UserError
from trajecta.inference.forecast import (
    LEVEL,
    MAX_LEVEL,
    MAX_TIMES,
    MIN_LEVEL,
    ForecastModel,
    has_forecaster,
)
from trajecta.inference.messages import ModelIdentity, Question, Text, example
from trajecta.serving.answers import by_person, with_nulls
from trajecta.serving.histories import PeopleReader
from trajecta.serving.people import Number, Person
from trajecta.serving.risk_messages import PERSON, PeopleAnswer, PersonAnswer

MAX_PEOPLE = 100
MAX_FORECASTS = 100_000  # people times years times measures


class PeopleToForecast(Question):
    model_config = example({"subjects": [PERSON], "years": [1, 2], "measures": ["mmse"]})

    subjects: list[Person] = Field(min_length=1, max_length=MAX_PEOPLE, fail_fast=True)
    years: list[Number] = Field(
        min_length=1, max_length=MAX_TIMES, description="Times after the latest visit."
    )
    measures: list[Text] | None = Field(None, min_length=1, max_length=500, description="Or all.")
    level: float = Field(
        LEVEL, ge=MIN_LEVEL, le=MAX_LEVEL, description="The share that an interval holds."
    )


@dataclass(slots=True)  # an answer has thousands, and a Message would check every number again
class Fan:
    """One entry for each of `years`. They are null where there is no result, as a flag says."""

    value: Annotated[list[float | None], Field(description="The median, if the person is alive.")]
    low: list[float | None]
    high: list[float | None]


class Forecast(PersonAnswer):
    measures: dict[str, Fan]


class Forecasts(PeopleAnswer):
    years: list[float]
    level: float
    forecasts: list[Forecast]


class ServedForecasts:
    """A bundle without a forecaster is served too, and its forecasts are refused."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle, self._identity = bundle, ModelIdentity.of(bundle)

    def describe(self) -> dict[str, Any] | None:
        if not has_forecaster(self._bundle):
            return None
        reach = self._model.reach
        return {"measures": list(reach), "max_years": min(reach.values())}

    def answer(self, question: PeopleToForecast) -> Forecasts:
        model = self._model
        measures = question.measures or model.forecast_measures
        if len(question.subjects) * len(question.years) * len(measures) > MAX_FORECASTS:
            raise UserError(
                f"People times years times measures may be at most {MAX_FORECASTS:,}. Send fewer "
                "people, or name the measures."
            )
        histories, unknown = self._reader.read(question.subjects)
        found = model.forecast(histories, question.years, measures, question.level)
        table = np.stack([found.value, found.low, found.high]).transpose(1, 3, 0, 2)
        fans = [
            dict(zip(found.measures, starmap(Fan, own), strict=True)) for own in with_nulls(table)
        ]
        answer: dict[str, Any] = {"model": self._identity, "unknown": unknown}
        answer["forecasts"] = by_person(histories, flags=found.flags, measures=fans)
        return Forecasts.model_validate(answer | {"years": question.years, "level": question.level})

    @cached_property
    def _model(self) -> ForecastModel:
        return ForecastModel(self._bundle)  # or the error that says why there is none

    @cached_property
    def _reader(self) -> PeopleReader:
        return PeopleReader(self._model, self._model.ranges.names)
