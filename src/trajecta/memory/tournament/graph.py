"""Winner retrieval as an ONNX graph, which also holds the links."""

import numpy as np
from onnx import numpy_helper, parser

from trajecta.memory.tournament.network import TournamentMemory

# One turn of the loop a position. `window` holds the last r stored symbols, the newest first.
# Looking the cues up in `symbols` makes one that is too large an error.
WINNER = """
<ir_version: 10, opset_import: ["" : 18], producer_name: "trajecta">
winner (int64[n, known] cues, int64 length)
    => (int64[n, positions] sequences, uint8[rows, row_bytes] links)
{
    links = Identity(weights)
    checked = Gather(symbols, cues)
    count = Shape<end = 1>(cues)
    cue_shape = Shape(cues)
    cue_length = Gather(cue_shape, one)
    last_given = Sub(cue_length, one)
    column = Concat<axis = 0>(count, second)
    first_state = Expand(zero, column)
    first_window = Mul(first_state, blocks)
    last_window, last_state, columns = Loop(length, , first_window, first_state) <
        body = position (int64 t, bool going, int64[n, degree] window, int64[n, 1] state)
            => (bool going_on, int64[n, degree] next_window, int64[n, 1] next_state,
                int64[n] symbol)
        {
            going_on = Identity(going)
            cluster = Mod(t, clusters)
            cluster_start = Mul(cluster, rows_per_cluster)
            starts = Add(cluster_start, blocks)
            row_numbers = Add(starts, window)
            packed = Gather(weights, row_numbers)
            byte_values = Cast<to = 6>(packed)
            flags = Gather(bits_of_byte, byte_values)
            sums = ReduceSum<keepdims = 0>(flags, second)
            scores = Flatten(sums)
            best = ArgMax<axis = 1>(scores)

            place = Min(t, last_given)
            places = Unsqueeze(place, first)
            given = Gather<axis = 1>(checked, places)
            unkeyed = Sub(best, state)
            guess = Mod(unkeyed, alphabet)
            in_cue = Less(t, cue_length)
            plain = Where(in_cue, given, guess)
            symbol = Squeeze(plain, second)

            keyed = Add(plain, state)
            coded = Mod(keyed, alphabet)
            longer = Concat<axis = 1>(coded, window)
            next_window = Slice(longer, first, last, second)
            shift = Mul(plain, alphabet)
            shifted = Add(state, shift)
            moved = Mod(shifted, states)
            narrow_state = Gather(table, moved)
            next_state = Cast<to = 7>(narrow_state)
        }
    >
    sequences = Transpose(columns)
}
"""


def winner_graph(memory: TournamentMemory) -> bytes:
    """`cues` and `length` in; `sequences`, with ties to the lowest symbol, and `links` out."""
    clusters, degree, alphabet, words = memory.layout.shape
    every_byte = np.arange(256, dtype=np.uint8)[:, None]
    constants = {
        "weights": memory.links.view(np.uint8).reshape(-1, 8 * words),
        "table": memory.table,
        "bits_of_byte": np.unpackbits(every_byte, axis=1, bitorder="little").astype(np.int32),
        "symbols": np.arange(alphabet),
        "blocks": np.arange(degree) * alphabet,
        "rows_per_cluster": degree * alphabet,
        "clusters": clusters,
        "alphabet": alphabet,
        "states": len(memory.table),
        "zero": 0,
        "one": 1,
        "first": [0],
        "second": [1],
        "last": [-1],
    }
    model = parser.parse_model(WINNER)
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()
    )
    graph: bytes = model.SerializeToString()
    return graph
