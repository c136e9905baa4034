"""Estimates and intervals from the likelihood, for a group and for each participant.

In a group, each parameter in VARYING is normal between participants on its scale, and the others
are shared. The fit alternates between expanding each participant's likelihood around their most
probable values and solving the linear mixed model that results (Lindstrom and Bates, 1990).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from trajecta.arrays import Floats
from trajecta.memory.compiling import kernel
from trajecta.memory.equivalence.likelihood import Expansion, Likelihood
from trajecta.memory.equivalence.parameters import SCALES, AgentParameters
from trajecta.memory.equivalence.settings import MAX_SPREAD, VARYING

Z = 1.959964  # of a 95% interval
MAX_ITERATIONS = 100
MAX_STEP = 1.0  # on a parameter's scale
TOLERANCE = 0.02  # of a step, in standard errors
# The likelihood has kinks where a row's strongest link changes, and steps cycle around them. So a
# group's fit accepts this much in its correction, or once it has taken PRECISE_ITERATIONS.
LOOSE_TOLERANCE = 0.1
PRECISE_ITERATIONS = 15
MAX_CORRECTION_ITERATIONS = 20  # each costs several of the others
STRIDE = 0.7  # standard errors, on the way to an interval's end
POOLED_ITERATIONS = 2  # far from the optimum, differences between people mean nothing
MAX_SPREAD_ITERATIONS = 30  # a spread that has not settled by then is cycling, and is held
MIN_INFORMATION = 1e-8
SKEW_STEP = 0.01  # on a parameter's scale, for the derivative of the information


class Estimates(NamedTuple):
    """On the parameters' scales, with 95% intervals. The last axis is the parameter."""

    estimate: Floats
    low: Floats
    high: Floats


class GroupEstimates(NamedTuple):
    medians: Floats
    spreads: Floats  # standard deviations between participants
    participants: Floats  # (participants, parameters): the most probable, given the group
    log_likelihood: float  # marginal, by Laplace's approximation
    converged: bool


class _StepLimits:
    """Limits that halve whenever a step turns back, which stops an iteration from oscillating."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.limits: Floats = np.full(shape, MAX_STEP)
        self._last: Floats = np.zeros(shape)

    def took(self, step: Floats) -> None:
        halved = np.maximum(np.abs(step), np.abs(self._last)) / 2
        grown = np.minimum(1.5 * self.limits, MAX_STEP)
        self.limits, self._last = np.where(step * self._last < 0, halved, grown), step


def estimate_group(
    likelihood: Likelihood, start: AgentParameters, names: Sequence[str]
) -> GroupEstimates:
    """Fit the parameters in `names`. The others stay as in `start`."""
    points = np.array([SCALES[name].forward(getattr(start, name)) for name in names]).T
    alike = GroupEstimates(points[0], np.zeros(len(names)), points, -np.inf, False)
    return _iterate(likelihood, start, names, alike, is_correction=False)


def correct_for_skew(
    likelihood: Likelihood, given: AgentParameters, names: Sequence[str], group: GroupEstimates
) -> GroupEstimates:
    """Go on from `estimate_group`, with the slope of Laplace's determinant in the gradient.

    That fit takes each participant's information as constant. Where it changes fast, as it does
    with gamma before a delayed retest, the medians and spreads would come out biased. People
    who are far from any agent can keep the correction from settling, and then it is not made.
    """
    if not group.spreads.any():
        return group
    corrected = _iterate(likelihood, given, names, group, is_correction=True)
    return corrected._replace(log_likelihood=group.log_likelihood) if corrected.converged else group


def _iterate(
    likelihood: Likelihood,
    given: AgentParameters,
    names: Sequence[str],
    start: GroupEstimates,
    is_correction: bool,
) -> GroupEstimates:
    low, high = _ranges(names)
    points, median, variances = start.participants, start.medians, start.spreads**2
    people, count = points.shape
    pooled_iterations = 0 if is_correction else POOLED_ITERATIONS
    varies = np.array([name in VARYING and people > 1 for name in names])
    median_steps, own_steps = _StepLimits(median.shape), _StepLimits(points.shape)
    for iteration in range(MAX_CORRECTION_ITERATIONS if is_correction else MAX_ITERATIONS):
        value, gradient, information = likelihood.expand(given, names, points)
        if is_correction:
            gradient += _determinant_slopes(
                likelihood, given, names, points, information, variances
            )
        linear = gradient + np.matvec(information, points)
        before, deviations = median, points - median
        limits = median_steps.limits
        reach = np.maximum(low, before - limits), np.minimum(high, before + limits)
        for turn in range(4):
            # With each participant's deviation integrated out, the model stays quadratic.
            shrink = np.linalg.inv(np.eye(count) + information * variances)
            precisions, pulls = shrink @ information, np.matvec(shrink, linear)
            precision = precisions.sum(axis=0)
            slope = pulls.sum(axis=0) - precision @ median
            wanted = _maximise(slope, precision, median, low, high)
            median = _maximise(slope, precision, median, *reach)
            residuals = pulls - precisions @ median
            if turn == 3 or not pooled_iterations <= iteration < MAX_SPREAD_ITERATIONS:
                break
            # Fisher scoring of the variances' restricted likelihood.
            covariance = _covariance(precision)
            expected = (precisions - precisions @ covariance @ precisions).sum(axis=0).diagonal()
            score, curvature = people * residuals.var(axis=0) - expected, (precisions**2).sum(0)
            variances = _maximise(score, curvature, variances, 0, varies * MAX_SPREAD**2)
        own_step = (variances * residuals - deviations).clip(-own_steps.limits, own_steps.limits)
        moved = (median + deviations + own_step).clip(low, high)
        median_steps.took(median - before)
        own_steps.took(own_step)
        # Judged by the steps that were wanted, since the limits can make any step small.
        own_wanted = (wanted + variances * residuals).clip(low, high)
        is_precise = not is_correction and iteration < PRECISE_ITERATIONS
        tolerance = TOLERANCE if is_precise else LOOSE_TOLERANCE
        converged = (
            iteration > pooled_iterations
            and _is_small(own_wanted - points, information, tolerance)
            and _is_small((wanted - before)[None], precision[None], tolerance)
        )
        points = moved
        if converged:
            break

    penalty = (deviations[:, variances > 0] ** 2 / variances[variances > 0]).sum()
    marginal = value.sum() + (np.linalg.slogdet(shrink).logabsdet.sum() - penalty) / 2
    return GroupEstimates(median, np.sqrt(variances), points, float(marginal), converged)


def _determinant_slopes(
    likelihood: Likelihood,
    given: AgentParameters,
    names: Sequence[str],
    points: Floats,
    information: Floats,
    variances: Floats,
) -> Floats:
    """Each participant's gradient of -log det(I + information x variances) / 2."""
    covariances = variances[:, None] * np.linalg.inv(np.eye(len(names)) + information * variances)
    steps = np.where(points + SKEW_STEP > _ranges(names)[1], -SKEW_STEP, SKEW_STEP)
    slopes = np.empty(points.shape)
    for at, axis in enumerate(np.eye(len(names))):
        change = likelihood.expand(given, names, points + steps * axis).information - information
        slopes[:, at] = -(covariances * change).sum(axis=(1, 2)) / (2 * steps[:, at])
    return slopes


def group_intervals(
    likelihood: Likelihood, given: AgentParameters, names: Sequence[str], group: GroupEstimates
) -> Estimates:
    """The medians, with intervals that reach out by a number of standard errors.

    The standard error is worked out afresh along the way, since it can change many times over: a
    retest at chance, for one, rules out slow forgetting but says nothing of fast.
    """
    (low, high), people = _ranges(names), len(group.participants)

    def covariance_at(shift: Floats) -> Floats:
        points = (group.participants + shift).clip(low, high)
        information = likelihood.expand(given, names, points).information
        shrink = np.linalg.inv(np.eye(len(names)) + information * group.spreads**2)
        return _covariance((shrink @ information).sum(axis=0))

    def end(at: int, side: int) -> float:
        varies = names[at] in VARYING and people > 1
        left = stdtrit(people - 1, 0.975) if varies else Z  # standard errors still to go
        shift, covariance = np.zeros(len(names)), at_medians
        room = (high[at] if side > 0 else low[at]) - group.medians[at]
        while side * (room - shift[at]) > 1e-9:
            error = np.sqrt(covariance[at, at])
            stride = min(STRIDE * error, MAX_STEP / 2, side * (room - shift[at]))
            ahead = shift + side * stride * covariance[at] / covariance[at, at]
            covariance = covariance_at(ahead)
            covered = stride * (1 / error + covariance[at, at] ** -0.5) / 2
            if covered >= left:
                return float(shift[at] + side * stride * left / covered)
            shift, left = ahead, left - covered
        return float(room)

    at_medians = covariance_at(np.zeros(len(names)))
    ends = ([end(at, side) for at in range(len(names))] for side in (-1, 1))
    return Estimates(group.medians, *(group.medians + each for each in ends))


def _covariance(information: Floats) -> Floats:
    return np.linalg.inv(information + MIN_INFORMATION * np.eye(information.shape[-1]))


def estimate_participants(
    likelihood: Likelihood, given: AgentParameters, names: Sequence[str]
) -> tuple[Estimates, Floats]:
    """Each participant's maximum-likelihood estimates, profile intervals and log-likelihood.

    The parameters in `names` start from `given`, and the others stay there.
    """
    low, high = _ranges(names)
    best = np.array([SCALES[name].forward(getattr(given, name)) for name in names]).T
    steps = _StepLimits(best.shape)
    for _ in range(MAX_ITERATIONS):
        top = likelihood.expand(given, names, best)
        reach = np.maximum(low, best - steps.limits), np.minimum(high, best + steps.limits)
        step = _maximise(top.gradient, top.information, best, *reach) - best
        wanted = _maximise(top.gradient, top.information, best, low, high) - best
        steps.took(step)
        best = best + step
        if _is_small(wanted, top.information):
            break
    ends = [
        np.array(
            [_profile(likelihood, given, names, best, top, at, side) for at in range(len(names))]
        ).T
        for side in (-1, 1)
    ]
    return Estimates(best, *ends), top.value


def _profile(
    likelihood: Likelihood,
    given: AgentParameters,
    names: Sequence[str],
    best: Floats,
    top: Expansion,
    at: int,
    side: int,
) -> Floats:
    """Where, to one side, the best log-likelihood over the other parameters has fallen by Z²/2."""
    low, high = _ranges(names)
    points, steps, (value, gradient, information) = best, _StepLimits(best.shape), top
    limit = np.full(len(best), high[at] if side > 0 else low[at])
    outermost = np.minimum(best[:, at], limit), np.maximum(best[:, at], limit)

    def others_at(target: Floats) -> Floats:
        reach = np.maximum(low, points - steps.limits), np.minimum(high, points + steps.limits)
        reach[0][:, at] = reach[1][:, at] = target
        return _maximise(gradient, information, points, *reach)

    for _ in range(MAX_ITERATIONS):
        step = others_at(points[:, at]) - points
        slopes = gradient - np.matvec(information, step)
        excess = value + np.vecdot(gradient + slopes, step) / 2 - top.value + Z**2 / 2
        curvature, outwards = 1 / _covariance(information)[:, at, at], side * slopes[:, at]
        # The outer root of excess + outwards t - curvature t²/2, or its peak if it has none.
        root = np.sqrt(np.maximum(outwards**2 + 2 * curvature * excess, 0))
        move = (side * (outwards + root) / curvature).clip(
            -steps.limits[:, at], steps.limits[:, at]
        )
        step = others_at((points[:, at] + move).clip(*outermost)) - points
        limits = steps.limits
        steps.took(step)
        points = points + step
        is_held = np.abs(step) > 0.99 * limits  # and so not small by choice
        if _is_small(step / 3, information) and not (is_held & (limits > 1e-4)).any():
            break
        value, gradient, information = likelihood.expand(given, names, points)
    return points[:, at]


def _ranges(names: Sequence[str]) -> tuple[Floats, Floats]:
    scales = [SCALES[name] for name in names]
    low, high = np.transpose([scale.forward(np.array(scale[:2], float)) for scale in scales])
    return low, high


def _is_small(steps: Floats, information: Floats, tolerance: float = TOLERANCE) -> bool:
    """Whether every row of `steps` is a small part of a standard error, and of the scale."""
    squared = np.vecdot(steps, np.matvec(information, steps)) + np.vecdot(steps, steps) / 10
    return bool(squared.max() < tolerance**2)


def _maximise(
    gradient: Floats, information: Floats, start: Floats, low: Floats | float, high: Floats
) -> Floats:
    """The peak within bounds of a quadratic around `start`, or of one for each row."""
    count = start.shape[-1]
    lowest, highest = ((end - start).reshape(-1, count).copy() for end in (low, high))
    step = np.zeros(lowest.shape).clip(lowest, highest)
    square = information.reshape(-1, count, count).copy()
    _ascend(gradient.reshape(-1, count).copy(), square, lowest, highest, step)
    peak: Floats = (start + step.reshape(start.shape)).clip(low, high)
    return peak


@kernel
def _ascend(gradient: Floats, information: Floats, low: Floats, high: Floats, step: Floats) -> None:
    """Coordinate ascent, which needs no care at the bounds or where information is singular."""
    for row in range(len(step)):
        for _ in range(2000):
            change = 0.0
            for at in range(step.shape[1]):
                slope = gradient[row, at] - MIN_INFORMATION * step[row, at]
                for other in range(step.shape[1]):
                    slope -= information[row, at, other] * step[row, other]
                if abs(slope) > MIN_INFORMATION:
                    moved = step[row, at] + slope / (information[row, at, at] + MIN_INFORMATION)
                    moved = min(max(moved, low[row, at]), high[row, at])
                    change, step[row, at] = max(change, abs(moved - step[row, at])), moved
            if change < 1e-8:
                break
