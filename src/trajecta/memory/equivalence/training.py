"""The training phase: agents learn links between stimuli from reward (Eq. 2.1 to 2.3)."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from trajecta.arrays import Floats, Ints
from trajecta.memory.equivalence.protocol import Protocol
from trajecta.memory.equivalence.settings import Simulation

SMALLEST_SCALE = 1e-100
_STEP = np.uint64(0x9E3779B97F4A7C15)


class Schedule(NamedTuple):
    """A protocol as arrays."""

    trials: Ints  # (all stages' trials, 3): sample, first stimulus of the comparisons, class
    stages: Ints  # (stages, 4): first trial, trials, correct answers needed, comparisons shown
    members: int
    stimuli: int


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
        stages.append((first, size, needed, protocol.shown(stage)))
    # Unsigned indices spare the kernel its checks for negative ones.
    return Schedule(np.array(trials, np.uint32), np.array(stages), members, len(protocol.stimuli))


def agent_seeds(settings: Simulation) -> Ints:
    """One stream an agent, so that no result depends on how agents are shared among threads."""
    return np.random.default_rng(settings.seed).integers(
        2**64, size=settings.agents, dtype=np.uint64
    )


def train(schedule: Schedule, settings: Simulation, seeds: Ints) -> tuple[Floats, Ints]:
    """Each agent's h-values (agents, stimuli, stimuli) and blocks (agents, stages).

    An agent stops at the first stage that it fails. From there on its blocks are 0.
    """
    h_values = np.zeros((len(seeds), schedule.stimuli, schedule.stimuli))
    blocks = np.zeros((len(seeds), len(schedule.stages)), np.int64)
    _train(
        schedule.trials,
        schedule.stages,
        seeds,
        1 - settings.gamma,
        settings.k,
        settings.beta_h,
        settings.max_blocks,
        h_values,
        blocks,
        np.zeros(h_values.shape, np.bool_),
        np.empty(len(schedule.trials), np.uint32),
        np.empty(schedule.members, np.uint32),
        np.empty(schedule.members),
    )
    return h_values, blocks


@njit(cache=True, nogil=True)
def _draw(state: np.uint64) -> tuple[float, float]:
    """Two uniform numbers in [0, 1): the halves of SplitMix64's output."""
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return float(np.uint32(bits >> np.uint64(32))) / 2**32, float(np.uint32(bits)) / 2**32


@njit(cache=True, nogil=True, error_model="numpy")
def _train(
    trials: Ints,
    stages: Ints,
    seeds: Ints,
    retention: float,
    k: float,
    beta: float,
    max_blocks: int,
    h: Floats,
    blocks: Ints,
    linked: Ints,
    order: Ints,
    offered: Ints,
    odds: Floats,
) -> None:
    """The true h-values are `scale * h`, so one multiplication decays every link.

    The last four arguments are scratch space; making it here would double the time to compile.
    """
    members, stimuli = len(offered), h.shape[1]
    for agent in range(len(seeds)):
        state, scale = seeds[agent], 1.0
        for stage in range(len(stages)):
            size, needed, shown = stages[stage, 1], stages[stage, 2], stages[stage, 3]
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

                    rival = -np.inf
                    for place in range(shown):
                        comparison = offered[place]
                        if not linked[agent, sample, comparison]:
                            linked[agent, sample, comparison] = True
                            linked[agent, comparison, sample] = True
                            h[agent, sample, comparison] = h[agent, comparison, sample] = 1 / scale
                        odds[place] = h[agent, sample, comparison]
                        rival = max(rival, odds[place]) if place else rival

                    # (1 + x/8)^8 is at most e^x, which settles most trials with no exponential.
                    choice = 0
                    lead = max(0.0, 1 + beta * scale * (odds[0] - rival) / 8) ** 8
                    if chance * (shown - 1) >= (1 - chance) * lead:
                        largest, total = max(odds[0], rival), 0.0
                        for place in range(shown):
                            total += math.exp(beta * scale * (odds[place] - largest))
                            odds[place] = total
                        for place in range(shown - 1):
                            choice += odds[place] <= chance * total
                    correct += choice == 0

                    scale *= retention
                    reward = (1 if choice == 0 else -1) / scale
                    h[agent, sample, offered[choice]] += reward
                    h[agent, offered[choice], sample] += k * reward
                    if scale < SMALLEST_SCALE:
                        _rescale(h, agent, stimuli, scale)
                        scale = 1.0
                if correct >= needed:
                    blocks[agent, stage] = block + 1
                    break
            if blocks[agent, stage] == 0:
                break
        _rescale(h, agent, stimuli, scale)


@njit(cache=True, nogil=True)
def _rescale(h: Floats, agent: int, stimuli: int, scale: float) -> None:
    for row in range(stimuli):
        for column in range(stimuli):
            h[agent, row, column] *= scale
