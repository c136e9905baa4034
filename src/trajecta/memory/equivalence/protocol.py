"""A matching-to-sample protocol: the stimuli, and the stages that train pairs of them."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import permutations
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from trajecta.errors import UserError, unknown_name
from trajecta.options import Options

MAX_STIMULI = 500
MAX_PROTOCOL_TRIALS = 1_000_000  # in one block of every stage, taken together
MAX_DELAY = 10**9

Label = Annotated[str, Field(min_length=1, max_length=100)]
Members = Annotated[int, Field(ge=2, le=50)]
Mastery = Annotated[float, Field(gt=0, le=1)]
Link = tuple[int, int]  # a sample category and a comparison category

_JOINED = re.compile(r"([^\W\d]\d*)([^\W\d]\d*)")
_SEPARATED = re.compile(r"(\w+)[-> ]+(\w+)")


class Pair(NamedTuple):
    """A sample and its correct comparison, as two categories and the class that they share."""

    sample: int
    comparison: int
    member: int
    trials: int


class Stage(Options):
    """A block of trials, repeated until the agent masters it or, if it is a test, given once."""

    name: Label | None = None
    trials_per_pair: dict[Label, Annotated[int, Field(ge=1)]] = Field(min_length=1, max_length=500)
    comparisons: Members | None = None
    mastery: Mastery | None = None
    feedback: float | None = Field(None, ge=0, le=1, description="A trial's chance of feedback")
    test: bool | None = Field(None, description="No feedback, and choices by derived relations")
    delay: int | None = Field(None, ge=0, le=MAX_DELAY, description="Trials' worth of forgetting")

    @model_validator(mode="after")
    def _check_test(self) -> Self:
        if self.test and (self.mastery or self.feedback):
            raise UserError(
                "A test is given once without feedback, so leave out mastery and feedback."
            )
        return self

    @property
    def feedback_chance(self) -> float:
        return 0.0 if self.test else 1.0 if self.feedback is None else self.feedback


class Protocol(Options):
    """Each class has one stimulus in each category: B2 is category B's member of class 2."""

    format_version: Annotated[int, Field(ge=1, le=1)] = 1
    name: Label = "custom"
    description: str = Field("", max_length=1000)
    classes: Members
    categories: list[Label] = Field(min_length=2, max_length=50)
    comparisons: Members | None = None
    mastery: Mastery = 0.9
    stages: list[Stage] = Field(min_length=1, max_length=200)

    @field_validator("categories")
    @classmethod
    def _check_categories(cls, categories: list[str]) -> list[str]:
        for name in categories:
            if not name.replace("_", "").isalpha():
                raise UserError(f"Name the category {name!r} in letters: digits give the class.")
            if categories.count(name) > 1:
                raise UserError(f"The category {name!r} is listed twice.")
        return categories

    @model_validator(mode="after")
    def _check_stages(self) -> Self:
        if len(self.stimuli) > MAX_STIMULI:
            raise UserError(f"It has {len(self.stimuli)} stimuli; the limit is {MAX_STIMULI}.")
        if all(stage.test for stage in self.stages):
            raise UserError("Every stage is a test. Add one that trains a relation.")
        trials, trained = 0, set()
        for number, stage in enumerate(self.stages, start=1):
            try:
                pairs = self.pairs(stage)
            except UserError as error:
                raise UserError(f"Stage {number}, {error}") from None
            trials += sum(pair.trials for pair in pairs)
            if stage.feedback_chance:
                trained |= {pair[:3] for pair in pairs}
            elif not stage.test and not trained >= {pair[:3] for pair in pairs}:
                raise UserError(
                    f"Stage {number} gives no feedback on pairs that were never trained. "
                    "To test them, write `test: true` in place of `feedback: 0`."
                )
            if trials > MAX_PROTOCOL_TRIALS:
                raise UserError(
                    f"By stage {number} it has {trials:,} trials; "
                    f"the limit is {MAX_PROTOCOL_TRIALS:,}."
                )
        return self

    def shown(self, stage: Stage | None = None) -> int:
        """How many comparisons a trial shows, in a stage or else in the final test."""
        return (stage and stage.comparisons) or self.comparisons or self.classes

    @property
    def members(self) -> int:
        """Stimuli in each category. Those past the last class are never the right answer."""
        return max(self.classes, self.shown(), *map(self.shown, self.stages))

    @property
    def stimuli(self) -> list[str]:
        numbers = range(1, self.members + 1)
        return [f"{category}{number}" for category in self.categories for number in numbers]

    @property
    def stage_names(self) -> list[str]:
        return [stage.name or " ".join(stage.trials_per_pair) for stage in self.stages]

    @property
    def stage_labels(self) -> list[str]:
        """The stages' names, with the stage's number after any name that is used twice."""
        uses = Counter(names := self.stage_names)
        return [name + f" ({at + 1})" * (uses[name] > 1) for at, name in enumerate(names)]

    def with_test(self) -> Self:
        """This protocol, ending with a test of every relation if it has no test stage."""
        if any(stage.test for stage in self.stages):
            return self
        relations = permutations(range(len(self.categories)), 2)
        once = {self.label(*relation): 1 for relation in relations}
        test = Stage.model_construct(name="test", trials_per_pair=once, test=True)
        return self.model_copy(update={"stages": [*self.stages, test]})

    @property
    def links(self) -> list[Link]:
        """The trained relations between categories, in the order that they first appear."""
        pairs = (pair for stage in self.stages if not stage.test for pair in self.pairs(stage))
        return list(dict.fromkeys((pair.sample, pair.comparison) for pair in pairs))

    def category(self, name: str) -> int:
        if name not in self.categories:
            raise unknown_name("category", name, self.categories)
        return self.categories.index(name)

    def label(self, sample: int, comparison: int, number: int | Literal[""] = "") -> str:
        """A relation as a protocol writes it: AB, A1B1 or word-picture."""
        first, second = self.categories[sample], self.categories[comparison]
        return f"{first}{number}{'' if len(first + second) == 2 else '-'}{second}{number}"

    def trial(self, sample: str, comparisons: Sequence[str]) -> tuple[int, list[int]]:
        """A test trial's stimuli, as positions in `stimuli`."""
        stimuli = self.stimuli
        for name in (sample, *comparisons):
            if name not in stimuli:
                raise unknown_name("stimulus", name, stimuli)
        shown = [stimuli.index(name) for name in comparisons]
        members = self.members
        if len(set(shown)) < max(2, len(shown)) or len({at // members for at in shown}) > 1:
            raise UserError(
                "A trial's comparisons are two or more different stimuli of one category, "
                f"such as {stimuli[-2]} and {stimuli[-1]}."
            )
        return stimuli.index(sample), shown

    def pairs(self, stage: Stage) -> list[Pair]:
        """A stage's pairs, with AB expanded to A1B1, A2B2 and so on."""
        pairs: dict[tuple[int, int, int], Pair] = {}
        for text, trials in stage.trials_per_pair.items():
            try:
                for pair in self._expand(text):
                    if pair[0] == pair[1] and not stage.test:
                        raise UserError("In training, a pair joins two different categories.")
                    if pair in pairs:
                        raise UserError("The stage lists this pair twice.")
                    pairs[pair] = Pair(*pair, trials)
            except UserError as error:
                raise UserError(f"{text}: {error}") from None
        return list(pairs.values())

    def _expand(self, text: str) -> list[tuple[int, int, int]]:
        match = _SEPARATED.fullmatch(text) or _JOINED.fullmatch(text)
        if not match:
            raise UserError("Write a relation as AB, A1B1, word-picture or word1-picture1.")
        (sample, member), (comparison, other) = map(self._locate, match.groups())
        if member != other:
            raise UserError("A pair joins members of one class, so give both the same number.")
        members = range(self.classes) if member is None else [member]
        return [(sample, comparison, each) for each in members]

    def _locate(self, name: str) -> tuple[int, int | None]:
        """The category that `name` stands for, and its class if it has one."""
        category = name.rstrip("0123456789")
        if category == name:
            return self.category(name), None
        number = int(name.removeprefix(category))
        if category not in self.categories or not 1 <= number <= self.classes:
            raise UserError(
                f"Unknown stimulus {name!r}. The categories are {', '.join(self.categories)} "
                f"and the classes are 1 to {self.classes}."
            )
        return self.categories.index(category), number - 1
