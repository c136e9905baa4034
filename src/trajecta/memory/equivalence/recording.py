"""Simulated agents' responses, trial by trial."""

from dataclasses import replace

import numpy as np

from trajecta.arrays import Ints
from trajecta.errors import UserError
from trajecta.memory.equivalence.likelihood import Likelihood
from trajecta.memory.equivalence.parameters import agent_parameters
from trajecta.memory.equivalence.responses import AGENT_ID, MAX_CHOICES, NONE, Responses
from trajecta.memory.equivalence.settings import AgentSettings
from trajecta.memory.equivalence.training import LOG_COLUMNS, agent_seeds, make_schedule, train


def count_trials(settings: AgentSettings) -> Ints:
    """(agents,): how many trials `simulate_responses` would give for each."""
    schedule, parameters = make_schedule(settings.protocol.with_test()), agent_parameters(settings)
    blocks = train(schedule, parameters, agent_seeds(settings), settings.max_blocks).blocks
    (failed,) = np.nonzero(blocks[:, -1] == 0)
    blocks[failed, np.count_nonzero(blocks[failed], axis=1)] = settings.max_blocks
    trials: Ints = blocks @ schedule.stages[:, 1]
    return trials


def simulate_responses(settings: AgentSettings, group: str = "") -> Responses:
    """The trials of the very agents that `simulate` trains, including those that fail a stage.

    A protocol with no test stage ends with one trial of every relation in every class.
    """
    protocol, parameters = settings.protocol.with_test(), agent_parameters(settings)
    starts = np.append(0, count_trials(settings).cumsum())
    shown = max(map(protocol.shown, protocol.stages))
    if starts[-1] * shown > MAX_CHOICES:
        raise UserError(
            f"These agents take {starts[-1]:,} trials, and the limit is {MAX_CHOICES // shown:,}. "
            "Lower agents or max_blocks."
        )
    unused = len(protocol.stimuli)  # sorts after every stimulus
    log = np.full((starts[-1], LOG_COLUMNS + shown), unused, np.int16)
    train(make_schedule(protocol), parameters, agent_seeds(settings), settings.max_blocks, log)

    stages, samples, chosen, feedback = log[:, :LOG_COLUMNS].T.astype(np.int64, order="C")
    comparisons = np.sort(log[:, LOG_COLUMNS:].astype(np.int64), axis=1)
    comparisons[comparisons == unused] = NONE
    choices = (comparisons == chosen[:, None]).argmax(axis=1)
    prefix = f"{group}_" if group else ""
    ids = np.array([prefix + AGENT_ID.format(number + 1) for number in range(settings.agents)])
    groups = np.full(len(ids), group)
    responses = Responses(
        protocol, ids, groups, starts, stages, samples, comparisons, choices, feedback > 0
    )

    # A test teaches nothing, so its choices can be drawn afterwards.
    tests = responses.is_test
    chances = Likelihood(responses, settings).probabilities(parameters)[tests].cumsum(axis=1)
    draws = np.random.default_rng([settings.seed, 2]).random((len(chances), 1))
    choices[tests] = (chances <= draws * chances[:, -1:]).sum(axis=1)
    return replace(responses, choices=choices)
