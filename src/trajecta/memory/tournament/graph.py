"""Winner retrieval as an ONNX graph, which also holds the links."""

import numpy as np
from onnx import numpy_helper, parser

from trajecta.memory.tournament.coding import FIRST_STATES
from trajecta.memory.tournament.network import TournamentMemory

# Both loops take one turn a position. `window` holds the last r stored symbols, the newest first.
# Its shape is (cues, precoding states tried, r), and that of `state` and `plain` ends in 1.
READ_ROWS = """
    going_on = Identity(going)
    cluster = Mod(t, clusters)
    cluster_start = Mul(cluster, rows_per_cluster)
    starts = Add(cluster_start, blocks)
    row_numbers = Add(starts, window)
    place = Min(t, last_given)
    given = Gather<axis = 1>(checked, place)
"""
ADVANCE = """
    keyed = Add(plain, state)
    coded = Mod(keyed, alphabet)
    longer = Concat<axis = -1>(coded, window)
    next_window = Slice(longer, first, last, last)
    shift = Mul(plain, alphabet)
    shifted = Add(state, shift)
    moved = Mod(shifted, states)
    narrow_state = Gather(table, moved)
    next_state = Cast<to = 7>(narrow_state)
"""
CARRIED_IN = "int64 t, bool going, int64[?, ?, ?] window, int64[?, ?, 1] state"
CARRIED_OUT = "bool going_on, int64[?, ?, ?] next_window, int64[?, ?, 1] next_state"

# The first loop finds the precoding state that gives each cue the most links, and the second
# recalls from it. Looking the cues up in `symbols` makes a symbol that is too large an error.
WINNER = f"""
<ir_version: 10, opset_import: ["" : 18], producer_name: "trajecta">
winner (int64[n, known] cues, int64 length)
    => (int64[n, positions] sequences, uint8[rows, row_bytes] links)
{{
    links = Identity(weights)
    link_bytes = Reshape(weights, last)
    checked = Gather(symbols, cues)
    cue_shape = Shape(cues)
    cue_length = Gather(cue_shape, one)
    last_given = Sub(cue_length, one)

    any_symbol = Gather<axis = 1>(checked, zero)
    zeros = Mul(any_symbol, zero)
    every_state = Add(zeros, first_states)
    every_window = Mul(every_state, no_symbols)
    no_links = Mul(every_state, zero)
    _window, _state, cue_links = Loop(cue_length, , every_window, every_state, no_links) <
        body = count_links ({CARRIED_IN}, int64[?, ?, 1] total)
            => ({CARRIED_OUT}, int64[?, ?, 1] next_total)
        {{
            {READ_ROWS}
            plain = Identity(given)
            {ADVANCE}
            row_starts = Mul(row_numbers, bytes_per_row)
            byte_in_row = Div(coded, eight)
            bit_in_byte = Mod(coded, eight)
            byte_numbers = Add(row_starts, byte_in_row)
            packed = Gather(link_bytes, byte_numbers)
            bit_numbers = Cast<to = 2>(bit_in_byte)
            lowered = BitShift<direction = "RIGHT">(packed, bit_numbers)
            wide = Cast<to = 7>(lowered)
            in_reach = Less(backs, t)
            mask = Cast<to = 7>(in_reach)
            flags = BitwiseAnd(wide, mask)
            found = ReduceSum(flags, last)
            next_total = Add(total, found)
        }}
    >
    first_state = ArgMax<axis = 1>(cue_links)

    first_window = Mul(first_state, no_symbols)
    _last_window, _last_state, columns = Loop(length, , first_window, first_state) <
        body = recall ({CARRIED_IN}) => ({CARRIED_OUT}, int64[?] symbol)
        {{
            {READ_ROWS}
            packed = Gather(weights, row_numbers)
            byte_values = Cast<to = 6>(packed)
            flags = Gather(bits_of_byte, byte_values)
            sums = ReduceSum<keepdims = 0>(flags, third)
            scores = Flatten(sums)
            best = ArgMax<axis = 1>(scores)
            best_coded = Unsqueeze(best, last)
            unkeyed = Sub(best_coded, state)
            guess = Mod(unkeyed, alphabet)
            in_cue = Less(t, cue_length)
            plain = Where(in_cue, given, guess)
            symbol = Reshape(plain, last)
            {ADVANCE}
        }}
    >
    sequences = Transpose(columns)
}}
"""


def winner_graph(memory: TournamentMemory) -> bytes:
    """An ONNX graph from `cues` and `length` to Winner's `sequences`, and to the `links`."""
    clusters, degree, alphabet, words = memory.layout.shape
    every_byte = np.arange(256, dtype=np.uint8)[:, None]
    constants = {
        "weights": memory.links.view(np.uint8).reshape(-1, 8 * words),
        "table": memory.table,
        "bits_of_byte": np.unpackbits(every_byte, axis=1, bitorder="little").astype(np.int32),
        "symbols": np.arange(alphabet)[:, None, None],
        "first_states": np.arange(min(len(memory.table), FIRST_STATES))[:, None],
        "no_symbols": np.zeros(degree, np.int64),
        "backs": np.arange(degree),
        "bytes_per_row": 8 * words,
        "blocks": np.arange(degree) * alphabet,
        "rows_per_cluster": degree * alphabet,
        "clusters": clusters,
        "alphabet": alphabet,
        "states": len(memory.table),
        "zero": 0,
        "one": 1,
        "eight": 8,
        "first": [0],
        "third": [2],
        "last": [-1],
    }
    model = parser.parse_model(WINNER)
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()
    )
    graph: bytes = model.SerializeToString()
    return graph
