"""A user's own memory: a bundle folder that changes over time.

The folder is the only copy of what was stored. So each new version is written whole to a
subfolder, and then moved up a file at a time; whoever comes next finishes an interrupted move.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from filelock import FileLock

from trajecta.arrays import Array
from trajecta.bundle.store import MANIFEST, read_bundle
from trajecta.errors import UserError
from trajecta.memory.tournament.bundle import GRAPH, StoredMemory, describe
from trajecta.memory.tournament.network import TournamentMemory
from trajecta.memory.tournament.symbols import MAX_LENGTH
from trajecta.memory.tournament.units import Unit, as_text, from_symbols, read_sequences, to_symbols

NEXT = ".next"
LOCK = ".lock"
IGNORE = ".gitignore"
MAX_FILE_TO_NETWORK = 16  # in bytes; a network holds less text than its own size
MAX_QUOTED = 500
PROBES = 200
MAX_LOST_PROBES = 0.02


def store_files(
    folder: Path, files: Sequence[Path], settings: Mapping[str, Any], whole: bool = False
) -> dict[str, Any]:
    """Add the files' sequences to the memory in `folder`, or change nothing.

    `settings` has any of `unit` and `Layout`'s options. They shape a new memory, and must agree
    with an existing one.
    """
    _claim(folder)
    with FileLock(folder / LOCK):
        _move_up(folder)
        network, unit = _open(folder, dict(settings))
        sequences = _read(files, network, unit, whole)
        before = network.links.copy(), network.stored
        network.store(sequences)
        _refuse_overfull(network, sequences)
        if np.array_equal(network.links, before[0]):
            network.stored = before[1]
        else:
            _write(folder, network, unit, sequences)
    return {"added": network.stored - before[1], **describe(network, unit)}


def remove_sequences(
    folder: Path, written: Sequence[str], files: Sequence[Path], whole: bool = False
) -> dict[str, Any]:
    """Remove the sequences that are written out or in the files, or change nothing."""
    if not (folder / MANIFEST).is_file() and not (folder / NEXT).is_dir():
        raise UserError(f"{folder} is not a memory's folder.")
    with FileLock(folder / LOCK):
        _move_up(folder)
        network, unit = _open(folder, {})
        alphabet = network.layout.alphabet
        places = {repr(text[:40]): to_symbols(text, unit, alphabet) for text in written}
        for path in files:
            places |= read_sequences(path, unit, alphabet, whole)
        if not places:
            raise UserError("Give the sequences to remove, or a file of them with --file.")
        for where, sequence in places.items():
            _require_stored(network, unit, where, sequence)
        sequences = list(places.values())
        network.remove(sequences)
        _write(folder, network, unit, sequences)
    return {"removed": len({row.tobytes() for row in sequences}), **describe(network, unit)}


def _require_stored(network: TournamentMemory, unit: Unit, where: str, sequence: Array) -> None:
    advice = "Give each one whole, as `memory recall` prints it."
    if len(sequence) >= network.shortest_cue:
        if network.recall([sequence], len(sequence)).status[0] != "not_found":
            return
        around = network.recall([sequence], anywhere=True)
        if around.status[0] == "verified":  # in quotes, which show any spaces at its ends
            whole = as_text(from_symbols(around.matches_of(0)[0], unit))
            advice = f"It is only part of {whole[:MAX_QUOTED]!r}. {advice}"
    raise UserError(f"Nothing was removed: {where} is not a stored sequence. {advice}")


def _write(folder: Path, network: TournamentMemory, unit: Unit, examples: list[Array]) -> None:
    from trajecta.memory.tournament.export import bundle_memory  # recall does without onnx

    if not (folder / IGNORE).exists():
        (folder / IGNORE).write_text("*\n")  # the links give back what was stored
    parameters = network.layout.model_dump()
    bundle_memory(
        network, unit, examples, simulated=False, metrics={}, parameters=parameters
    ).write(folder / NEXT)
    _move_up(folder)


def finish_storing(folder: Path) -> None:
    """Complete a store or removal that was interrupted, if there was one."""
    if (folder / NEXT).is_dir():
        with FileLock(folder / LOCK):
            _move_up(folder)


def _claim(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    names = {path.name for path in folder.iterdir()}
    if names - {IGNORE} and not names & {LOCK, NEXT, MANIFEST}:
        raise UserError(f"{folder} holds other files. Give an empty or new folder.")


def _move_up(folder: Path) -> None:
    if (folder / NEXT).is_dir():
        for name in (GRAPH, MANIFEST):
            if (folder / NEXT / name).exists():
                (folder / NEXT / name).replace(folder / name)
        (folder / NEXT).rmdir()


def _open(folder: Path, settings: dict[str, Any]) -> tuple[TournamentMemory, Unit]:
    if not any((folder / name).exists() for name in (GRAPH, MANIFEST)):
        return _new(settings)
    bundle = read_bundle(folder)
    memory = StoredMemory(bundle)
    if bundle.manifest.simulated or bundle.manifest.version:
        raise UserError(f"{folder} is a simulated or registered memory, which cannot change.")
    fixed = {"unit": memory.unit, **memory.network.layout.model_dump()}
    for key, value in settings.items():
        if value != fixed[key]:
            raise UserError(
                f"{folder} was made with {key} {fixed[key]}, which cannot become {value}. "
                "Leave the option out, or store in a new folder."
            )
    return memory.network, memory.unit


def _new(settings: dict[str, Any]) -> tuple[TournamentMemory, Unit]:
    unit = cast(Unit, settings.pop("unit", "text"))
    network = TournamentMemory(**{"precoding": True} | settings)
    if unit != "symbols" and network.layout.alphabet < 256:
        raise UserError(f"Storing {unit} takes an alphabet of 256 or more.")
    return network, unit


def _read(files: Sequence[Path], network: TournamentMemory, unit: Unit, whole: bool) -> list[Array]:
    """The distinct sequences in the files."""
    layout, distinct = network.layout, {}
    for path in files:
        if path.stat().st_size > MAX_FILE_TO_NETWORK * max(layout.nbytes, 2**20):
            raise UserError(
                f"{path} is far more than a network of {layout.nbytes:,} bytes can hold. Store "
                "less, or start a memory with a larger --alphabet."
            )
        for where, sequence in read_sequences(path, unit, layout.alphabet, whole).items():
            if len(sequence) > MAX_LENGTH:
                raise UserError(f"{where} is over the limit of {MAX_LENGTH:,} symbols. Split it.")
            if len(sequence):
                distinct[sequence.tobytes()] = sequence
    if not distinct:
        raise UserError(f"Nothing to store: {', '.join(map(str, files))} holds no sequence.")
    return list(distinct.values())


def _refuse_overfull(network: TournamentMemory, sequences: list[Array]) -> None:
    """An overfull network would lose its older sequences for good."""
    if network.load > 1:
        raise UserError(
            f"Nothing was stored: the memory would be {network.load:.0%} full. Store less, or "
            "start one with a larger --alphabet: twice the alphabet holds over three times as much."
        )
    if not network.layout.precoding:  # then popular neurons fill long before the rest
        probes = sequences[:: -(-len(sequences) // PROBES)]
        cues = [probe[: 2 * network.layout.degree] for probe in probes]
        recalled = network.recall(cues, most_matches=20)
        lost = 1 - np.mean(
            [
                any(np.array_equal(match, probe) for match in recalled.matches_of(row))
                for row, probe in enumerate(probes)
            ]
        )
        if lost > MAX_LOST_PROBES:
            raise UserError(
                f"Nothing was stored: the common symbols are overloaded, and {lost:.0%} of these "
                "sequences could not be recalled. Store less, or start a memory with precoding."
            )
