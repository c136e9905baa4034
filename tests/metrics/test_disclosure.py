from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.metrics.known_risks import known_risks
from trajecta.metrics.curves import trace
from trajecta.metrics.disclosure import pool_groups, rarest_outcome, withheld
from trajecta.metrics.subgroups import break_down
from trajecta.report.assessments import internal_assessment
from trajecta.report.courses import average_courses
from trajecta.report.flow import count_outcomes
from trajecta.report.participants import cohort_table

SMALLEST = 10


@given(st.lists(st.integers(0, 40), min_size=2, max_size=6))
def test_no_small_count_is_shown_or_follows_from_the_total(counts):
    counts, hidden = np.array(counts), withheld(counts, SMALLEST)
    assert all(count == 0 or count >= SMALLEST for count in counts[~hidden])
    assert not hidden.any() or hidden.sum() > 1 or counts.sum() < SMALLEST


@given(st.integers(0, 1000), st.integers(2, 25), st.booleans())
def test_every_pooled_group_has_enough_people_with_each_outcome(seed, levels, ordered):
    points, rng = known_risks(400, seed)[0].points, np.random.default_rng(seed)
    drawn = rng.choice(levels, 400, p=rng.dirichlet(np.ones(levels)))[points.person]
    level = np.unique(drawn, return_inverse=True)[1]
    group = pool_groups(points, level, ordered, SMALLEST)
    assert not ordered or (np.diff(group) >= 0).all()
    for shown in np.unique(group):
        for label in (0, 1):
            people = points.person[(group[level] == shown) & (points.evidence == label)]
            assert len(set(people)) >= SMALLEST


@given(st.integers(0, 1000), st.integers(30, 300))
def test_every_step_of_a_curve_holds_enough_people(seed, people):
    predictions, _ = known_risks(people, seed)
    points, risk = predictions.points, predictions.by_model["true"][:, 1]
    curves = trace(risk, points, 1, SMALLEST, resamples=2)
    step, known = np.digitize(risk, curves.thresholds), points.weights > 0
    for each in range(len(curves.thresholds) + 1):
        assert len(set(points.person[known & (step == each)])) >= SMALLEST
    assert not np.isin(curves.thresholds, risk).any()


def test_a_site_without_events_is_pooled_and_the_reason_given(study, leaderboard):
    everyone = internal_assessment(study, leaderboard, SMALLEST).everyone
    points, person = everyone.points, study.cohort.histories.person
    never = np.setdiff1d(points.person, points.person[points.evidence == 1])[:30]
    site = np.where(np.isin(person, never), "quiet", np.where(person % 2, "east", "west"))
    cohort = replace(study.cohort, visits=study.cohort.visits.assign(site=site))
    by_site = break_down(cohort, everyone, SMALLEST, resamples=20)["site"]
    assert [" or " in g.name for g in by_site.groups if "quiet" in g.name] == [True]
    assert sum(group.people for group in by_site.groups) == len(set(points.person))
    assert "pooled" in by_site.note


def test_a_rare_trait_or_measure_is_not_described(study):
    cohort, few = study.cohort, np.unique(study.train.person)[:3]
    rare = np.isin(cohort.histories.person, few)
    traits = {"sex": np.where(rare, "M", "F"), "tau": np.where(rare, 7.0, np.nan)}
    visits = cohort.visits[["subject", "age", "diagnosis", "mmse"]].assign(**traits)
    cohort = replace(cohort, visits=visits)
    table = cohort_table(cohort, [study.train, study.test], ("tau", "mmse"), SMALLEST)
    assert table["Women"] == table["Total tau in CSF"] == ["withheld", "withheld"]
    assert "withheld" not in table["Mini-Mental State Examination (mmse)"]
    courses = average_courses(cohort.histories, study.points, ("tau", "mmse"), SMALLEST)
    assert tuple(courses.by_measure) == courses.image_rows == ("mmse",)


def test_a_group_that_nobody_follows_to_the_horizon_is_not_judged_on_its_deaths():
    points = known_risks(1000, seed=0)[0].points
    cut_short = points.outcomes.well < points.horizon
    assert (points.label[cut_short] == 0).sum() > 10 * SMALLEST
    assert pool_groups(points, cut_short.astype(int), False, SMALLEST).tolist() == [0, 0]
    assert rarest_outcome(points.take(cut_short)) == 0


def test_a_few_deaths_are_pooled_with_those_who_did_not_convert(study):
    def rows(smallest):
        counts = count_outcomes(study.task, [study.train], smallest)
        return {name: int(cells[0].replace(",", "")) for name, _, cells in counts.rows[:-1]}

    died = len(set(study.train.person[study.train.died_first]))
    assert rows(died)["Died undiagnosed"] == study.train.died_first.sum()
    pooled = rows(died + 1)
    assert "Died undiagnosed" not in pooled
    assert pooled["Not converted, or died"] == (study.train.label == 0).sum()


def test_a_few_missing_values_read_as_neither_none_nor_their_number(study):
    cohort, few = study.cohort, np.unique(study.train.person)[:3]
    score = np.where(np.isin(cohort.histories.person, few), np.nan, cohort.histories.age)
    cohort = replace(cohort, visits=cohort.visits[["subject", "age"]].assign(score=score))
    train, test = cohort_table(cohort, [study.train, study.test], ("score",), SMALLEST)["score"]
    assert train.endswith("; under 10 missing")
    assert "missing" not in test


def test_a_rare_level_of_a_covariate_is_pooled_and_not_named(study):
    person, few = study.cohort.histories.person, np.unique(study.train.person)[:3]
    work = np.where(np.isin(person, few), "astronaut", np.array(["a", "b", "c", "c"])[person % 4])
    visits = study.cohort.visits[["subject", "age"]].assign(work=work)
    cohort = replace(study.cohort, visits=visits, covariates=("work",))
    table = cohort_table(cohort, [study.train], (), SMALLEST)
    shares = {name: int(cell[:-1]) for name, (cell,) in table.items() if name.startswith("work")}
    assert list(shares) == ["work: a", "work: b", "work: all others"]
    assert abs(sum(shares.values()) - 100) <= 1


def test_event_counts_are_withheld_where_a_group_has_few_people_without_one(study, leaderboard):
    everyone = internal_assessment(study, leaderboard, SMALLEST).everyone
    points, person = everyone.points, study.cohort.histories.person
    converters = np.unique(points.person[points.evidence == 1])
    late = np.intersect1d(converters, points.person[points.label == 0])[:15]
    chosen = [*late, *np.setdiff1d(points.person, converters)[:2]]
    site = np.where(np.isin(person, chosen), "clinic", "town")
    cohort = replace(study.cohort, visits=study.cohort.visits.assign(site=site))
    groups = break_down(cohort, everyone, SMALLEST, resamples=20)["site"].groups
    assert [(g.name, g.converters) for g in groups] == [("clinic", None), ("town", None)]
