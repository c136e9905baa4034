from collections import Counter

import pytest

from trajecta.errors import UserError
from trajecta.memory.equivalence import BUILT_IN, load_protocol
from trajecta.memory.equivalence.protocol_files import protocol_text
from trajecta.memory.equivalence.relations import relations
from trajecta.memory.equivalence.training import make_schedule

TEXT = "classes: 2\ncategories: [A, B]\nstages:\n  - trials_per_pair: {AB: 5}\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "mine.yml").write_bytes(text.encode(encoding))
        return load_protocol(tmp_path / "mine.yml")

    return read


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("spencer_chase", [48, 48, 48, 51, 48, 48, 18]),
        ("sidman_tailby", [20, 20, 20, 30, 20, 20, 20, 30, 30, 20, 20, 20, 30, 45]),
        ("devany", [10, 10, 10, 10, 10, 10, 8]),
    ],
)
def test_block_sizes(name, sizes):
    assert make_schedule(load_protocol(name)).stages[:, 1].tolist() == sizes


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_printed_protocol_reads_back(name, read):
    assert read(protocol_text(load_protocol(name))) == load_protocol(name)


def test_kinds_and_nodal_distances():
    linear = Counter(relation.kind for relation in relations(load_protocol("spencer_chase")))
    assert linear == Counter(baseline=6, symmetry=6, reflexivity=7, transitivity=15, equivalence=15)
    protocol = load_protocol("sidman_tailby")
    found = {protocol.label(*relation[:2]): relation[2:] for relation in relations(protocol)}
    assert [found[name] for name in ("DC", "CD", "BC", "DB")] == [
        ("baseline", 0),
        ("symmetry", 0),
        ("equivalence", 1),
        ("equivalence", 2),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_files_read_the_same(read, encoding):
    assert read(TEXT.replace("\n", "\r\n"), encoding) == read(TEXT)


@pytest.mark.parametrize(
    ("categories", "relation"),
    [("N, O", "NO"), ("word, picture", "word-picture"), ("ord, bilde", "ord1 -> bilde1")],
)
def test_ways_to_write_a_relation(read, categories, relation):
    assert read(TEXT.replace("A, B", categories).replace("AB", relation)).links == [(0, 1)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("AB", "A3B3", "mine.yml: Stage 1, A3B3: Unknown stimulus 'A3'"),
        ("AB", "A1Z1", "Unknown stimulus 'Z1'"),
        ("AB", "AZ", "Unknown category 'Z'"),
        ("AB", "A1B2", "one class"),
        ("AB", "AA", "different categories"),
        ("AB", "ABC", "Write a relation as"),
        ("AB: 5", "AB: 5, AB: 6", "(?s)'AB' is given twice.*line 4"),
        ("AB: 5", "AB: 5, A1B1: 6", "pair twice"),
        ("5}", "5}\n    test: true", "Every stage is a test"),
        ("5}", "5}\n    test: true\n    mastery: 0.9", "leave out mastery"),
        ("5}", "5}\n    feedback: 0", "write `test: true`"),
        ("5", "0", "greater than or equal to 1"),
        ("5", "999999999999", "the limit is 1,000,000"),
        ("A, B", "A, A", "listed twice"),
        ("A, B", "A, B2", "in letters"),
        ("classes", "clases", "Did you mean 'classes'"),
        ("classes", "format_version: 2\nclasses", "format_version"),
        ("]", "", "not valid YAML"),
        (TEXT, "", "must hold the keys"),
    ],
)
def test_mistakes_are_named(read, old, new, message):
    with pytest.raises(UserError, match=message):
        read(TEXT.replace(old, new))


def test_unknown_sources_are_named():
    with pytest.raises(UserError, match="Did you mean 'devany'"):
        load_protocol("devaney")
    with pytest.raises(UserError, match=r"absent\.yml is not a file"):
        load_protocol("absent.yml")
