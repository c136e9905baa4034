"""A request's people as `Histories`: the same arrays as a file of their visits would give."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate
from operator import attrgetter
from typing import Any

import numpy as np

from trajecta.arrays import Array
from trajecta.cohort.genotypes import MISSING, Genotypes
from trajecta.cohort.histories import STAGES, Histories, covariate_table, stage_given_onset
from trajecta.cohort.measures import DIAGNOSIS_LABELS, SIDES, canonical_name, name_key
from trajecta.errors import UserError
from trajecta.inference.risk import RiskModel
from trajecta.serving.people import Person, Visit

MAX_VISITS_IN_ALL = 20_000
MAX_GENOTYPES = 20_000_000  # people times SNPs
MAX_UNKNOWN = 5000

Values = dict[str, Any]

_canonical_name = lru_cache(maxsize=4096)(canonical_name)
_SEXES = {None: None, "F": 0, "M": 1}


class PeopleReader:
    """For one model, whose training data had the `known` measures."""

    def __init__(self, model: RiskModel, known: Iterable[str]) -> None:
        self._model, self._measures = model, (measures := model.measures)
        labels = (
            DIAGNOSIS_LABELS if model.stages == STAGES else {name_key(s): s for s in model.stages}
        )
        self._stages = {label: model.stages.index(stage) for label, stage in labels.items()}
        sides = (side + name for pair in SIDES for side in pair for name in measures)
        self._known = frozenset((*known, *sides, *model.covariates)).difference(Visit.model_fields)

    def read(self, people: list[Person]) -> tuple[Histories, list[str]]:
        """The histories, and the keys of the visits that are not known."""
        offsets = np.array([0, *accumulate(len(person.visits) for person in people)])
        if offsets[-1] > MAX_VISITS_IN_ALL:
            raise UserError(f"subjects: send at most {MAX_VISITS_IN_ALL:,} visits at once.")
        _require_distinct(people)
        visits, personal, recorded = [], [], []
        for person in people:
            for visit in sorted(person.visits, key=attrgetter("age")):
                visits.append(visit)
                personal.append((*_personal(person, visit), self._stage(visit), visit.event_age))
                own = visit.__pydantic_extra__
                recorded.append(person.covariates | own if person.covariates else own)
        unknown = self._unknown(recorded)
        if any(_canonical_name(key) != key for key in unknown):
            recorded = [_respelled(values) for values in recorded]
            unknown = self._unknown(recorded)
        self._require_numbers(people)
        rows = [
            [values[name] if name in values else _whole(values, name) for name in self._measures]
            for values in recorded
        ]
        # Given no columns, the model refuses the input and lists what it reads.
        is_named = any(name in values for values in recorded for name in self._measures)
        is_given = is_named or any(value is not None for row in rows for value in row)
        width = len(self._measures) * is_given
        table, age = np.array(personal, dtype=np.float64), np.array([visit.age for visit in visits])
        stage: Array
        model, stage, onset = self._model, table[:, -2], table[:, -1]
        if any(visit.event_age for visit in visits):
            onset = np.repeat(np.fmin.reduceat(onset, offsets[:-1]), np.diff(offsets))
            stage = stage_given_onset(stage, age, onset, model.stages.index(model.event_stage))
        others = {name: _covariate(recorded, name, kind) for name, kind in model.covariates.items()}
        names, covariates = covariate_table(table[:, :-2], stage, model.stages, others, offsets)
        histories = Histories(
            subjects=np.array([person.subject for person in people], dtype=object),
            offsets=offsets,
            age=age,
            measures=self._measures[:width],
            values=np.array(rows, dtype=np.float32).reshape(len(rows), len(self._measures))[
                :, :width
            ],
            covariate_names=names,
            covariates=covariates,
            scanner=np.array([visit.scanner or "" for visit in visits], dtype=object),
            genotypes=_genotypes(people),
        )
        return histories, sorted(unknown)

    def _stage(self, visit: Visit) -> int | None:
        if not (visit.diagnosis and (label := name_key(visit.diagnosis))):
            return None
        if label not in self._stages:
            choices = ", ".join(self._model.stages)
            raise UserError(f"visits.diagnosis: Input should be one of {choices}")
        return self._stages[label]

    def _require_numbers(self, people: list[Person]) -> None:
        """Only a covariate that is a category may be text."""
        for index, person in enumerate(people):
            parts = [person.covariates, *(visit.__pydantic_extra__ for visit in person.visits)]
            for number, values in enumerate(parts, -1):
                for key, value in values.items() if str in map(type, values.values()) else ():
                    if (
                        type(value) is str
                        and self._model.covariates.get(canonical_name(key)) != "category"
                    ):
                        place = "covariates" if number < 0 else f"visits.{number}"
                        raise UserError(
                            f"subjects.{index}.{place}.{key}: Input should be a valid number"
                        )

    def _unknown(self, recorded: list[Values]) -> set[str]:
        strange = (values for values in recorded if not self._known.issuperset(values))
        unknown = {key for values in strange for key in values} - self._known
        if len(unknown) > MAX_UNKNOWN:
            raise UserError(f"visits: over {MAX_UNKNOWN:,} keys are unknown. Leave them out.")
        return unknown


def _covariate(recorded: list[Values], name: str, kind: str) -> Array:
    given = [values.get(name) for values in recorded]
    if kind == "number":
        return np.array(given, dtype=np.float64)
    labels = (f"{own:g}" if isinstance(own, float) else own or "" for own in given)
    return np.array([" ".join(label.split()) for label in labels], dtype=object)


def _whole(values: Values, name: str) -> float | None:
    """The sum of a measure's left and right, or their mean for a thickness."""
    for left_side, right_side in SIDES:
        left, right = values.get(left_side + name), values.get(right_side + name)
        if left is not None and right is not None:
            return float(left + right) / (1 + name.endswith("_thickness"))
    return None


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
    """The DEMOGRAPHICS. What a visit says overrides what its person says."""
    return (
        _SEXES[visit.sex or person.sex],
        person.education if visit.education is None else visit.education,
        person.apoe4 if visit.apoe4 is None else visit.apoe4,
    )


def _respelled(values: Values) -> Values:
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
    if len(people) * len(snps) > MAX_GENOTYPES:
        raise UserError(f"genotypes: people times SNPs may be at most {MAX_GENOTYPES:,}.")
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
