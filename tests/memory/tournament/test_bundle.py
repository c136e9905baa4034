import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from trajecta.bundle.store import make_bundle, read_bundle
from trajecta.errors import UserError
from trajecta.memory import TournamentMemory
from trajecta.memory.tournament.bundle import (
    GRAPH,
    RecallRequest,
    SmallSimulation,
    StoredMemory,
    run_simulation,
)
from trajecta.memory.tournament.export import bundle_memory
from trajecta.memory.tournament.folder import finish_storing, store_files

FIRST, SECOND = "The first line that was ever stored.", "A second line, added some days later."


def bundled(memory, sequences):
    memory.store(sequences)
    return bundle_memory(memory, "symbols", sequences, simulated=True, metrics={}, parameters={})


def store_line(folder, line, **settings):
    path = folder.parent / f"{len(line)}.txt"
    path.write_text(line)
    return store_files(folder, [path], settings)


def recall(folder, *cues, **options):
    return StoredMemory(read_bundle(folder)).recall(RecallRequest(cues=list(cues), **options))


@pytest.mark.parametrize("precoding", [False, True])
@pytest.mark.parametrize(
    ("dimensions", "stored"), [((20, 256, 12), 4000), ((7, 70, 4), 150), ((3, 5, 1), 1)]
)
def test_the_graph_is_winner_retrieval_in_plain_onnxruntime(dimensions, stored, precoding):
    _, alphabet, degree = dimensions
    sequences = np.random.default_rng(0).integers(alphabet, size=(3 * stored, 70))
    memory = TournamentMemory(*dimensions, precoding=precoding)
    bundle = bundled(memory, sequences[: 2 * stored + stored // 2])
    onnx.checker.check_model(bundle.files[GRAPH], full_check=True)
    session = onnxruntime.InferenceSession(bundle.files[GRAPH])

    for known in (degree, degree + 5):
        cues = np.vstack([sequences[:15], sequences[-3:]])[:, :known]  # the last are not stored
        (recalled,) = session.run(["sequences"], {"cues": cues, "length": np.array(70)})
        expected = memory.recall(cues, 70, "winner", seed=None).sequences
        np.testing.assert_array_equal(recalled, expected)
    assert bundle.manifest.parity_error == 0
    assert list(bundle.files) == [GRAPH]
    np.testing.assert_array_equal(StoredMemory(bundle).network.links, memory.links)


def test_winner_undoes_precoding(tmp_path):
    store_line(tmp_path / "memory", FIRST)
    (answer,) = recall(tmp_path / "memory", FIRST[:12], method="winner")
    assert (answer["status"], answer["sequence"]) == ("unchecked", FIRST)


def test_a_request_may_have_gaps_and_errors(tmp_path):
    store_line(tmp_path / "memory", FIRST)
    cues = "fir*t line thet was", [*b"first line ", None, *b"het was"]
    for answer in recall(tmp_path / "memory", *cues, gap="*", errors=2):
        assert (answer["status"], answer["sequence"], answer["errors"]) == ("verified", FIRST, 1)


def test_only_a_settled_answer_is_given_as_the_sequence(tmp_path):
    lines = ["The same opening, one end", "The same opening, another end"]
    store_line(tmp_path / "memory", "\n".join(lines))
    shared, own, never = recall(tmp_path / "memory", "same opening", "opening, one", "never stored")
    assert (shared["status"], shared["sequence"]) == ("ambiguous", None)
    assert set(shared["candidates"]) == set(lines)
    assert (own["status"], own["sequence"]) == ("verified", lines[0])
    assert (never["status"], never["sequence"], never["candidates"]) == ("not_found", None, [])
    json.dumps([shared, own, never])


@pytest.mark.parametrize(
    ("cues", "options", "message"),
    [
        (["short"], {}, "Give at least 12"),
        ([[256] * 12], {}, "outside the alphabet"),
        ([[10**30] * 12], {}, "from 0 to 255"),
        (["\ud800" * 12], {}, "valid"),
        ([FIRST], {"length": 1000}, "at most 36"),
        ([FIRST * 2000], {}, "Shorten the cues"),
        ([FIRST] * 101, {}, "at most 100"),
    ],
)
def test_bad_requests_are_refused(tmp_path, cues, options, message):
    store_line(tmp_path / "memory", FIRST)
    memory = StoredMemory(read_bundle(tmp_path / "memory"))
    with pytest.raises(UserError, match=message):
        memory.recall(RecallRequest.parse({"cues": cues, **options}, "request"))


def test_other_bundles_are_refused():
    bundle = bundled(TournamentMemory(4, 8, 2), [[1, 2, 3]])
    newer = {"contract": bundle.manifest.contract | {"coding_version": 2}}
    for changes, message in (({"kind": "risk"}, "not a tournament"), (newer, "Upgrade")):
        with pytest.raises(UserError, match=message):
            StoredMemory(make_bundle(replace(bundle.manifest, **changes), bundle.files))


def test_a_users_memory_is_marked_as_theirs_and_kept_from_git(tmp_path):
    store_line(tmp_path / "memory", FIRST)
    manifest = read_bundle(tmp_path / "memory").manifest
    assert (manifest.holds_rows, manifest.simulated) == (True, False)
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    status = subprocess.check_output(["git", "status", "--short", "memory"], cwd=tmp_path)
    assert status == b""


@pytest.mark.parametrize(
    ("call", "turn"),
    [("write_bytes", 1), ("replace", 0), ("replace", 1), ("replace", 2), ("rmdir", 0)],
)
def test_an_interrupted_store_loses_nothing(tmp_path, monkeypatch, call, turn):
    folder, real, calls = tmp_path / "memory", getattr(Path, call), iter(range(99))
    store_line(folder, FIRST)

    def interrupted(*arguments):
        if next(calls) == turn:
            raise KeyboardInterrupt
        return real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Path, call, interrupted)
        with pytest.raises(KeyboardInterrupt):
            store_line(folder, SECOND)
    finish_storing(folder)
    assert recall(folder, FIRST[:12])[0]["sequence"] == FIRST
    assert store_line(folder, SECOND)["stored"] == 2
    assert recall(folder, SECOND[:12])[0]["sequence"] == SECOND


def test_stores_at_the_same_time_all_count(tmp_path):
    lines = [f"Line {number} of several" + "." * number for number in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda line: store_line(tmp_path / "memory", line), lines))
    assert [answer["sequence"] for answer in recall(tmp_path / "memory", *lines)] == lines


def test_serving_needs_neither_the_builder_nor_plots(tmp_path):
    store_line(tmp_path / "memory", FIRST)
    script = f"""
import sys, pathlib
from trajecta.bundle import store
from trajecta.memory.tournament import bundle as tournament
memory = tournament.StoredMemory(store.read_bundle(pathlib.Path(sys.argv[1])))
print(memory.recall(tournament.RecallRequest(cues=[{FIRST[9:25]!r}]))[0]["sequence"])
print(sorted({{"onnx", "matplotlib", "pandas", "trajecta.memory.equivalence"}} & set(sys.modules)))
"""
    printed = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "memory"], text=True
    )
    assert printed.splitlines() == [FIRST, "[]"]


def test_a_small_simulation_depends_on_its_seed_alone():
    first, again, other = (run_simulation(SmallSimulation(seed=seed)) for seed in (1, 1, 2))
    assert json.dumps(first) == json.dumps(again) != json.dumps(other)


@pytest.mark.parametrize(
    "options",
    [
        {"stored": 30_000},
        {"alphabet": 1024},
        {"trials": 300},
        {"budget": 10**9},
        {"alphabet": 512, "trials": 200},
    ],
)
def test_a_large_simulation_is_refused(options):
    with pytest.raises(UserError, match="the limit is"):
        SmallSimulation.parse(options, "request")


def test_a_slow_simulation_is_stopped():
    with pytest.raises(UserError, match="passed its limit"):
        run_simulation(SmallSimulation(stored=10), seconds=0)
