import json
import re

import numpy as np
import pytest
from click.testing import CliRunner
from joblib import parallel_config

from trajecta.cli.main import main

LINES = ["Blåbær grow on the hills above the town.", "The ferry leaves the harbour at seven."]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, status=0):
    result = CliRunner().invoke(main, ["memory", *arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.output


@pytest.fixture
def store(tmp_path):
    def store(content, *options, status=0):
        (tmp_path / "input").write_bytes(content.encode() if isinstance(content, str) else content)
        return run("store", "input", "--model", "notes", *options, status=status)

    return store


def recall(*arguments, status=0):
    return run("recall", "--model", "notes", *arguments, status=status)


def test_a_cue_too_short_for_its_errors_is_named(store):
    store("cat\napple")
    refusal = recall("aple", "c_t", "--errors", "2", "--gap", "_", status=2)
    assert "Cue 2 has 2 symbols apart from its gaps" in refusal


def test_text_is_added_to_over_time_and_recalled_from_any_fragment(store):
    assert "Added 1 sequence to" in store(f"\n\n{LINES[0]}\n")
    second = store(LINES[1], "--json")
    assert (second["added"], second["stored"]) == (1, 2)
    assert store(LINES[1], "--json")["added"] == 0
    assert recall("hills above the", "The ferry leaves", "no such words here").splitlines() == [
        f"verified: {LINES[0]}",
        f"verified: {LINES[1]}",
        "not found: no stored sequence has this cue.",
        "If a cue may have typos, try --errors 2.",
    ]
    assert recall("hills above the", "--from-start").startswith("not found")
    assert run("info", "--model", "notes", "--json")["load"] == second["load"] > 0
    assert "2 sequences of text" in run("info", "--model", "notes")


def test_a_cue_may_have_typos_and_gaps(store):
    store("\n".join(LINES))
    assert recall("on teh hils above", "--errors", "3", "--json")[0]["errors"] == 3
    assert recall("leaves the harbor", "--errors", "2") == (
        f"verified (1 error in the cue): {LINES[1]}\n"
    )
    assert recall("le_ves t__ harbour", "--gap", "_") == f"verified: {LINES[1]}\n"


def test_a_word_list(store):
    store("a\nan\napple\napples\npineapple\nelephant\nhippopotamuses\n")
    words = ["a", "an", "apple", "hippopotamuses"]
    assert [answer["sequence"] for answer in recall(*words, "--json")] == words
    assert recall("eleph") == "verified: elephant\n"
    assert recall("elefant", "--errors", "2").endswith(": elephant\n")
    assert recall("zebra").startswith("not found")


def test_control_characters_never_reach_the_terminal(store):
    store(f"{LINES[1]}\x1b[2J\n{LINES[0] * 20}")
    assert recall("The ferry leaves") == f"verified: {LINES[1]}\\x1b[2J\n"
    for method in "winner", "cache", "explore":
        printed = recall("was never stored", "--method", method)
        assert "\\x" in printed
        assert not re.search(r"[\x00-\x1f\x7f-\x9f]", printed[:-1])


def test_a_removed_line_leaves_no_trace(store, tmp_path):
    store(LINES[0])
    graph, info = (tmp_path / "notes/memory.onnx").read_bytes(), run("info", "--model", "notes")
    store(f"{LINES[1]}\nword")
    assert "not a stored sequence" in run(
        "remove", "The ferry leaves", "--model", "notes", status=2
    )
    assert run("remove", "--file", "input", "--model", "notes", "--json")["removed"] == 2
    assert (tmp_path / "notes/memory.onnx").read_bytes() == graph
    assert run("info", "--model", "notes") == info
    assert run("remove", LINES[0], "--model", "notes", "--json")["stored"] == 0
    assert recall(LINES[0]).startswith("not found")


def test_a_refused_removal_shows_the_spaces_that_were_stored(store):
    store(f"{LINES[1]}  ")
    assert f"part of '{LINES[1]}  '" in run("remove", LINES[1], "--model", "notes", status=2)
    assert "Removed 1" in run("remove", f"{LINES[1]}  ", "--model", "notes")


def test_text_as_windows_and_macos_save_it(store, tmp_path):
    store("\ufeff" + "\r\n".join(LINES).replace("å", "a\u030a") + "\r\n")
    (tmp_path / "cues").write_text("Blåbær grow on\r\nharbour at seven\r\n")
    assert [answer["sequence"] for answer in recall("--cues", "cues", "--json")] == LINES


def test_a_whole_file_is_one_sequence(store, tmp_path):
    store("\n".join(LINES), "--whole")
    recall("leaves the harbour", "--out", "again")
    assert (tmp_path / "again").read_text() == "\n".join(LINES)


def test_tokens_match_whole_whatever_the_spacing(store):
    store("admit\tscan   consult discharge\nreadmit scan consult follow-up", "--as", "tokens")
    assert recall("admit  scan consult") == "verified: admit scan consult discharge\n"
    assert recall("scan consult").startswith("ambiguous: several sequences fit")


def test_bytes_come_back_exactly(store, tmp_path):
    content = bytes(3000) + np.random.default_rng(0).bytes(3000) + b"\r\n" * 500
    store(content, "--as", "bytes")
    (tmp_path / "cue").write_bytes(content[4000:4016])
    recall("--cues", "cue", "--out", "again")
    assert (tmp_path / "again").read_bytes() == content
    assert recall(content[4000:4016].hex(), "--json")[0]["sequence"] == content.hex()
    assert "hexadecimal" in recall("not hexadecimal", status=2)
    assert "was not written" in recall("ab" * 12, "--out", "again", status=2)
    assert (tmp_path / "again").read_bytes() == content


def test_symbols(store):
    store("3, 1, 4, 1, 5, 9, 2, 6", "--as", "symbols", "--alphabet", "64", "--degree", "5")
    assert recall("4 1 5 9 2") == "verified: 3 1 4 1 5 9 2 6\n"
    assert recall("4 ? 5,?,2 6") == "verified: 3 1 4 1 5 9 2 6\n"
    assert "input, line 2: '64' is outside the alphabet" in store("1 2 3 4 5\n1 2 64", status=2)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (np.random.default_rng(0).bytes(800_000).hex(), [], "% full"),
        (bytes(32 * 2**20), [], "far more than"),
        (LINES[1].encode("utf-16"), [], "not UTF-8"),
        (LINES[1].encode("utf-16-le"), [], "not UTF-8"),
        (" \n", [], "Nothing to store"),
        (LINES[1], ["--as", "tokens"], "made with unit text"),
        (LINES[1], ["--degree", "8"], "made with degree 12"),
    ],
    ids=["overfull", "huge", "utf-16", "no mark", "empty", "unit", "degree"],
)
def test_a_refused_store_changes_nothing(store, tmp_path, content, options, message):
    store(LINES[0])
    before = (tmp_path / "notes/memory.onnx").read_bytes()
    assert message in store(content, *options, status=2)
    assert (tmp_path / "notes/memory.onnx").read_bytes() == before


def test_skew_that_overloads_a_memory_without_precoding_is_refused(store):
    digits = "\n".join(np.random.default_rng(seed).bytes(30).hex() for seed in range(400))
    assert "overloaded" in store(digits, "--no-precoding", status=2)
    assert store(digits, "--json")["stored"] == 400


def test_other_mistakes(store, tmp_path):
    assert "alphabet of 256 or more" in store(LINES[0], "--alphabet", "64", status=2)
    store(LINES[0])
    assert "Cue 2 has 5 symbols. Give at least 12" in recall(LINES[0], "hills", status=2)
    assert "Give a cue" in recall(status=2)
    assert "holds other files" in run("store", "input", "--model", str(tmp_path), status=2)
    assert "length must be more" in run("simulate", "--length", "12", status=2)


def test_simulate():
    search, winner = run("simulate", "--method", "search", "--method", "winner", "--json")
    assert search["ser"] == 0
    assert winner["ser"] > 0.9
    assert "Backward-r6" in run("simulate", "--method", "backward", "--feedback", "6")


def test_sweep_draws_the_four_figures(tmp_path):
    with parallel_config(backend="sequential"):
        scores = run("sweep", "--out", "figures", "--stored", "500", "--stored", "9000", "--json")
    assert len({score["label"] for score in scores}) == len(scores) / 2 == 10
    for number in range(7, 11):
        assert (tmp_path / f"figures/figure-{number}.png").read_bytes().startswith(b"\x89PNG")
