"""People and their visits as a request gives them, and as a model reads them."""

from functools import lru_cache
from itertools import accumulate
from operator import attrgetter
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, ConfigDict, Field

from trajecta.cohort.genotypes import MISSING, Genotypes
from trajecta.cohort.histories import (
    DEMOGRAPHICS,
    STAGE_INDICATORS,
    STAGES,
    Histories,
    covariate_table,
)
from trajecta.cohort.measures import DIAGNOSIS_LABELS, SEX_LABELS, canonical_name, name_key
from trajecta.errors import UserError
from trajecta.serving.messages import Message, Text

MOST_VISITS = 200
MOST_GENOTYPES = 20_000_000  # people times SNPs

# Bounded so that it fits the float32 that models read.
Number = Annotated[float, Field(strict=True, ge=-1e30, le=1e30)]
Count = Annotated[int, Field(ge=0, le=2)]

_canonical_name = lru_cache(maxsize=4096)(canonical_name)
_CODES = {None: None, "F": 0, "M": 1} | {stage: code for code, stage in enumerate(STAGES)}


def _labelled(labels: dict[str, str]) -> Any:
    choices = list(dict.fromkeys(labels.values()))

    def canonical(text: str) -> str | None:
        if text.strip() and name_key(text) not in labels:
            raise ValueError(f"Input should be one of {', '.join(choices)}")
        return labels.get(name_key(text))

    return AfterValidator(canonical)


class Personal(Message):
    """What may be given once for a person, or at their visits."""

    sex: Annotated[Text, _labelled(SEX_LABELS)] | None = Field(None, examples=["F", "M"])
    education: Number | None = Field(None, description="As in the training data, usually years.")
    apoe4: Count | None = Field(None, description="The number of APOE4 alleles.")
    site: Text | None = Field(None, description="Accepted, and read by no model.")


class Visit(Personal):
    """Every other key is a measure, in the training data's units. Null means missing."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[Text, Number | None] = Field(init=False)

    age: Number = Field(description="In years.")
    diagnosis: Annotated[Text, _labelled(DIAGNOSIS_LABELS)] | None = Field(None, examples=[*STAGES])
    scanner: Text | None = None


class Person(Personal):
    subject: Text = Field(min_length=1)
    visits: list[Visit] = Field(min_length=1, max_length=MOST_VISITS, fail_fast=True)
    genotypes: dict[Text, Count | None] | None = Field(
        None, description="Allele counts by `<id>_<counted allele>`, as in PLINK's .raw files."
    )


def to_histories(people: list[Person], measures: tuple[str, ...]) -> tuple[Histories, list[str]]:
    """The people's histories in `measures`, and the keys left unread."""
    _require_distinct(people)
    visits, personal = [], []
    for person in people:
        for visit in sorted(person.visits, key=attrgetter("age")):
            visits.append(visit)
            personal.append(_personal(person, visit))
    recorded = [visit.__pydantic_extra__ for visit in visits]
    given: set[str] = set().union(*recorded)
    unread = given.difference(measures)
    if any(_canonical_name(key) != key for key in unread):
        recorded = [_respelled(values) for values in recorded]
        given = set().union(*recorded)
        unread = given.difference(measures)
    # With no columns at all, the model refuses the input and lists what it reads.
    names = measures if len(given) > len(unread) else ()
    offsets = np.array([0, *accumulate(len(person.visits) for person in people)])
    table = np.array(personal, dtype=np.float64)
    histories = Histories(
        subjects=np.array([person.subject for person in people], dtype=object),
        offsets=offsets,
        age=np.array([visit.age for visit in visits]),
        measures=names,
        values=np.array([[*map(values.get, names)] for values in recorded], dtype=np.float32),
        covariate_names=DEMOGRAPHICS + STAGE_INDICATORS,
        covariates=covariate_table(table[:, :-1], table[:, -1], offsets),
        scanner=np.array([(visit.scanner or "").strip() for visit in visits], dtype=object),
        genotypes=_genotypes(people),
    )
    return histories, sorted(unread)


def _require_distinct(people: list[Person]) -> None:
    seen = set()
    for index, person in enumerate(people):
        if person.subject in seen:
            raise UserError(
                f"subjects.{index}.subject: {person.subject} is given twice. Put all of a "
                "person's visits in one list."
            )
        seen.add(person.subject)
        if len({visit.age for visit in person.visits}) < len(person.visits):
            raise UserError(
                f"subjects.{index}.visits: two visits have the same age. Merge them, or give "
                "ages more exactly."
            )


def _personal(person: Person, visit: Visit) -> tuple[float | None, ...]:
    """DEMOGRAPHICS, then the stage. What a visit says overrides what its person says."""
    return (
        _CODES[visit.sex or person.sex],
        person.education if visit.education is None else visit.education,
        person.apoe4 if visit.apoe4 is None else visit.apoe4,
        _CODES[visit.diagnosis],
    )


def _respelled(values: dict[str, float | None]) -> dict[str, float | None]:
    """Keys spelled as a file's headers would be, so that `MMSE` is `mmse`."""
    respelled = {}
    for key, value in values.items():
        name = _canonical_name(key)
        if name in respelled or name in Visit.model_fields:
            raise UserError(f"visits.{key}: write it as {name}, once in each visit.")
        respelled[name] = value
    return respelled


def _genotypes(people: list[Person]) -> Genotypes | None:
    snps = tuple(dict.fromkeys(name for person in people for name in person.genotypes or ()))
    if not snps:
        return None
    if len(people) * len(snps) > MOST_GENOTYPES:
        raise UserError(f"genotypes: people times SNPs may be at most {MOST_GENOTYPES:,}.")
    if len({name.rpartition("_")[0] for name in snps} - {""}) < len(snps):
        raise UserError(
            "genotypes: name each SNP as `<id>_<counted allele>`, such as rs429358_C, and count "
            "the same allele for everyone."
        )
    column = {name: position for position, name in enumerate(snps)}
    counts = np.full((len(people), len(snps)), MISSING, dtype=np.int8)
    for row, person in enumerate(people):
        known = {column[snp]: n for snp, n in (person.genotypes or {}).items() if n is not None}
        counts[row, list(known)] = list(known.values())
    return Genotypes(snps, counts)
