"""The paper's algorithms in plain NumPy, on one directed adjacency matrix.

Each takes a cue and one number in [0, 1) a position, with which it settles that position's tie.
"""

import numpy as np


def edit_distance(cue, sequence, free_start, free_end):
    """The fewest wrong, missing or extra symbols in a cue, in which -1 matches any symbol."""
    row = [0 if free_start else used for used in range(len(sequence) + 1)]
    for given in cue:
        before, row = row, [row[0] + 1]
        for at, symbol in enumerate(sequence):
            row.append(
                min(before[at] + (given not in (-1, symbol)), before[at + 1] + 1, row[-1] + 1)
            )
    return min(row) if free_end else row[-1]


def damaged_cues(sequences, kinds, rng, anywhere, length=24, alphabet=256):
    """A fragment of each sequence, with one fault of each of `kinds` at random places."""
    cues = []
    for sequence in sequences:
        start = rng.integers(len(sequence) - length + 1) if anywhere else 0
        cue = sequence[start : start + length].tolist()
        places = rng.choice(length, len(kinds), replace=False).tolist()
        for at, kind in sorted(zip(places, kinds, strict=True), reverse=True):
            other = (cue[at] + int(rng.integers(1, alphabet))) % alphabet
            faults = {"wrong": [other], "gap": [-1], "missing": [], "extra": [other, cue[at]]}
            cue[at : at + 1] = faults[kind]
        cues.append(cue)
    return cues


class PlainNetwork:
    def __init__(self, sequences, clusters, alphabet, degree, feedback=0):
        self.c, self.l, self.r, self.r_forward = clusters, alphabet, degree, degree - feedback
        self.edges = np.zeros((clusters * alphabet, clusters * alphabet), bool)
        for sequence in sequences:
            nodes = self.nodes(np.arange(len(sequence)), sequence)
            for distance in range(1, degree + 1):
                earlier, later = nodes[:-distance], nodes[distance:]
                if distance <= self.r_forward:
                    self.edges[earlier, later] = True
                else:
                    self.edges[later, earlier] = True

    def nodes(self, positions, symbols):
        return positions % self.c * self.l + symbols

    def scores(self, path, position, others, edges):
        """Each symbol's number of `edges` from the symbols at the positions `others`."""
        first = position % self.c * self.l
        return edges[self.nodes(others, path[others]), first : first + self.l].sum(axis=0)

    def winners(self, path, position, unknown=0):
        others = np.arange(position - self.r, position - unknown)
        scores = self.scores(path, position, others, self.edges)
        return np.flatnonzero(scores == scores.max()), scores.max() == len(others)

    def winner(self, cue, draws):
        path = np.resize(cue, len(draws))
        for position in range(len(cue), len(path)):
            path[position] = pick(self.winners(path, position)[0], draws[position])
        return path

    def cache(self, cue, draws):
        path, caches, position = np.resize(cue, len(draws)), {}, len(cue)
        while position < len(path):
            candidates, full = self.winners(path, position)
            waiting = [earlier for earlier in caches if earlier < position and len(caches[earlier])]
            if waiting and not full:
                position = min(waiting)
                candidates = caches[position]
            path[position] = pick(candidates, draws[position])
            caches[position] = candidates[candidates != path[position]]
            caches.pop(position - self.r, None)
            position += 1
        return path

    def explore(self, cue, draws, lookahead=7):
        path = np.resize(cue, len(draws))
        for position in range(len(cue), len(path)):
            tied, ahead = self.nodes(position, self.winners(path, position)[0]), []
            for later in range(position + 1, min(position + lookahead + 1, len(path))):
                if len(tied) == 1:
                    break
                ahead.append(self.nodes(later, self.winners(path, later, later - position)[0]))
                linked = [n for n in tied if all(self.edges[n, nodes].any() for nodes in ahead)]
                in_cliques = [node for node in linked if self.leads_a_tournament(node, ahead)]
                tied = np.array(in_cliques or linked or tied)
                if not in_cliques:
                    break
            path[position] = pick(tied % self.l, draws[position])
        return path

    def leads_a_tournament(self, node, ahead):
        linked = [nodes[self.edges[node, nodes]] for nodes in ahead]
        return not ahead or any(self.leads_a_tournament(n, linked[1:]) for n in linked[0])

    def forward(self, cue, draws):
        path = np.resize(cue, len(draws))
        for position in range(len(cue), len(path)):
            near, far = np.split(position - np.arange(1, self.r + 1), [self.r_forward])
            path[position] = pick(self.two_phases(path, position, near, far), draws[position])
        return path

    def backward(self, cue, draws):
        path = np.resize(cue[::-1], len(draws))[::-1]
        for position in reversed(range(len(path) - len(cue))):
            near, far = np.split(position + np.arange(1, self.r + 1), [self.r_forward])
            path[position] = pick(self.two_phases(path, position, far, near), draws[~position])
        return path

    def two_phases(self, path, position, inputs, outputs):
        scores = self.scores(path, position, inputs, self.edges)
        tied = np.flatnonzero(scores == scores.max())
        if len(tied) == 1:
            return tied
        scores = self.scores(path, position, outputs, self.edges.T)[tied]
        return tied[scores == scores.max()]

    def full_score_paths(self, cue, length):
        """Every way to go on from the cue, in order: what search chooses among."""
        paths, unfinished = [], [np.asarray(cue)]
        while unfinished:
            path = unfinished.pop()
            if len(path) == length:
                paths.append(path)
                continue
            candidates, full = self.winners(path, len(path))
            if full:
                unfinished.extend(np.append(path, symbol) for symbol in candidates[::-1])
        return paths


def pick(candidates, draw):
    return candidates[int(draw * len(candidates))]
