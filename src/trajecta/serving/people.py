"""People and their visits, as a request gives them."""

from functools import lru_cache
from math import isnan, nan
from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field

from trajecta.cohort.histories import STAGES
from trajecta.cohort.labels import SEXES, label_key, level_numbers
from trajecta.inference.messages import Message, Text

MAX_VISITS = 200
UNREAD = "Accepted so that a table's rows can be sent whole. No model reads it."

# Bounded so that it fits the float32 that models read.
Number = Annotated[float, Field(strict=True, ge=-1e30, le=1e30)]
Label = Annotated[str, Field(max_length=200)]
Count = Annotated[int, Field(ge=0, le=2)]


@lru_cache(maxsize=256)
def level_of(label: str | None, column: str, levels: tuple[str, ...]) -> float:
    """The label's position in `levels`, as a file's would be read. NaN if it gives none."""
    numbers = {"": nan} | level_numbers(column, levels)
    if (key := label_key(label or "")) not in numbers:
        raise ValueError(f"Input should be one of {', '.join(levels)}")
    return numbers[key]


def _sex(label: str) -> str | None:
    number = level_of(label, "sex", SEXES)
    return None if isnan(number) else SEXES[int(number)]


class Personal(Message):
    """What may be given once for a person, or at their visits."""

    sex: Annotated[Text, AfterValidator(_sex)] | None = Field(None, examples=["F", "M"])
    education: Number | None = Field(None, description="As in the training data, usually years.")
    apoe4: Count | None = Field(None, description="The number of APOE4 alleles.")
    site: Text | None = Field(None, description=UNREAD)


class Visit(Personal):
    """Every other key is a covariate, or a measure in the training units. Null is missing."""

    # BentoML's client drops the unlisted keys of whatever has the plain type "object".
    model_config = ConfigDict(extra="allow", json_schema_extra={"type": ["object"]})
    __pydantic_extra__: dict[Text, Number | Label | None] = Field(init=False)

    age: Number = Field(description="In years.")
    diagnosis: Text | None = Field(None, examples=[*STAGES])
    scanner: Annotated[Text, AfterValidator(lambda text: " ".join(text.split()))] | None = None
    event_age: Number | None = Field(None, description="From then on, there is no risk to give.")
    death_age: Number | None = Field(None, description=UNREAD)
    followup_age: Number | None = Field(None, description=UNREAD)
    alive_age: Number | None = Field(None, description=UNREAD)


class Person(Personal):
    subject: Text = Field(min_length=1)
    visits: list[Visit] = Field(min_length=1, max_length=MAX_VISITS, fail_fast=True)
    covariates: dict[Text, Number | Label | None] = Field(
        {}, max_length=500, description="The study's own, where they hold for every visit."
    )
    genotypes: dict[Text, Count | None] | None = Field(
        None, description="Allele counts by `<id>_<counted allele>`, as in PLINK's .raw files."
    )
