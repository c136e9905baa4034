"""What is asked of a risk model, and what it answers."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, field_validator

from trajecta.inference.latent import MAX_AGES
from trajecta.inference.messages import Answer, Message, Question, Text, example
from trajecta.inference.risk import MAX_YEARS
from trajecta.serving.people import Number, Person
from trajecta.serving.uploads import Upload

MAX_PEOPLE = 1000
MAX_EXPLAINED = 10  # each takes one prediction a measure
MAX_EXPLAINED_VISITS = 300
MAX_RECONSTRUCTED = 20
QUICK_PEOPLE = 4
Years = Annotated[
    tuple[Number, ...],
    Field(max_length=MAX_YEARS, description="Further times after the latest visit."),
]
Details = Annotated[dict[str, Any], Field(description="Of the model that answered, as in /models.")]
PERSON = {
    "subject": "s1",
    "sex": "F",
    "visits": [{"age": 71.2, "mmse": 28}, {"age": 72.3, "mmse": 26}],
}


class People(Question):
    model_config = example({"subjects": [PERSON]})

    subjects: list[Person] = Field(min_length=1, max_length=MAX_PEOPLE, fail_fast=True)

    @property
    def is_quick(self) -> bool:
        return len(self.subjects) <= QUICK_PEOPLE


class PeopleToScore(People):
    model_config = example({"subjects": [PERSON], "years": [1, 3]})

    years: Years = ()


class FileToScore(Upload):
    years: Text = Field("", description="Further times after the latest visit, such as 1,3,5.")
    format: Text | None = Field(None, description="A built-in format. Default: by the header.")
    date_order: Literal["day_first", "month_first"] | None = Field(
        None, description="How to read 03/04/2015 where no other date settles it."
    )
    visits: bool = Field(False, description="Whether to add the visits as they were read.")


class PeopleToExplain(Question):
    model_config = example({"subjects": [PERSON], "count": 3})

    subjects: list[Person] = Field(min_length=1, max_length=MAX_EXPLAINED, fail_fast=True)
    years: Years = ()
    count: int = Field(5, ge=1, le=50, description="The most drivers to give for each person.")

    @field_validator("subjects")
    @classmethod
    def _fit_in_memory(cls, people: list[Person]) -> list[Person]:
        if len(people) * max(len(person.visits) for person in people) > MAX_EXPLAINED_VISITS:
            raise ValueError(
                f"People times their most visits may be at most {MAX_EXPLAINED_VISITS}. "
                "Send fewer people"
            )
        return people


class PeopleToReconstruct(Question):
    model_config = example({"subjects": [PERSON], "ages": [73, 75], "measures": ["mmse"]})

    subjects: list[Person] = Field(min_length=1, max_length=MAX_RECONSTRUCTED, fail_fast=True)
    ages: list[Number] = Field(min_length=1, max_length=MAX_AGES)
    measures: list[Text] | None = Field(None, min_length=1, max_length=500, description="Or all.")


class PersonAnswer(Message):
    subject: str
    age: float = Field(description="At the latest visit.")
    flags: list[str] = Field(description="What makes this answer less sure.")


class PeopleAnswer(Answer):
    unknown: list[str] = Field(description="Keys of the visits that the training data lacks.")


class Prediction(PersonAnswer):
    """Each of `years` adds `risk_3y`, its `low_3y` and `high_3y`, and `death_3y` for dying first.

    The figures are null where there is no risk to give, and the first flag then says why.
    """

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, float | None] = Field(init=False)

    id: str = Field(description="Names this prediction in the log, for `trajecta audit trace`.")
    risk: float | None = Field(None, description="At the horizon.")
    risk_low: float | None = Field(None, description="95%, for the true rate at this risk.")
    risk_high: float | None = None
    score: float | None = Field(None, description="In place of risk, for a retrospective design.")
    probabilities: dict[str, float] | None = Field(None, description="For the next diagnosis.")
    horizon_years: float


class Predictions(PeopleAnswer):
    predictions: list[Prediction]


class FilePredictions(Answer):
    ignored: list[str] = Field(description="The columns that played no part.")
    details: Details
    predictions: list[Prediction]
    visits: dict[str, list[Any]] | None = Field(
        None, description="By column, with one entry a visit, under the names of `subjects`."
    )


class Driver(Message):
    measure: str = Field(description="A measure, a covariate, or a field of a visit, such as age.")
    change: float = Field(
        description="The risk, less what it would be with this input typical, or at a typical age."
    )
    ages: list[float] = Field(description="When the person's values were taken.")
    values: list[float]


class Explanation(Prediction):
    drivers: list[Driver] = Field(description="The largest first. They do not add up to the risk.")
    by_visit: dict[str, list[float | None]] = Field(
        description="`age`, and the `risk`, `low` and `high` from the visits up to each."
    )
    risk_curve: dict[str, list[float]] | None = Field(
        description="`years` ahead, with `risk`, `low`, `high` and any `death`; or null."
    )


class Curve(Message):
    """A measure among the training people. The band from low to high holds 80% of their visits."""

    age: list[float]
    low: list[float]
    middle: list[float]
    high: list[float]


class Explanations(PeopleAnswer):
    details: Details
    predictions: list[Explanation]
    curves: dict[str, Curve] = Field(description="For each measure that is a driver.")


class Embedding(PersonAnswer):
    embedding: list[float]


class Embeddings(PeopleAnswer):
    embeddings: list[Embedding]


class Reconstruction(PersonAnswer):
    values: dict[str, list[float | None]] = Field(
        description="By measure, one for each age. After the latest visit, the forecast or null."
    )


class Reconstructions(PeopleAnswer):
    ages: list[float]
    reconstructions: list[Reconstruction]
