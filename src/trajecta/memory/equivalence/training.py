"""The training phase: agents learn links between stimuli from reward (Eq. 2.1 to 2.3)."""

import math
from typing import NamedTuple

import numpy as np

from trajecta.arrays import Floats, Ints, Mask
from trajecta.memory.compiling import kernel, step
from trajecta.memory.equivalence.parameters import AgentParameters
from trajecta.memory.equivalence.protocol import Protocol
from trajecta.memory.equivalence.settings import AgentSettings

MIN_SCALE = 1e-100
LOG_COLUMNS = 4  # stage, sample, choice and feedback; the comparisons follow
_STEP = np.uint64(0x9E3779B97F4A7C15)

Index = int | np.uint64


class Schedule(NamedTuple):
    """A protocol as arrays."""

    trials: Ints  # (all stages' trials, 3): sample, first stimulus of the comparisons, class
    stages: Ints  # (stages, 6): first trial, trials, right answers needed, shown, is a test, delay
    feedback: Floats  # (stages,): each trial's chance of it
    members: int
    stimuli: int


class Training(NamedTuple):
    h_values: Floats  # (agents, stimuli, stimuli), after the last stage
    blocks: Ints  # (agents, stages); 0 from the first stage that the agent failed
    h_at_tests: Floats  # (agents, test stages, stimuli, stimuli)


class Replay(NamedTuple):
    """Participants' trials, one participant after another."""

    starts: Ints  # each participant's first trial, and then the number of trials
    samples: Ints
    comparisons: Ints  # (trials, most shown), padded with -1
    chosen: Ints  # the stimulus, or -1 for no response
    rewards: Ints  # 1, -1, or 0 without feedback
    delays: Ints  # before the trial
    networks: Ints  # which h-values a test trial reads, or -1 in training


def make_schedule(protocol: Protocol) -> Schedule:
    members = protocol.members
    trials: list[tuple[int, int, int]] = []
    stages = []
    for stage in protocol.stages:
        first = len(trials)
        for sample, comparison, member, count in protocol.pairs(stage):
            trials += [(sample * members + member, comparison * members, member)] * count
        size = len(trials) - first
        # Rounding first keeps a product such as 0.56 x 25 from asking for one more.
        needed = math.ceil(round((stage.mastery or protocol.mastery) * size, 9))
        is_test, shown = bool(stage.test), protocol.shown(stage)
        stages.append((first, size, 0 if is_test else needed, shown, is_test, stage.delay or 0))
    feedback = np.array([stage.feedback_chance for stage in protocol.stages])
    # Unsigned indices spare the kernel its checks for negative ones.
    return Schedule(
        np.array(trials, np.uint32), np.array(stages), feedback, members, len(protocol.stimuli)
    )


def agent_seeds(settings: AgentSettings) -> Ints:
    """A seed for each agent, so that no result depends on how agents are shared among threads."""
    return np.random.default_rng(settings.seed).integers(
        2**64, size=settings.agents, dtype=np.uint64
    )


def train(
    schedule: Schedule,
    parameters: AgentParameters,
    seeds: Ints,
    max_blocks: int,
    log: Ints | None = None,
) -> Training:
    """Take each agent through the stages, up to the first that it fails.

    `log`, if given, gets a row for each trial. The choices in test stages are left out of it.
    """
    agents, stimuli = len(seeds), schedule.stimuli
    tests = schedule.stages[:, 4].sum()
    training = Training(
        np.zeros((agents, stimuli, stimuli)),
        np.zeros((agents, len(schedule.stages)), np.int64),
        np.zeros((agents, tests, stimuli, stimuli)),
    )
    _train(
        schedule,
        parameters,
        seeds,
        max_blocks,
        training,
        np.empty((0, 0), np.int16) if log is None else log,
        np.empty((stimuli, stimuli), np.bool_),
        np.empty(len(schedule.trials), np.uint32),
        np.empty(schedule.members, np.uint32),
        np.empty(schedule.members),
    )
    return training


def replay(trials: Replay, parameters: AgentParameters, chances: Floats, tested: Floats) -> None:
    """Learn from participants' own choices, by the rule that trains the agents.

    Fills `chances`, shaped as the comparisons, for training trials, and `tested` with the h-values
    that test trials read.
    """
    shape = tested.shape[1:]
    _replay(trials, parameters, chances, tested, np.empty(shape), np.empty(shape, np.bool_))


@step
def _draw(state: np.uint64) -> tuple[float, float]:
    """Two uniform numbers in [0, 1): the halves of SplitMix64's output."""
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return float(np.uint32(bits >> np.uint64(32))) / 2**32, float(np.uint32(bits)) / 2**32


# In what follows the true h-values are `scale * h`, so one multiplication decays every link.


@step
def _clear(h: Floats, linked: Mask) -> None:
    for row in range(len(h)):
        for column in range(len(h)):
            h[row, column], linked[row, column] = 0.0, False


@step
def _rescale(h: Floats, scale: float, scaled: Floats) -> None:
    for row in range(len(h)):
        for column in range(len(h)):
            scaled[row, column] = h[row, column] * scale


@step
def _show(h: Floats, linked: Mask, scale: float, sample: Index, comparison: Index) -> float:
    """The link's entry in `h`. It starts with an h-value of 1, both ways, when first shown."""
    if not linked[sample, comparison]:
        linked[sample, comparison] = linked[comparison, sample] = True
        h[sample, comparison] = h[comparison, sample] = 1 / scale
    return float(h[sample, comparison])


@step
def _learn(
    h: Floats, scale: float, retention: float, k: float, sample: Index, chosen: Index, reward: int
) -> float:
    """Decay every link, reward the chosen one and its reverse, and return the new scale."""
    scale *= retention
    change = reward / scale
    h[sample, chosen] += change
    h[chosen, sample] += k * change
    if scale < MIN_SCALE:
        _rescale(h, scale, h)
        return 1.0
    return scale


@kernel
def _train(
    schedule: Schedule,
    parameters: AgentParameters,
    seeds: Ints,
    max_blocks: int,
    training: Training,
    log: Ints,
    linked: Mask,
    order: Ints,
    offered: Ints,
    odds: Floats,
) -> None:
    """The last four arguments are scratch space."""
    trials, stages, members, logged = schedule.trials, schedule.stages, len(offered), 0
    for agent in range(len(seeds)):
        h, state, scale, tests = training.h_values[agent], seeds[agent], 1.0, 0
        beta, k = parameters.beta_h[agent], parameters.k[agent]
        retention = 1 - parameters.gamma[agent]
        _clear(h, linked)
        for stage in range(len(stages)):
            size, needed, shown = stages[stage, 1], stages[stage, 2], stages[stage, 3]
            is_test, delay, feedback = stages[stage, 4], stages[stage, 5], schedule.feedback[stage]
            if delay:
                _rescale(h, scale * retention**delay, h)
                scale = 1.0
            if is_test:
                _rescale(h, scale, training.h_at_tests[agent, tests])
                tests += 1
            for turn in range(size):
                order[turn] = stages[stage, 0] + turn
            for block in range(max_blocks):
                correct = 0
                for turn in range(size):
                    state += _STEP
                    shuffle, chance = _draw(state)
                    other = turn + int(shuffle * (size - turn))
                    trial = order[other]
                    order[other], order[turn] = order[turn], trial
                    sample, first, member = trials[trial, 0], trials[trial, 1], trials[trial, 2]

                    # The right answer comes first, then the foils.
                    for place in range(members):
                        offered[place] = first + place
                    offered[0], offered[member] = first + member, first
                    if shown < members:
                        for place in range(1, shown):
                            state += _STEP
                            other = place + int(_draw(state)[0] * (members - place))
                            offered[place], offered[other] = offered[other], offered[place]

                    choice = reward = 0
                    if not is_test:
                        for place in range(shown):
                            odds[place] = _show(h, linked, scale, sample, offered[place])
                        choice = _choose(odds, shown, beta * scale, chance)
                        correct += choice == 0
                        reward = 1 if choice == 0 else -1
                        if feedback < 1:
                            state += _STEP
                            reward *= _draw(state)[0] < feedback
                        scale = _learn(h, scale, retention, k, sample, offered[choice], reward)
                    if len(log):
                        log[logged, 0], log[logged, 1] = stage, sample
                        log[logged, 2], log[logged, 3] = offered[choice], reward != 0
                        for place in range(shown):
                            log[logged, LOG_COLUMNS + place] = offered[place]
                        logged += 1
                if correct >= needed:
                    training.blocks[agent, stage] = block + 1
                    break
            if training.blocks[agent, stage] == 0:
                break
        _rescale(h, scale, h)


@step
def _choose(odds: Floats, shown: int, beta: float, chance: float) -> int:
    """Draw from the softmax of `beta * odds`, by the uniform number `chance`."""
    rival, choice = -np.inf, 0
    for place in range(1, shown):
        rival = max(rival, odds[place])
    # (1 + x/8)^8 is at most e^x, which settles most trials with no exponential.
    lead = max(0.0, 1 + beta * (odds[0] - rival) / 8) ** 8
    if chance * (shown - 1) >= (1 - chance) * lead:
        largest, total = max(odds[0], rival), 0.0
        for place in range(shown):
            total += math.exp(beta * (odds[place] - largest))
            odds[place] = total
        for place in range(shown - 1):
            choice += odds[place] <= chance * total
    return choice


@kernel
def _replay(
    trials: Replay,
    parameters: AgentParameters,
    chances: Floats,
    tested: Floats,
    h: Floats,
    linked: Mask,
) -> None:
    """The last two arguments are scratch space."""
    starts, samples, comparisons, chosen, rewards, delays, networks = trials
    saved = -1
    for person in range(len(starts) - 1):
        beta, k = parameters.beta_h[person], parameters.k[person]
        retention, scale = 1 - parameters.gamma[person], 1.0
        _clear(h, linked)
        for trial in range(starts[person], starts[person + 1]):
            if delays[trial]:
                _rescale(h, scale * retention ** delays[trial], h)
                scale = 1.0
            if networks[trial] > saved:
                saved = networks[trial]
                _rescale(h, scale, tested[saved])
            if networks[trial] >= 0:
                continue
            row, odds = comparisons[trial], chances[trial]
            sample, shown, largest, total = np.uint64(samples[trial]), len(row), -np.inf, 0.0
            while row[shown - 1] < 0:
                shown -= 1
            for place in range(shown):
                odds[place] = _show(h, linked, scale, sample, np.uint64(row[place]))
                largest = max(largest, odds[place])
            for place in range(shown):
                odds[place] = math.exp(beta * scale * (odds[place] - largest))
                total += odds[place]
            for place in range(shown):
                odds[place] *= 1 / total
            reward = rewards[trial] if chosen[trial] >= 0 else 0
            scale = _learn(h, scale, retention, k, sample, max(chosen[trial], 0), reward)
