"""What a table's header says of its shape: one row a visit, or wide, with a set of columns each."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from pathlib import Path

from trajecta.cohort.measures import canonical_name, header_key, possible_range
from trajecta.reading.files import Table
from trajecta.reading.mapping import OFFSETS, VISIT_TIMES, Format

SUBJECT_IN_PATH = "participant_id"
NO_ENDING = ""
MIN_ITEMS = 5  # as many numbered columns beside their total are a test's items, not visits
_WORD = r"(?:w|wave|v|visit|t|time|tp|m|month|y|yr|year|ses|session|fu|follow_?up)"
_BASELINE = "bl|base|baseline|pre"
_NAMED = rf"{_BASELINE}|fu|follow_?up|post"
# UK Biobank's 21003-2.0 and p21003_i2_a0 are an instance, which is a visit, and then a repeat.
_ENDING = re.compile(
    rf"(.+?)(_\d_\d+|_i\d+(?:_a\d+)?|_?{_WORD}?_?\d+|_\d+_?(?:m|mo|months?|y|yr|years?)|_(?:{_NAMED}))"
)
_REPEAT = re.compile(r"_\d_[1-9]\d*|_i\d+_a[1-9]\d*")
_WAVE = rf"{_WORD}_?\d+|{_NAMED}"
_START = re.compile(rf"({_WAVE})_(.+)")
_AT = re.compile(rf"_at(?=_{_WORD}?_?\d+$)")  # age_at_v2 goes with mmse_v2


@dataclass(frozen=True)
class Layout:
    """Tables that share a header, before their rows are loaded."""

    tables: Sequence[Table]
    headers: dict[str, str]  # key: header, without the wave's ending
    positions: dict[str, dict[str, list[int]]]  # key: wave's ending, or NO_ENDING: columns
    waves: tuple[str, ...]  # none in a long table
    summaries: Sequence[str]  # headers with no ending, beside one for every wave
    offsets: Set[str]  # the keys of times since baseline, which are 0 in a wave with NO_ENDING

    @property
    def path(self) -> Path:
        return self.tables[0].path

    def is_given_once(self, key: str) -> bool:
        """Whether a wide table has the column for the person, and not for each wave."""
        return bool(self.waves) and set(self.positions.get(key, ())) == {NO_ENDING}


def layouts(tables: Iterable[Table], format: Format) -> list[Layout]:
    """One layout for each different header."""
    alike: dict[tuple[str, ...], list[Table]] = {}
    for table in tables:
        alike.setdefault(table.keys, []).append(table)
    return [_layout(group, format) for group in alike.values()]


def stray_waves(layout: Layout, format: Format, used: Set[str], any_column: bool) -> list[str]:
    """The headers, such as mmse_2, that look like a wave of a column and that no time goes with.

    Only the keys in `used` count as such columns, unless `any_column` may.
    """
    families, times = defaultdict(list), format.keys(VISIT_TIMES)
    for key, header in layout.headers.items():
        name = _ending_last(canonical_name(header))
        match = _ENDING.fullmatch(name)
        is_one_number = match and (match[1][-1] + match[2]).isdigit()  # as in ptau181
        if match and key not in used and not is_one_number and not _REPEAT.fullmatch(match[2]):
            stem = header_key(match[1])
            is_known = stem in used or (any_column and bool(possible_range(match[1])))
            if stem not in times and (is_known or (any_column and match[2].startswith("_"))):
                families[stem].append((header, match[2], is_known))
    names = list(map(canonical_name, layout.headers.values()))
    endings = tuple(_other_endings(names, times)) if not layout.waves else ()
    stray = [name for name in names if name.endswith(endings)]
    for stem, members in families.items():
        later = [header for header, ending, _ in members if not re.search(_BASELINE, ending)]
        is_whole = stem in layout.headers
        numbered = sum(ending.strip("_").isdigit() for _, ending, _ in members)
        if layout.waves and is_whole:
            stray += later * (not layout.is_given_once(stem))
        elif layout.waves:  # mmse_1 and mmse_2 beside age_w1 and age_w2
            stray += later * (len(members) > 1 and (members[0][2] or not numbered))
        elif numbered < MIN_ITEMS or (members[0][2] and not is_whole):
            stray += later * (len(members) + is_whole > 1)
    return list(dict.fromkeys(stray))


def _layout(tables: list[Table], format: Format) -> Layout:
    first, times, known = tables[0], format.keys(VISIT_TIMES), format.keys()
    names = list(map(canonical_name, first.header))
    names, endings = _waves(names, format) if format.wide else (names, [])
    every = set(names)
    headers: dict[str, str] = {}
    positions: dict[str, dict[str, list[int]]] = {}
    for position, (header, name, key) in enumerate(
        zip(first.header, names, first.keys, strict=True)
    ):
        wave = next((end for end in endings if _is_of_wave(name, end, endings, every)), NO_ENDING)
        if wave and (key not in known or header_key(name.removesuffix(wave)) in times):
            header = name.removesuffix(wave)
            key = header_key(header)
        else:
            wave = NO_ENDING
        if key:
            headers.setdefault(key, header)
            positions.setdefault(key, {}).setdefault(wave, []).append(position)
    if first.path.name.endswith("_sessions.tsv"):
        headers.setdefault(header_key(SUBJECT_IN_PATH), SUBJECT_IN_PATH)

    # mmse beside mmse_2 is the first wave's. Beside every wave's, it is a summary and is not read.
    endings.sort(key=_wave_number)
    twinned = {key for key, held in positions.items() if NO_ENDING in held and len(held) > 1}
    if twinned - times:
        in_waves = {key for key, held in positions.items() if held.keys() - {NO_ENDING}} - times
        has_own_time = any(NO_ENDING in positions.get(key, ()) for key in times)
        if _wave_number(endings[0]) > 1 or (has_own_time and 2 * len(twinned) > len(in_waves)):
            endings.insert(0, NO_ENDING)
    summaries = []
    for key in sorted(twinned):
        plain = positions[key].pop(NO_ENDING)
        if positions[key].setdefault(endings[0], plain) is not plain:
            summaries.append(first.header[plain[0]])
    return Layout(tables, headers, positions, tuple(endings), summaries, format.keys(OFFSETS))


def _waves(names: list[str], format: Format) -> tuple[list[str], list[str]]:
    """The names, each with its wave moved to the end, and those endings, longest first."""
    moved = list(map(_ending_last, names))
    if endings := _wave_endings(moved, format.keys(VISIT_TIMES)):
        for ending in (each for each in endings if re.fullmatch(f"_({_WAVE})", each)):
            moved = [  # mmse_w2_total
                name.replace(f"{ending}_", "_", 1) + ending
                if f"{ending}_" in name and not name.endswith(tuple(endings))
                else name
                for name in moved
            ]
    elif starts := _wave_starts(names, format):
        start = re.compile(f"({'|'.join(starts)})(?!\\d)_?(.+)")
        moved = [start.sub(r"\2_\1", name) if start.match(name) else name for name in names]
        endings = {f"_{each}" for each in starts}
    return moved, sorted(endings, key=lambda ending: (-len(ending), ending))


def _wave_starts(names: Sequence[str], format: Format) -> list[str]:
    """Unfamiliar starts, such as r9 and r10, that a time shares with another repeated column."""
    if not format.keys(VISIT_TIMES).isdisjoint(map(header_key, names)):
        return []
    for time in map(canonical_name, format.headers(VISIT_TIMES)):
        starts = {name.removesuffix(time) for name in names if name.endswith(time)}
        rests = {
            start: {name.removeprefix(start) for name in names if name.startswith(start)} - {time}
            for start in starts
            if re.search(rf"\d|^({_NAMED})_", start)
        }
        counts = Counter(rest for each in rests.values() for rest in each)
        if shared := [start for start in rests if any(counts[rest] > 1 for rest in rests[start])]:
            return sorted((start.rstrip("_") for start in shared), key=len, reverse=True)
    return []


def _is_of_wave(name: str, ending: str, endings: Sequence[str], names: Set[str]) -> bool:
    """Beside age1 and age2, abeta42 is no abeta4 of the second wave, unless abeta41 exists."""
    stem = name.removesuffix(ending)
    if stem == name or not (stem[-1:] + ending).isdigit():
        return stem != name
    return stem in names or any(stem + other in names for other in endings if other != ending)


def _wave_endings(names: Sequence[str], times: Set[str]) -> set[str]:
    """The endings of the time columns, such as _w1 and _w2."""
    split = [(header_key(match[1]), match[2]) for match in map(_ENDING.fullmatch, names) if match]
    endings = {ending for stem, ending in split if stem in times}
    if not times.isdisjoint(map(header_key, names)):
        # Beside a plain time, age2 or age_65 is a wave only if it repeats another column too.
        stems = Counter([*map(header_key, names), *(stem for stem, _ in split)])
        timeless = {stem for stem, count in stems.items() if count > 1} - times
        endings = {
            ending
            for ending in endings
            if any(n.endswith(ending) and header_key(n[: -len(ending)]) in timeless for n in names)
        }
    elif not endings and len(others := _other_endings(names, times)) > 1:
        endings = others
    elif not _are_waves(names, endings, times):
        return set()
    is_baseline = all(re.search(_BASELINE, ending) for ending in endings)  # as a lone age_bl is
    return set() if is_baseline else endings


def _are_waves(names: Sequence[str], endings: Set[str], times: Set[str]) -> bool:
    """Waves repeat a column, so age_bl and months_fu are two times of a long table.

    A single wave repeats nothing, but has a number or holds more than its time.
    """
    stems = Counter(n.removesuffix(end) for end in endings for n in names if n.endswith(end))
    if len(endings) == 1:
        return bool(re.search(r"\d", min(endings))) or not times >= set(map(header_key, stems))
    return max(stems.values(), default=0) > 1


def _other_endings(names: Sequence[str], times: Set[str]) -> set[str]:
    """Unfamiliar endings, such as _x and _y, that a time shares with another repeated column."""
    halves = (name.partition("_") for name in names if not _ENDING.fullmatch(name))
    endings = {f"_{rest}" for stem, _, rest in halves if rest and stem in times}
    stems = {
        end: {n.removesuffix(end) for n in names if n.endswith(end)} - times for end in endings
    }
    counts = Counter([*names, *(stem for each in stems.values() for stem in each)])
    return {ending for ending in endings if any(counts[stem] > 1 for stem in stems[ending])}


def _ending_last(name: str) -> str:
    """w2_mmse as mmse_w2."""
    match = _START.fullmatch(name)
    return f"{match[2]}_{match[1]}" if match else _AT.sub("", name)


def _wave_number(ending: str) -> int:
    """At most 1 for an ending that may be the first visit's, which no follow-up's is."""
    number = re.search(r"\d+", ending)
    if not number:
        return -1 if re.search(_BASELINE, ending) else 2
    return int(number[0]) + bool(re.search("fu|follow", ending))
