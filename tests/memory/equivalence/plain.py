"""The model in plain NumPy, vectorised over agents, on the same random streams as the kernels."""

import itertools

import numpy as np

from trajecta.memory.equivalence.training import agent_seeds


def softmax(scores):
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def draw(state):
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ state >> 30) * 0xBF58476D1CE4E5B9
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB
    bits ^= bits >> 31
    return (bits >> 32) / 2**32, (bits & 0xFFFFFFFF) / 2**32


def swap_in(rows, place, uniform):
    """One step of a Fisher-Yates shuffle in every row."""
    each, other = np.arange(len(rows)), place + (uniform * (rows.shape[1] - place)).astype(int)
    rows[each, place], rows[each, other] = rows[each, other], rows[each, place]


def run_block(h, linked, state, trials, shown, settings):
    members, each, correct = settings.protocol.members, np.arange(len(h)), 0
    for turn in range(trials.shape[1]):
        shuffle, chance = draw(state)
        swap_in(trials, turn, shuffle)
        sample_category, category, member = trials[:, turn].T
        sample = sample_category * members + member
        offered = np.tile(np.arange(members), (len(h), 1))
        offered[each, member], offered[:, 0] = 0, member
        for place in range(1, shown if shown < members else 0):
            swap_in(offered, place, draw(state)[0])
        offered = category[:, None] * members + offered[:, :shown]

        agent, place = np.nonzero(~linked[each[:, None], sample[:, None], offered])
        for link in (sample[agent], offered[agent, place]), (offered[agent, place], sample[agent]):
            h[agent, *link], linked[agent, *link] = 1, True
        chances = softmax(settings.beta_h * h[each[:, None], sample[:, None], offered])
        choice = (chances.cumsum(axis=1) <= chance[:, None]).sum(axis=1)
        reward = np.where(choice == 0, 1, -1)
        h *= 1 - settings.gamma
        h[each, sample, offered[each, choice]] += reward
        h[each, offered[each, choice], sample] += settings.k * reward
        correct += choice == 0
    return correct / trials.shape[1]


def train(settings):
    protocol, state = settings.protocol, agent_seeds(settings)
    h = np.zeros((settings.agents, len(protocol.stimuli), len(protocol.stimuli)))
    linked = np.zeros(h.shape, bool)
    blocks = np.zeros((settings.agents, len(protocol.stages)), int)
    going = np.arange(settings.agents)
    for number, stage in enumerate(protocol.stages):
        listed = [pair[:3] for pair in protocol.pairs(stage) for _ in range(pair.trials)]
        trials = np.tile(listed, (settings.agents, 1, 1))
        for block in range(1, settings.max_blocks + 1):
            if not len(going):
                break
            parts = h[going], linked[going], state[going], trials[going]
            score = run_block(*parts, protocol.shown(stage), settings)
            h[going], linked[going], state[going], trials[going] = parts
            passed = score >= (stage.mastery or protocol.mastery)
            blocks[going[passed], number] = block
            going = going[~passed]
        going = np.flatnonzero(blocks[:, number])
    return h[going], blocks


def transitions(h, beta_h):
    scores, diagonal = np.where(h != 0, beta_h * h, -np.inf), np.arange(h.shape[1])
    scores[:, diagonal, diagonal] = np.nan_to_num(scores.max(axis=2), neginf=0)
    return softmax(scores)


def enhance(p, settings):
    step, alpha = p, settings.alpha
    if settings.method == "symmetric":
        step = np.einsum("aik,ajk,ak->aij", p, p, 1 / p.sum(axis=1), optimize=True)
    return (1 - alpha) * step @ np.linalg.inv(np.eye(p.shape[1]) - alpha * step @ step)


def accuracy(weights, settings):
    """Over every possible set of foils."""
    protocol = settings.protocol
    members, categories = protocol.members, len(protocol.categories)
    weights = weights.reshape(-1, categories, members, categories, members)
    right = []
    for member in range(protocol.classes):
        others = [other for other in range(members) if other != member]
        for foils in itertools.combinations(others, protocol.shown() - 1):
            shown = weights[:, :, member][..., [member, *foils]]
            total = shown.sum(axis=-1, keepdims=True)
            right.append(softmax(settings.beta_t * shown / np.where(total > 0, total, 1))[..., 0])
    return np.mean(right, axis=0)


def log_likelihood(responses, settings):
    """Each participant's, with all of them taking their n-th trial at once."""
    protocol, lengths = responses.protocol, np.diff(responses.starts)
    is_test = np.array([bool(stage.test) for stage in protocol.stages])
    delays = np.array([stage.delay or 0 for stage in protocol.stages])
    h = np.zeros((len(lengths), len(protocol.stimuli), len(protocol.stimuli)))
    linked, weights, total = np.zeros(h.shape, bool), h.copy(), np.zeros(len(h))
    stage_before = np.full(len(h), -1)
    for turn in range(lengths.max()):
        who = np.flatnonzero(lengths > turn)
        at = responses.starts[who] + turn
        stage, sample, shown = (
            responses.stages[at],
            responses.samples[at],
            responses.comparisons[at],
        )
        choice, testing, entering = (
            responses.choices[at],
            is_test[stage],
            stage != stage_before[who],
        )
        stage_before[who] = stage
        if entering.any():
            h[who[entering]] *= ((1 - settings.gamma) ** delays[stage[entering]])[:, None, None]
        if len(tested := who[entering & testing]):
            weights[tested] = enhance(transitions(h[tested], settings.beta_h), settings)

        cells = who[:, None], sample[:, None], shown
        row, place = np.nonzero(~linked[cells] & (shown >= 0) & ~testing[:, None])
        for link in (sample[row], shown[row, place]), (shown[row, place], sample[row]):
            h[who[row], *link], linked[who[row], *link] = 1, True
        scores = settings.beta_h * h[cells]
        if testing.any():
            strengths = weights[cells] * (shown >= 0)
            shares = strengths / np.maximum(strengths.sum(axis=1, keepdims=True), 1e-300)
            scores[testing] = settings.beta_t * shares[testing]
        chances, each = softmax(np.where(shown >= 0, scores, -np.inf)), np.arange(len(who))
        total[who] += np.log(np.where(choice >= 0, chances[each, choice], 1))

        chosen, retention = shown[each, choice], np.ones(len(h))
        reward = np.where(chosen % protocol.members == sample % protocol.members, 1, -1)
        reward *= responses.feedback[at] & (choice >= 0)
        retention[who[~testing]] = 1 - settings.gamma
        h *= retention[:, None, None]
        h[who, sample, chosen] += reward
        h[who, chosen, sample] += settings.k * reward
    return total


def simulate(settings):
    h, blocks = train(settings)
    return blocks, accuracy(enhance(transitions(h, settings.beta_h), settings), settings)
