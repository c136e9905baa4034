"""Answering `/predict`."""

from pydantic import ConfigDict, Field

from trajecta.bundle.risk import RiskModel
from trajecta.serving.messages import Answer, Message, ModelIdentity, Question
from trajecta.serving.people import Person, to_histories

MOST_PEOPLE = 1000
EXAMPLE = {
    "subject": "s1",
    "sex": "F",
    "visits": [{"age": 71.2, "mmse": 28}, {"age": 72.3, "mmse": 26}],
}


class People(Question):
    model_config = ConfigDict(json_schema_extra={"examples": [{"subjects": [EXAMPLE]}]})

    subjects: list[Person] = Field(min_length=1, max_length=MOST_PEOPLE, fail_fast=True)


class Prediction(Message):
    subject: str
    age: float = Field(description="At the latest visit, from which the horizon runs.")
    risk: float | None = Field(None, description="The probability of the last class.")
    horizon_years: float
    flags: list[str] = Field(description="What makes this risk less sure.")


class Predictions(Answer):
    predictions: list[Prediction]
    ignored: list[str] = Field(description="Keys of the visits that this model does not read.")


def predictions(model: RiskModel, question: People) -> Predictions:
    histories, ignored = to_histories(question.subjects, model.measures)
    probabilities, flags = model.predict(histories)
    ages = histories.age[histories.latest].tolist()
    return Predictions(
        model=ModelIdentity.of(model.bundle),
        predictions=[
            Prediction(
                subject=subject, age=age, risk=row[-1], horizon_years=model.horizon_years, flags=own
            )
            for subject, age, row, own in zip(
                histories.subjects, ages, probabilities.tolist(), flags, strict=True
            )
        ],
        ignored=ignored,
    )
