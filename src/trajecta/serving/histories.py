"""A request's people as `Histories`: the same arrays as a file of their visits would give."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trajecta.arrays import Array, Mask
from trajecta.cohort.genotypes import MISSING, Genotypes
from trajecta.cohort.histories import Histories, covariate_table, stage_given_onset
from trajecta.cohort.measures import canonical_name, header_key, is_never_zero
from trajecta.cohort.sides import side_names, whole_measure
from trajecta.errors import UserError
from trajecta.inference.forecast import ForecastModel
from trajecta.inference.risk import RiskModel
from trajecta.serving.people import Person, Visit, level_of

MAX_VISITS_IN_ALL = 20_000
MAX_GENOTYPES = 20_000_000  # people times SNPs
MAX_UNKNOWN = 5000

Values = dict[str, Any]

_SEXES = {None: None, "F": 0, "M": 1}


class PeopleReader:
    """For one model, whose training data had the `known` measures."""

    def __init__(self, model: RiskModel | ForecastModel, known: Iterable[str]) -> None:
        self._model, self._measures = model, (measures := model.measures)
        self._sides = {side: name for name in measures for side in side_names(name)}
        self._known = frozenset((*known, *self._sides, *model.covariates)).difference(
            Visit.model_fields
        )
        self._by_key = {header_key(name): name for name in (*self._known, *Visit.model_fields)}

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
        named = set[str]().union(*recorded)
        if any(self._name(key) != key for key in self._unknown(named)):
            recorded = [self._respelled(values) for values in recorded]
            named = set[str]().union(*recorded)
        self._require_numbers(people)
        values = self._values(recorded, named)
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
            measures=self._measures[: values.shape[1]],
            values=values,
            covariate_names=names,
            covariates=covariates,
            scanner=np.array([visit.scanner or "" for visit in visits], dtype=object),
            genotypes=_genotypes(people),
        )
        return histories, sorted(self._unknown(named))

    def _values(self, recorded: list[Values], named: set[str]) -> NDArray[np.float32]:
        """(visits, measures). With none given, no columns, and the model lists what it reads."""
        measures = self._measures
        table = _table(recorded, measures)
        is_given = not named.isdisjoint(measures)
        if np.isnan(table).any() and (sides := tuple(named.intersection(self._sides))):
            columns = dict(zip(sides, _table(recorded, sides).T, strict=True))
            columns |= dict(zip(measures, table.T, strict=True))
            for name in {self._sides[side] for side in sides}:
                if found := whole_measure(name, columns):
                    table[:, measures.index(name)], is_given = found[0], True
        return table if is_given else table[:, :0]

    def _stage(self, visit: Visit) -> float:
        try:
            return level_of(visit.diagnosis, "diagnosis", self._model.stages)
        except ValueError as error:
            raise UserError(f"visits.diagnosis: {error}") from None

    def _name(self, key: str) -> str:
        """What a file's header of this spelling would be read as: `MMSE` is `mmse`."""
        return self._by_key.get(header_key(key)) or canonical_name(key)

    def _respelled(self, values: Values) -> Values:
        respelled = {}
        for key, value in values.items():
            name = self._name(key)
            if name in respelled or name in Visit.model_fields:
                raise UserError(f"visits.{key}: write it as {name}, once in each visit.")
            respelled[name] = value
        return respelled

    def _require_numbers(self, people: list[Person]) -> None:
        """Only a covariate that is a category may be text."""
        for index, person in enumerate(people):
            parts = [person.covariates, *(visit.__pydantic_extra__ for visit in person.visits)]
            for number, values in enumerate(parts, -1):
                for key, value in values.items() if str in map(type, values.values()) else ():
                    if (
                        type(value) is str
                        and self._model.covariates.get(self._name(key)) != "category"
                    ):
                        place = "covariates" if number < 0 else f"visits.{number}"
                        raise UserError(
                            f"subjects.{index}.{place}.{key}: Input should be a valid number"
                        )

    def _unknown(self, named: set[str]) -> set[str]:
        unknown = named - self._known
        if len(unknown) > MAX_UNKNOWN:
            raise UserError(f"visits: over {MAX_UNKNOWN:,} keys are unknown. Leave them out.")
        return unknown


def _table(recorded: list[Values], names: tuple[str, ...]) -> NDArray[np.float32]:
    """(visits, names). As in a file, a brain structure of size 0 is a failed scan, and missing."""
    table = np.array([[*map(own.get, names)] for own in recorded], dtype=np.float32)
    table[(table == 0) & _never_zero(names)] = np.nan
    return table


@lru_cache(maxsize=64)
def _never_zero(names: tuple[str, ...]) -> Mask:
    return np.array([*map(is_never_zero, names)], dtype=bool)


def _covariate(recorded: list[Values], name: str, kind: str) -> Array:
    given = [values.get(name) for values in recorded]
    if kind == "number":
        return np.array(given, dtype=np.float64)
    labels = (f"{own:g}" if isinstance(own, float) else own or "" for own in given)
    return np.array([" ".join(label.split()) for label in labels], dtype=object)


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
