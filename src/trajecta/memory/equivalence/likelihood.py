"""The exact likelihood of participants' choices.

Each participant's own trials and choices are replayed through the training rule, which gives the
chance of every comparison on every trial. A test trial reads the network as it stood then.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trajecta.arrays import Floats, Ints
from trajecta.errors import UserError
from trajecta.memory.compiling import kernel
from trajecta.memory.equivalence.choice import network_weights, trial_probabilities
from trajecta.memory.equivalence.parameters import SCALES, AgentParameters
from trajecta.memory.equivalence.responses import NONE, Responses
from trajecta.memory.equivalence.settings import MAX_WEIGHTS, AgentSettings
from trajecta.memory.equivalence.training import Replay, replay

TRAINING_PARAMETERS = ("beta_h", "gamma", "k")
MIN_PROBABILITY = 1e-100  # keeps the logarithm finite where the model rules a choice out
# The information that a rarer choice carries would swamp the rest, though it is never seen.
MIN_EXPECTED_PROBABILITY = 1e-4
DIFFERENCE = 1e-6  # on a parameter's scale, for its derivative


class Expansion(NamedTuple):
    """Each participant's log-likelihood to second order, on the parameters' scales."""

    value: Floats  # (participants,)
    gradient: Floats  # (participants, parameters)
    information: Floats  # (participants, parameters, parameters), Fisher's


class Likelihood:
    """Of `responses`, under the method and solver of `settings`."""

    def __init__(self, responses: Responses, settings: AgentSettings) -> None:
        self.responses, self.settings = responses, settings
        protocol, is_test = responses.protocol, responses.is_test
        delays = np.array([stage.delay or 0 for stage in protocol.stages])
        delays = delays[responses.stages] * responses.opens_stage
        # Test trials share a network until training or a delay changes it.
        changed = np.append(True, ~is_test[:-1]) | (delays > 0)
        changed[responses.starts[:-1]] = True
        networks = np.where(is_test, np.cumsum(is_test & changed) - 1, NONE)
        self._owners = responses.participants[is_test & changed]
        if len(self._owners) * len(protocol.stimuli) ** 2 > MAX_WEIGHTS:
            raise UserError(
                f"There are {len(self._owners):,} runs of test trials, and the limit is "
                f"{MAX_WEIGHTS // len(protocol.stimuli) ** 2:,}. Take fewer participants at once."
            )
        rewards = np.where(responses.correct, 1, -1) * responses.feedback
        self._replay = Replay(
            responses.starts,
            responses.samples,
            responses.comparisons,
            responses.chosen,
            rewards,
            delays,
            networks,
        )
        self._tests = np.flatnonzero(is_test)

    def probabilities(self, parameters: AgentParameters) -> Floats:
        """(trials, most shown): the chance of each comparison, given all that came before."""
        chances = np.zeros(self.responses.comparisons.shape)
        self._fill_tests(self._fill_training(parameters, chances), parameters, chances)
        return chances

    def __call__(self, parameters: AgentParameters) -> Floats:
        """(participants,): the log-likelihood of each one's choices."""
        return self._log_likelihood(self.probabilities(parameters))

    def expand(self, given: AgentParameters, names: Sequence[str], scaled: Floats) -> Expansion:
        """Around `scaled`, (participants, names). The other parameters are as `given`."""
        scales = [SCALES[name] for name in names]
        columns = zip(names, scales, scaled.T, strict=True)
        at = given._replace(**{name: scale.back(x).copy() for name, scale, x in columns})
        chances = np.zeros((1 + len(names), *self.responses.comparisons.shape))
        h_values = self._fill_training(at, chances[0])
        self._fill_tests(h_values, at, chances[0])
        highest = np.array([scale.forward(scale.high) for scale in scales])
        steps = np.where(scaled + DIFFERENCE > highest, -DIFFERENCE, DIFFERENCE)
        for name, x, moved in zip(names, (scaled + steps).T, chances[1:], strict=True):
            near = at._replace(**{name: SCALES[name].back(x).copy()})
            if name in TRAINING_PARAMETERS:
                self._fill_tests(self._fill_training(near, moved), near, moved)
            else:
                moved[:] = chances[0]
                self._fill_tests(h_values, near, moved)
        gradient, information = np.zeros(steps.shape), np.zeros((*steps.shape, len(names)))
        responses, slopes = self.responses, np.empty(len(names))
        _add_derivatives(
            responses.starts, responses.choices, chances, slopes, gradient, information
        )
        information /= steps[:, :, None] * steps[:, None]
        return Expansion(self._log_likelihood(chances[0]), gradient / steps, information)

    def _fill_training(self, parameters: AgentParameters, chances: Floats) -> Floats:
        stimuli = len(self.responses.protocol.stimuli)
        h_values = np.empty((len(self._owners), stimuli, stimuli))
        replay(self._replay, parameters, chances, h_values)
        return h_values

    def _fill_tests(self, h_values: Floats, parameters: AgentParameters, chances: Floats) -> None:
        owners, trials = parameters.take(self._owners), self._replay
        weights, _ = network_weights(h_values, self.settings, owners)
        trial_probabilities(
            weights,
            self._tests,
            trials.networks,
            trials.samples,
            trials.comparisons,
            self.settings.enhanced,
            owners.beta_t,
            chances,
        )

    def _log_likelihood(self, chances: Floats) -> Floats:
        total = np.zeros(len(self.responses.ids))
        _add_logs(self.responses.starts, self.responses.choices, chances, total)
        return total


@kernel
def _add_logs(starts: Ints, choices: Ints, chances: Floats, total: Floats) -> None:
    for person in range(len(total)):
        product = 1.0  # logarithms are slow, so one serves many trials
        for trial in range(starts[person], starts[person + 1]):
            if choices[trial] != NONE:
                product *= max(chances[trial, choices[trial]], MIN_PROBABILITY)
            if product < MIN_PROBABILITY:
                total[person] += math.log(product)
                product = 1.0
        total[person] += math.log(product)


@kernel
def _add_derivatives(
    starts: Ints,
    choices: Ints,
    chances: Floats,
    slopes: Floats,
    gradient: Floats,
    information: Floats,
) -> None:
    """Sum over trials, from `chances` at a point and then at a step along each parameter."""
    count = len(slopes)
    for person in range(len(gradient)):
        for trial in range(starts[person], starts[person + 1]):
            if choices[trial] == NONE:
                continue
            for place in range(chances.shape[2]):
                chance = chances[0, trial, place]
                weight = 1 / max(chance, MIN_EXPECTED_PROBABILITY)
                for row in range(count):
                    slopes[row] = slope = chances[1 + row, trial, place] - chance
                    if slope != 0:
                        for column in range(row + 1):
                            information[person, row, column] += weight * slope * slopes[column]
                        if place == choices[trial]:
                            gradient[person, row] += slope / max(
                                chance, abs(slope), MIN_PROBABILITY
                            )
        for row in range(count):
            for column in range(row):
                information[person, column, row] = information[person, row, column]
