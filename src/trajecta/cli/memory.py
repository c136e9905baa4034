"""`trajecta memory`: the tournament memory."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trajecta.cli.destinations import OUTPUT_FILE, OUTPUT_FOLDER
from trajecta.cli.output import json_option, show, table
from trajecta.errors import UserError
from trajecta.workspace.protection import refuse_protected

if TYPE_CHECKING:
    from trajecta.memory.tournament.bundle import StoredMemory
    from trajecta.memory.tournament.simulation import Score

METHODS = click.Choice(["search", "winner", "cache", "explore", "forward", "backward"])
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
MEMORY = click.Path(exists=True, file_okay=False, path_type=Path)
PAPER_SIZES = range(1_000, 15_001, 1_000)

NETWORK = {
    "clusters": "Clusters in the ring.  [default: 20]",
    "alphabet": "Neurons in a cluster.  [default: 256]",
    "degree": "Links from each position.  [default: 12]",
}
EXPERIMENT = NETWORK | {
    "length": "Symbols in a sequence.  [default: 100]",
    "trials": "Sequences to recall.  [default: 100]",
    "lookahead": "Explore's furthest distance.  [default: 7]",
    "checks": "Check symbols for search.  [default: 24 bits' worth]",
    "budget": "Steps for each cue.  [default: 100,000, and 50 a symbol]",
    "seed": "[default: 0]",
}


def whole_numbers(helps: dict[str, str]) -> Callable[[Any], Any]:
    """Options that are None unless given, which leaves their defaults to the library."""

    def decorate(command: Any) -> Any:
        for name, text in reversed(helps.items()):
            command = click.option(f"--{name}", type=int, help=text)(command)
        return command

    return decorate


@click.group()
def memory() -> None:
    """Store sequences in a chain of tournaments, and recall them from a fragment."""


@memory.command()
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option("--model", "folder", required=True, type=FOLDER, help="The memory's folder.")
@click.option(
    "--as",
    "unit",
    type=click.Choice(["text", "tokens", "bytes", "symbols"]),
    help="What the files hold.  [default: text]",
)
@click.option("--whole", is_flag=True, help="One sequence a file, instead of one a line.")
@click.option("--precoding/--no-precoding", default=None, help="Even out skew.  [default: on]")
@whole_numbers(NETWORK)
@json_option
def store(files: tuple[Path, ...], folder: Path, whole: bool, as_json: bool, **given: Any) -> None:
    """Add the sequences in FILES to a memory, making it if it is new."""
    from trajecta.memory.tournament.folder import store_files

    refuse_protected(folder)
    result = store_files(folder, files, _chosen(given), whole)
    text = f"Added {_sequences(result['added'])} to {folder}.\n{_fullness(result)}"
    show(result, text, as_json)


@memory.command()
@click.argument("sequences", nargs=-1)
@click.option("--model", "folder", required=True, type=MEMORY, help="The memory's folder.")
@click.option("--file", "files", multiple=True, type=FILE, help="Remove this file's sequences.")
@click.option("--whole", is_flag=True, help="One sequence a file, instead of one a line.")
@json_option
def remove(
    sequences: tuple[str, ...], folder: Path, files: tuple[Path, ...], whole: bool, as_json: bool
) -> None:
    """Forget SEQUENCES, each given whole, by rebuilding the memory from the others."""
    from trajecta.memory.tournament.folder import remove_sequences

    result = remove_sequences(folder, sequences, files, whole)
    text = f"Removed {_sequences(result['removed'])} from {folder}.\n{_fullness(result)}"
    show(result, text, as_json)


@memory.command()
@click.argument("cues", nargs=-1)
@click.option("--model", "ref", required=True, help="A memory's folder or registered name.")
@click.option("--cues", "cue_file", type=FILE, help="A file of cues: one a line, or one of bytes.")
@click.option(
    "--errors", type=int, help="Allow this many wrong, missing or extra symbols in a cue."
)
@click.option("--gap", metavar="MARK", help="Stands for one unknown symbol in a cue, such as _.")
@click.option("--from-start", is_flag=True, help="The cues start their sequences.")
@click.option("--method", type=METHODS, help="[default: search]")
@whole_numbers({"length": "The sequences' length, if known.", "seed": "For ties.  [default: 0]"})
@click.option("--out", type=OUTPUT_FILE, help="Save one answer.")
@json_option
def recall(
    cues: tuple[str, ...],
    ref: str,
    cue_file: Path | None,
    out: Path | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Recall the whole sequence around each of CUES."""
    from tqdm import tqdm

    from trajecta.memory.tournament.bundle import MAX_CUES, RecallOptions
    from trajecta.memory.tournament.symbols import GAP
    from trajecta.memory.tournament.units import cue_symbols, read_sequences, write_sequence

    options, stored = RecallOptions.parse(_chosen(given), "recall"), _open(ref)
    network, convert = stored.network, partial(cue_symbols, gap=options.gap)
    unit, alphabet = stored.unit, network.layout.alphabet
    places = {f"Cue {at}": convert(cue, unit, alphabet) for at, cue in enumerate(cues, start=1)}
    if cue_file:
        places |= read_sequences(cue_file, unit, alphabet, False, convert)
    if not places or (out and len(places) > 1):
        raise UserError("Give a cue, or a file of them with --cues. --out takes exactly one.")
    for where, cue in places.items():
        if len(cue) < network.shortest_cue:
            raise UserError(
                f"{where} has {len(cue)} symbols. Give at least {network.shortest_cue}."
            )
        if (known := int((cue != GAP).sum())) <= options.errors:
            raise UserError(
                f"{where} has {known} symbols apart from its gaps. Give at least "
                f"{options.errors + 1}, or allow fewer --errors."
            )
    symbols = list(places.values())
    batches = tqdm(range(0, len(symbols), MAX_CUES), desc="Recall", disable=None, leave=False)
    answers = [a for at in batches for a in stored.answer(symbols[at : at + MAX_CUES], options)]
    if out:
        if answers[0]["sequence"] is None:
            raise UserError(f"{out} was not written. {_answer(answers[0])}")
        write_sequence(out, answers[0]["sequence"], stored.unit)
    text = f"{answers[0]['status']}: wrote {out}" if out else "\n".join(map(_answer, answers))
    show(answers, text, as_json)
    if not (as_json or options.errors) and any(a["status"] == "not_found" for a in answers):
        click.echo("If a cue may have typos, try --errors 2.", err=True)


@memory.command()
@click.option("--model", "ref", required=True, help="A memory's folder or registered name.")
@json_option
def info(ref: str, as_json: bool) -> None:
    """Say what a memory holds and how full it is."""
    result = _open(ref).describe()
    layout = ", ".join(f"{key} {value}" for key, value in result["layout"].items())
    show(result, f"{_fullness(result)}\nNetwork: {layout}; {result['bytes']:,} bytes.", as_json)


@memory.command()
@click.option(
    "--method", "methods", type=METHODS, multiple=True, help="Repeatable.  [default: the first 4]"
)
@whole_numbers(
    {"stored": "Random sequences to store.  [default: 10000]"}
    | EXPERIMENT
    | {"feedback": "How many of the links point backwards.  [default: 0]"}
)
@json_option
def simulate(as_json: bool, **given: Any) -> None:
    """Measure the retrieval methods' errors on random sequences."""
    from trajecta.memory.tournament import simulation

    scores = list(simulation.simulate(simulation.Simulation.parse(_chosen(given), "simulate")))
    show([score.repeatable() for score in scores], _scores(scores), as_json)


@memory.command()
@click.option("--out", required=True, type=OUTPUT_FOLDER, help="The folder for the figures.")
@click.option(
    "--stored", "sizes", type=int, multiple=True, help="Repeatable.  [default: 1000 to 15000]"
)
@whole_numbers(EXPERIMENT)
@json_option
def sweep(out: Path, sizes: tuple[int, ...], as_json: bool, **given: Any) -> None:
    """Redraw Figures 7 to 10 of the paper, with search added."""
    from dataclasses import asdict

    from trajecta.memory.tournament.figures import paper_figures
    from trajecta.memory.tournament.simulation import Simulation
    from trajecta.memory.tournament.sweep import sweep as run_sweep

    base = Simulation.parse(_chosen(given) | {"stored": 1}, "sweep")
    out.mkdir(parents=True, exist_ok=True)
    scores = run_sweep(base, sizes or PAPER_SIZES)
    result = [asdict(score) for score in scores]
    files = paper_figures(scores) | {"scores.json": json.dumps(result, indent=2).encode()}
    for name, content in files.items():
        (out / name).write_bytes(content)
    show(result, f"Wrote {', '.join(files)} to {out}.", as_json)


def _chosen(given: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if value not in (None, ())}


def _open(ref: str) -> "StoredMemory":
    from trajecta.memory.tournament.bundle import StoredMemory
    from trajecta.memory.tournament.folder import finish_storing
    from trajecta.registry.refs import open_model

    finish_storing(Path(ref))
    return StoredMemory(open_model(ref))


def _sequences(count: int) -> str:
    return f"{count:,} sequence{'s' * (count != 1)}"


def _fullness(description: dict[str, Any]) -> str:
    text = "The memory holds {} of {unit}, and is {load:.1%} full (density {density:.3f})."
    return text.format(_sequences(description["stored"]), **description)


def _answer(answer: dict[str, Any]) -> str:
    from trajecta.memory.tournament.units import printable

    if answer["sequence"] is not None:
        status, errors = answer["status"], answer["errors"]
        repaired = f" ({errors} error{'s' * (errors > 1)} in the cue)" * (errors > 0)
        return f"{status}{repaired}: {printable(answer['sequence'], status == 'verified')}"
    if answer["status"] == "not_found":
        return "not found: no stored sequence has this cue."
    several = len(answer["candidates"]) > 1
    cause = "several sequences fit" if several else "the network is too full to be sure"
    lines = [f"ambiguous: {cause}. Try a longer cue.", *map(printable, answer["candidates"])]
    return "\n  ".join(lines)


def _scores(scores: list["Score"]) -> str:
    rows = [(s.label, s.ser, s.cer, s.random_choices, s.verified, s.density) for s in scores]
    return table(["method", "SER", "CER", "random choices", "verified", "density"], rows)
