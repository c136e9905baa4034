"""How much each scanner shifts each imaging measure, estimated without the outcome."""

import numpy as np

from trajecta.arrays import Floats, Ints
from trajecta.cohort.histories import Histories
from trajecta.cohort.measures import is_imaging
from trajecta.features.mixed_model import MixedModel

MIN_PEOPLE = 5  # a rarer scanner counts as unseen
MAX_PEOPLE = 20_000  # beyond this the estimates no longer improve enough to matter
SHRINKAGE = 0.1  # in visits; keeps an offset finite where the data cannot identify it


def scanner_factors(histories: Histories) -> tuple[tuple[str, ...], Floats]:
    """The scanners, and (scanners, measures) factors by which they exceed the reference.

    The reference is the scanner on which most people start. On the log scale, a scanner is a fixed
    effect beside each person's random intercept and slope, so people who changed scanner decide
    its offset wherever there are any.
    """
    if len(histories.subjects) > MAX_PEOPLE:
        spread = np.linspace(0, len(histories.subjects) - 1, MAX_PEOPLE).astype(np.int64)
        histories = histories.up_to(histories.latest[spread])
    labels, scanner = np.unique(histories.scanner.astype(str), return_inverse=True)
    pairs = np.unique(histories.person * len(labels) + scanner)
    known = (np.bincount(pairs % len(labels)) >= MIN_PEOPLE) & (labels != "")
    factors = np.ones((len(labels), len(histories.measures)))
    if known.sum() > 1:
        starters = np.bincount(scanner[histories.offsets[:-1]], minlength=len(labels))
        reference = int(np.argmax(np.where(known, starters, -1)))
        model = MixedModel(histories.age, histories.offsets, "numba")
        time = (histories.age - model.centre) / model.scale
        for column, measure in enumerate(histories.measures):
            values = histories.values[:, column].astype(np.float64)
            usable = (values > 0) & known[scanner]
            if is_imaging(measure) and usable.sum() > MIN_PEOPLE:
                logs = np.log(values, out=np.full(len(values), np.nan), where=usable)
                visits = histories.person[usable], time[usable], scanner[usable], logs[usable]
                offsets = _offsets(
                    *visits, model.fit(logs, degree=1).factor, len(labels), reference
                )
                factors[:, column] = np.exp(offsets)
    return tuple(labels[known].tolist()), factors[known]


def _offsets(
    person: Ints,
    time: Floats,
    scanner: Ints,
    logs: Floats,
    factor: Floats,
    count: int,
    reference: int,
) -> Floats:
    """Generalised least squares for the scanners, given the relative covariance's `factor`."""
    line = np.column_stack([np.ones(len(time)), time])
    indicators = (scanner[:, None] == np.arange(count)) & (scanner != reference)[:, None]
    # Upgrades come late in follow-up, and people change faster over it than their ages alone
    # suggest. Without terms for that, decline would pass for a scanner's offset.
    is_first = np.diff(person, prepend=-1) != 0
    starts = np.flatnonzero(is_first)
    followed = time - time[starts][np.cumsum(is_first) - 1]
    table = np.column_stack([indicators, line, followed, followed**2, logs - logs.mean()])
    random = line @ factor
    own = np.add.reduceat(random[:, :, None] * random[:, None], starts) + np.eye(2)
    shared = np.add.reduceat(random[:, :, None] * table[:, None], starts)
    absorbed = np.tensordot(shared, np.linalg.solve(own, shared), axes=([0, 1], [0, 1]))
    normal = table.T @ table - absorbed
    penalty = np.diag([SHRINKAGE] * count + [1e-9] * 4)
    return np.linalg.solve(normal[:-1, :-1] + penalty, normal[:-1, -1])[:count]
