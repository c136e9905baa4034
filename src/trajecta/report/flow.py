"""How a cohort's people and visits come down to those analysed, and what became of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trajecta.arrays import Ints, Mask
from trajecta.cohort.points import UNLABELLED, Points
from trajecta.cohort.table import Cohort
from trajecta.cohort.tasks import Task
from trajecta.metrics.disclosure import is_small
from trajecta.metrics.resampling import count_people
from trajecta.report.wording import WITHHELD, count, years

Counts = dict[str, list[int]]  # a row's name, then one count for each part of the cohort


@dataclass(frozen=True)
class Step:
    """A total, or what is taken from the total above it."""

    what: str
    people: int
    visits: int
    is_total: bool = False


@dataclass(frozen=True)
class OutcomeCounts:
    """By part of the cohort. A total's rows add up to it, and are absent if they are withheld."""

    rows: list[tuple[str, bool, list[str]]]  # a name, whether it is a total, and the cells
    event: str  # the name of the row of people who had the last outcome
    converters: list[int] | None  # that row, unless it is withheld


def participant_flow(
    cohort: Cohort, task: Task, at_risk: Points, judged: Points, set_aside: str
) -> list[Step]:
    """From the whole cohort to the `judged` points. `set_aside` names the split's other side."""
    never, other, kept = "no visit at risk", "visits while not at risk", "At risk"
    if task.kind == "next_diagnosis":
        never, other, kept = "no diagnosis", "visits before the first diagnosis", "Diagnosed"
    elif task.design == "retrospective":
        never, other, kept = "not eligible, or not matched", "all but one visit", "Matched"
    people, visits = np.unique(at_risk.person), np.diff(cohort.offsets)
    theirs, known = int(visits[people].sum()), at_risk.take(at_risk.weights > 0)

    def total(what: str, points: Points) -> Step:
        return Step(what, count_people(points.person), len(points), is_total=True)

    def lost(what: str, before: Points, after: Points) -> Step:
        fewer = count_people(before.person) - count_people(after.person)
        return Step(what, fewer, len(before) - len(after))

    steps = [
        Step("In the cohort", len(visits), len(cohort.visits), is_total=True),
        Step(f"Left out: {never}", len(visits) - len(people), len(cohort.visits) - theirs),
        Step(f"Left out: {other}", 0, theirs - len(at_risk)),
        total(kept, at_risk),
        lost("Left out: no known outcome", at_risk, known),
        lost(set_aside, known, judged),
        total("Analysed", judged),
    ]
    return [step for step in steps if step.visits]


def count_outcomes(task: Task, parts: list[Points], smallest: int) -> OutcomeCounts:
    """Of points that have a weight. Rows are pooled until none rests on too few people."""
    ways = [_by_person(task, points) for points in parts]
    event, people = next(iter(ways[0][0])), _finest(ways, parts, smallest, count_people)
    rows = _rows("People", [count_people(points.person) for points in parts], people)
    if task.design == "prospective":
        visits = _finest([_by_visit(task, points) for points in parts], parts, smallest, len)
        rows += _rows("Visits", [len(points) for points in parts], visits)
    if task.gives_risk:
        risks = [np.average(points.chances[:, 1], weights=points.weights) for points in parts]
        rows.append(("Observed risk, by visit", True, [f"{risk:.1%}" for risk in risks]))
    return OutcomeCounts(rows, event, people.get(event))


def _rows(name: str, totals: list[int], counts: Counts) -> list[tuple[str, bool, list[str]]]:
    rows = [(what, False, list(map(count, cells))) for what, cells in counts.items()]
    hidden = [("By outcome", False, [WITHHELD] * len(totals))]
    return [(name, True, list(map(count, totals))), *(rows or hidden)]


def _by_person(task: Task, points: Points) -> list[dict[str, Mask]]:
    """Ways to divide the points that keep each person's together, the finest first."""

    def ever(chosen: Mask) -> Mask:
        return np.isin(points.person, points.person[chosen])

    last = points.classes[-1]
    event = ever(points.evidence == len(points.classes) - 1)
    if task.kind == "next_diagnosis":
        return [{f"Followed by {last}": event, "The others": ~event}]
    if not task.gives_risk:
        return [{"Converted": event, "Did not convert": ~event}]
    died = ever(points.died_first) & ~event
    return [
        {"Seen to convert": event, "Died undiagnosed": died, "All others": ~event & ~died},
        {"Seen to convert": event, "Not seen to convert": ~event},
    ]


def _by_visit(task: Task, points: Points) -> list[dict[str, Mask]]:
    """Ways to divide the points by what was seen at the horizon, the finest first."""
    if task.kind == "next_diagnosis":
        return [{name: points.label == k for k, name in enumerate(points.classes)}]
    within = f"within {years(points.horizon)}"
    ill, well, died = points.label == 1, points.label == 0, points.died_first
    seen, unseen = {f"Diagnosed {within}": ill}, {"Outcome not seen": points.label == UNLABELLED}
    return [
        seen | {"Still not converted": well & ~died, "Died undiagnosed": died} | unseen,
        seen | {"Not converted, or died": well} | unseen,
        seen | {"All other visits": ~ill},
    ]


def _finest(
    ways: list[list[dict[str, Mask]]],
    parts: list[Points],
    smallest: int,
    size: Callable[[Ints], int],
) -> Counts:
    """The first way to divide all the parts that leaves no small group, counted by `size`."""
    for way in zip(*ways, strict=True):
        cells = {
            what: [points.person[own[what]] for points, own in zip(parts, way, strict=True)]
            for what in way[0]
        }
        if not any(is_small(count_people(own), smallest) for row in cells.values() for own in row):
            counts = {what: [size(own) for own in row] for what, row in cells.items()}
            return {what: row for what, row in counts.items() if any(row)}
    return {}
