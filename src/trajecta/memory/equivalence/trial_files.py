"""Participants' trials, matched to the stimuli and stages of the protocol that they followed."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from trajecta.arrays import Array, Ints
from trajecta.cohort.measures import name_key
from trajecta.errors import UserError, first_few
from trajecta.memory.equivalence.protocol import Protocol
from trajecta.memory.equivalence.responses import MAX_CHOICES, NONE, Responses
from trajecta.memory.equivalence.trial_tables import UNKNOWN, Source, TrialRows, load_rows
from trajecta.reading.findings import Findings

CORRECT_WORDS = {"correct": 1, "right": 1, "incorrect": 0, "wrong": 0}
_FILE_ENDING = re.compile(r"\.(png|jpe?g|bmp|gif|svg|wav|mp3|ogg)\b", re.IGNORECASE)


def read_trials(
    sources: Sequence[Source], protocol: Protocol, groups: Source | None = None
) -> tuple[Responses, list[str]]:
    """The trials in files, folders or DataFrames, and notes on how they were read.

    `groups` is a table of `participant` and `group`, for trials that do not name their groups.
    """
    findings = Findings()
    rows = load_rows(sources, groups, findings)
    people, ids = pd.factorize(rows.frame["participant"])
    starts = np.searchsorted(people, np.arange(len(ids) + 1))
    tested = protocol.with_test()
    samples, comparisons, choices = _stimuli(rows, protocol)
    findings.raise_problems()
    stages, notes = _stages(rows, starts, tested, has_own_test=tested is protocol)
    findings.raise_problems()
    _check_training(rows, tested, stages, samples, comparisons)
    findings.raise_problems()

    group_of = rows.frame["group"].fillna("").to_numpy(str)[starts[:-1]]
    trials = stages, samples, comparisons, choices, _feedback(rows, tested, stages)
    responses = Responses(tested, ids.to_numpy(str), group_of, starts, *trials)
    _check_responses(rows, responses)
    findings.raise_problems()
    return responses, notes + _missing_trials(rows, responses)


def _stimuli(rows: TrialRows, protocol: Protocol) -> tuple[Ints, Ints, Ints]:
    """Each trial's sample, comparisons and choice, as `Responses` holds them."""
    stimuli, members = protocol.stimuli, protocol.members
    positions = {name.casefold(): at for at, name in enumerate(stimuli)}
    positions |= {name: at for at, name in enumerate(stimuli)}

    def listed(cell: str) -> list[int]:
        names = re.findall(r"\w+", _FILE_ENDING.sub("", cell))
        return [positions.get(name, positions.get(name.casefold(), UNKNOWN)) for name in names]

    def single(cell: str) -> int:
        found = listed(cell) or [NONE]
        return found[0] if len(found) == 1 else UNKNOWN

    unknown = (
        f"is not among the stimuli of {protocol.name}, {stimuli[0]} to {stimuli[-1]}. "
        "Rename it, or give the protocol that these trials followed."
    )
    samples, sounds = rows.convert("sample", single), rows.convert("sound", single)
    samples = np.where(samples < 0, sounds, samples)  # a spoken sample comes with a blank picture
    rows.refuse(samples < 0, "sample", unknown)
    chosen = rows.convert("choice", single)
    rows.refuse(chosen == UNKNOWN, "choice", f"{unknown} For no response, leave it empty.")

    codes, cells = rows.distinct("comparisons")
    lists = list(map(listed, cells))
    is_known = np.array([UNKNOWN not in each for each in lists])
    is_sound = is_known & [
        len(set(each)) == len(each) > 1 and len({at // members for at in each}) == 1
        for each in lists
    ]
    rows.refuse(~is_known[codes], "comparisons", f"has one that {unknown}")
    rows.refuse(
        (is_known & ~is_sound)[codes],
        "comparisons",
        f"is not two or more different stimuli of one category, as in {' '.join(stimuli[-2:])}.",
    )
    lists = [sorted(each) if sound else [] for each, sound in zip(lists, is_sound, strict=True)]
    width = max(2, *map(len, lists))
    if len(codes) * width > MAX_CHOICES:
        raise UserError(
            f"There are {len(codes):,} trials, and the limit is {MAX_CHOICES // width:,}. "
            "Fit fewer participants at once."
        )
    comparisons = np.array([each + [NONE] * (width - len(each)) for each in lists])[codes]
    is_chosen, is_read = comparisons == chosen[:, None], is_sound[codes] & (samples >= 0)
    rows.refuse(is_read & (chosen >= 0) & ~is_chosen.any(axis=1), "choice", "was not shown.")
    is_right = (comparisons >= 0) & ((comparisons - samples[:, None]) % members == 0)
    rows.refuse(
        is_read & ~is_right.any(axis=1), "comparisons", "has no member of the sample's class."
    )
    return samples, comparisons, np.where(chosen >= 0, is_chosen.argmax(axis=1), NONE)


def _stages(
    rows: TrialRows, starts: Ints, protocol: Protocol, has_own_test: bool
) -> tuple[Ints, list[str]]:
    """A stage is known by its name or, failing that, as the one after the stage before it."""
    codes, cells = rows.distinct("stage")
    labels = protocol.stage_labels
    named = {name_key(label): at for at, label in enumerate(labels)}
    named |= {label: at for at, label in enumerate(labels)}
    keys = [cell if cell in named else name_key(cell) or cell for cell in cells]
    is_named = np.array([key in named for key in keys])[codes]
    stages, is_extra = np.empty(len(codes), np.int64), np.zeros(len(codes), bool)
    guessed: dict[str, None] = {}
    for start, end in pairwise(starts):
        own: dict[str, int] = {}
        stage, of_code = -1, np.empty(len(cells), np.int64)
        for code in pd.unique(codes[start:end]):
            following = stage + 1 if has_own_test else min(stage + 1, len(labels) - 1)
            stage = of_code[code] = own.setdefault(keys[code], named.get(keys[code], following))
            if keys[code] not in named and stage < len(labels):
                guessed[f"{cells[code][:40]!r} as {labels[stage]}"] = None
        stages[start:end] = of_code[codes[start:end]]
        # A label cannot stand for a stage that the participant also has under its own name.
        taken = [named[key] for key in own if key in named]
        is_extra[start:end] = np.isin(stages[start:end], taken) & ~is_named[start:end]
    is_extra |= stages >= len(labels)
    if not has_own_test:  # whatever follows the training is the test
        is_extra &= stages < len(labels) - 1
    rows.refuse(
        is_extra,
        "stage",
        f"is not a stage of {protocol.name}, which has {first_few(labels, 20)}. Rename it, add it "
        "to the protocol (a pretest with `test: true`), or remove its rows.",
    )
    notes = [f"Stages were matched by their order: {first_few(list(guessed), 20)}."]
    return stages, notes * bool(guessed)


def _check_training(
    rows: TrialRows, protocol: Protocol, stages: Ints, samples: Ints, comparisons: Ints
) -> None:
    members, labels = protocol.members, protocol.stage_labels
    allowed = np.zeros((len(labels), len(protocol.stimuli), len(protocol.categories)), bool)
    for at, stage in enumerate(protocol.stages):
        allowed[at] = bool(stage.test)
        for sample, comparison, member, _ in protocol.pairs(stage):
            allowed[at, sample * members + member, comparison] = True
    wrong = ~allowed[stages, samples, comparisons[:, 0] // members]
    for at in np.unique(stages[wrong]):
        rows.refuse(
            wrong & (stages == at),
            "stage",
            f"was taken for stage {labels[at]!r} of {protocol.name}, which does not train this "
            "trial's pair. Give the protocol that these trials followed, and name its stages as "
            "they are named here.",
        )


def _feedback_chances(protocol: Protocol, stages: Ints) -> Array:
    return np.array([stage.feedback_chance for stage in protocol.stages])[stages]


def _feedback(rows: TrialRows, protocol: Protocol, stages: Ints) -> Array:
    given = rows.flags("feedback")
    chances = _feedback_chances(protocol, stages)
    rows.refuse(
        (given == NONE) & (chances > 0) & (chances < 1),
        "stage",
        "has reduced feedback, so the fit must know which trials had it. Add a column `feedback`.",
    )
    feedback: Array = np.where(given == NONE, chances == 1, given == 1)
    return feedback


def _check_responses(rows: TrialRows, responses: Responses) -> None:
    rows.refuse(
        responses.is_test & responses.feedback,
        "stage",
        "is a test in the protocol, but these trials had feedback. Add their stage to it.",
    )
    is_due = _feedback_chances(responses.protocol, responses.stages) == 1
    is_due &= responses.choices != NONE
    if np.array_equal(responses.feedback[is_due], responses.correct[is_due]):
        rows.refuse(
            is_due & ~responses.correct,
            "feedback",
            "is 0 for every wrong choice and 1 for every right one, so it seems to record the "
            "reward. Put 1 wherever the participant could tell whether they were right.",
        )
    marked = rows.flags("correct", CORRECT_WORDS)
    rows.refuse(
        (marked >= 0) & (marked != responses.correct),
        "correct",
        "disagrees with the stimuli's names, by which a right choice has the sample's number.",
    )
    goes_back = np.diff(responses.stages, prepend=0) < 0
    goes_back[responses.starts[:-1]] = False
    rows.refuse(
        goes_back & rows.frame["trial"].isna(),
        "stage",
        "returns to an earlier stage. If the rows are in order, number them in a column `trial`.",
    )
    if (responses.choices == NONE).all():
        raise UserError("No trial has a choice, so there is nothing to fit.")
    if responses.is_test.all():
        raise UserError("Every trial is a test. The fit replays the training, so add its trials.")


def _missing_trials(rows: TrialRows, responses: Responses) -> list[str]:
    """Notes on the participants whose training is not all in the table."""
    people, stages = responses.participants, responses.protocol.stages
    skips_numbers = rows.frame["trial"].groupby(people).diff() > 1
    seen = np.zeros((len(responses.ids), len(stages)), bool)
    seen[people, responses.stages] = True
    passed = np.logical_or.accumulate(seen[:, ::-1], axis=1)[:, ::-1]
    skips_stages = (passed & ~seen & [not stage.test for stage in stages]).any(axis=1)
    causes = {
        "Trial numbers skip": np.unique(people[skips_numbers]),
        "A training stage is missing": np.flatnonzero(skips_stages),
    }
    return [
        f"{cause} for {first_few(responses.ids[who].tolist())}. What was learned on a trial that "
        "is not in the table is left out of the fit."
        for cause, who in causes.items()
        if len(who)
    ]
