"""The rule for overwriting, on every output of every command."""

import shutil
from pathlib import Path

import click
import pytest

from tests.workspaces import write_visits
from trajecta.cli.destinations import OUTPUT_FILE, Destination, guard
from trajecta.cli.main import main
from trajecta.installation import TEMPLATE_ROOT

# These never replace anything: two make a workspace in an empty folder, and one adds to a memory.
ONLY_ADD = {"init folder", "restore folder", "memory store folder"}
OUTPUT_NAMES = {"out", "output", "plot", "save", "to", "destination"}
RECORDS = [
    "data/01_raw/visits.csv",
    "data/01_raw.dvc",
    "data/08_reporting/metrics.json",
    ".trajecta/predictions.jsonl",
    ".trajecta/mlflow.db",
    ".git/HEAD",
    "conf/base/withdrawals.txt",
    "dvc.lock",
]


def parameters(command=main, words=()):
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from parameters(command.get_command(None, name), (*words, name))
    yield from ((words, command, parameter) for parameter in command.params)


OUTPUTS = {
    " ".join([*words, parameter.name]): (words, command, parameter)
    for words, command, parameter in parameters()
    if isinstance(parameter.type, Destination)
}


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def put(name, text="the user's"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return Path(name)


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.delenv("TRAJECTA_PREDICTION_LOG", raising=False)


@pytest.fixture
def project(tmp_path):
    shutil.copytree(TEMPLATE_ROOT / "conf/base", "study/conf/base")
    for name in ("dvc.yaml", *RECORDS):
        put(f"study/{name}")
    return tmp_path / "study"


def test_every_path_that_may_be_written_is_a_destination():
    untyped = {
        " ".join([*words, parameter.name])
        for words, _, parameter in parameters()
        if not isinstance(parameter.type, Destination)
        and (
            (isinstance(parameter.type, click.Path) and not parameter.type.exists)
            or (isinstance(parameter.type, click.File) and "r" not in parameter.type.mode)
            or (parameter.name in OUTPUT_NAMES and parameter.type is click.STRING)
        )
    }
    assert untyped <= ONLY_ADD
    assert {"predict out", "models export folder", "equivalence simulate plot"} <= OUTPUTS.keys()


@pytest.mark.parametrize("name", OUTPUTS)
def test_no_output_takes_a_users_file_or_even_by_force_a_record(name, project, monkeypatch):
    words, command, parameter = OUTPUTS[name]
    assert "--force" in command.get_help(click.Context(command))

    def refusal(path, force):
        context = click.Context(command, click.Context(main, info_name="trajecta"), " ".join(words))
        values = dict.fromkeys(own.name for own in command.params if own.expose_value)
        with context, pytest.raises(ValueError, match="--force") as refused:
            command.callback(**values | {parameter.name: Path(path), "force": force})
        return str(refused.value)

    is_file = parameter.type.file_okay
    put("mine/notes.txt")
    Path("link").symlink_to(project / "data/01_raw")
    protected = [*RECORDS, "data/01_raw/new.csv"] if is_file else [".", "data", ".trajecta", "conf"]
    before = files()
    assert "add --force" in refusal("mine/notes.txt" if is_file else "mine", False)
    for path in [*(project / own for own in protected), "link/new", "state/trajecta/audit.key"]:
        assert "even with --force" in refusal(path, True)
    assert files() == before


@pytest.mark.usefixtures("project")
def test_records_that_lie_elsewhere_are_safe_too(cli, monkeypatch, tmp_path):
    Path("study/data/01_raw/linked.csv").symlink_to(put("share/export.csv").absolute())
    monkeypatch.setenv("TRAJECTA_PREDICTION_LOG", str(put("logs/served.jsonl").absolute()))
    put("logs/served.jsonl.1")
    monkeypatch.chdir("study")
    for name in ("share/export.csv", "logs/served.jsonl", "logs/served.jsonl.1"):
        cli("simulate", "--out", tmp_path / name, "--force", status=2)
    cli("simulate", "--people", 3, "--out", "data/new.csv")


@pytest.mark.parametrize("folder", ["data/01_raw", "conf", ".trajecta", ".git"])
def test_no_memory_is_stored_among_a_studys_records(cli, project, folder):
    notes = project / folder / "notes"
    refusal = cli("memory", "store", put("lines.txt"), "--model", notes, status=2).output
    assert "cannot be written" in refusal
    assert not notes.exists()


def test_a_damaged_catalog_stops_writing_with_a_message(cli, project):
    put(project / "conf/base/catalog.yml", "raw_files: [")
    assert "catalog.yml" in cli("simulate", "--out", project / "new.csv", status=2).output


def test_a_command_replaces_only_what_it_left_as_it_was(cli, tmp_path, monkeypatch):
    def check(people, *more, status=0):
        visits = write_visits(tmp_path / "visits.csv", people=people)
        cli("check", visits, "--out", "out/a.csv", *more, status=status)
        return Path("out/a.csv").read_text()

    first = check(3)
    Path("out/a.csv").chmod(0o600)
    assert check(4) != first
    assert Path("out/a.csv").stat().st_mode & 0o777 == 0o600
    shutil.copytree("out", "elsewhere/out")  # as a new container sees its volume
    monkeypatch.chdir("elsewhere")
    assert check(3) == first
    assert "add --force" in cli("simulate", "--out", "out/a.csv", status=2).output
    edited = put("out/a.csv", first + "a note").read_text()
    assert check(3, status=2) == edited
    assert check(3, "--force") == first


def test_no_input_is_written_over_even_by_force(cli, risk_bundle):
    risk_bundle.write(Path("model"))
    visits = write_visits(Path("visits.csv"), people=3)
    Path("same.csv").hardlink_to(visits)
    put("my.yml", cli("equivalence", "protocols", "devany").stdout)
    bed, _ = put("genes.bed"), put("genes.fam")
    before = files()
    for command in (
        ("equivalence", "simulate", "my.yml", "--plot", "my.yml"),
        ("equivalence", "design", "my.yml", "--out", "."),
        ("predict", visits, "--model", "model", "--out", "same.csv"),
        ("predict", visits, "--model", "model", "--out", "model/manifest.json"),
        ("check", visits, "--genotypes", bed, "--out", "genes.fam"),
        ("check", "model", "--out", "model/table.csv"),
    ):
        assert "is an input" in cli(*command, "--force", status=2).output
    assert files() == before


def test_agents_replace_agents_and_not_a_memory(cli):
    simulate = "equivalence", "simulate", "devany", "--agents", 3, "--out"
    cli(*simulate, "agents")
    cli(*simulate, "agents", "--seed", 1)
    put("agents/.git/HEAD")
    cli(*simulate, "agents", status=2)
    cli(*simulate, "agents", "--force")
    assert Path("agents/.git/HEAD").exists()
    cli("memory", "store", put("lines.txt", "a line that is long enough"), "--model", "memory")
    before = files()
    cli(*simulate, "memory", status=2)
    assert files() == before


def test_a_folder_of_loose_files_is_ours_until_the_user_changes_it(cli):
    design = "equivalence", "design", "devany", "--agents", 2, "--confirm-agents", 2, "--out", "out"
    cli(*design)
    cli(*design)
    put("out/best.yml")
    assert "best.yml" in cli(*design, status=2).output
    put("out/notes.txt")
    cli(*design, "--force")
    assert "notes.txt" in cli(*design, status=2).output


def test_a_command_with_its_own_force_still_receives_it():
    @click.command()
    @click.option("--out", type=OUTPUT_FILE)
    @click.option("--force", is_flag=True)
    def command(out, force):
        return force

    guard(command)
    assert command(["--out", str(put("mine")), "--force"], standalone_mode=False) is True
