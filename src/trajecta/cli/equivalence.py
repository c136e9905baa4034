"""`trajecta equivalence`: simulated participants in stimulus-equivalence experiments."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from trajecta.cli.destinations import OUTPUT_FILE, OUTPUT_FOLDER
from trajecta.cli.equivalence_text import (
    describe_design,
    describe_fit,
    describe_population,
    describe_runs,
    span,
)
from trajecta.cli.output import json_option, show, table
from trajecta.errors import UserError

PARAMETERS = {
    "seed": (0, "The results depend on this alone."),
    "gamma": (0.001, "Forgetting on each trial."),
    "k": (1.0, "The reverse link's share of a reward."),
    "beta_h": (0.1, "Sharpness of choice in training."),
    "beta_t": (4.0, "Sharpness of choice in the test."),
    "alpha": (0.05, "How far enhancement diffuses."),
    "method": ("directed", "directed, symmetric, max_product or absorbing."),
    "solver": ("closed_form", "closed_form or iterated."),
    "theta": (1.0, "Memory sharpness, for max_product and absorbing."),
    "max_blocks": (500, "An agent's attempts at one stage."),
}
TABLE = click.Path(exists=True, path_type=Path)


def _assignments(_context: object, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    pairs = [text.partition("=") for text in texts]
    if not all(value for _, _, value in pairs):
        raise UserError(f"--{option.name} takes a name and a value, as in beta_h=0.2.")
    return {name.strip().replace("-", "_"): value for name, _, value in pairs}


def assignments_option(name: str, text: str) -> Callable[[Any], Any]:
    return click.option(name, multiple=True, metavar="NAME=VALUE", callback=_assignments, help=text)


def simulation_options(command: Any) -> Any:
    spread = assignments_option("--spread", "A parameter's SD between agents. Repeatable.")
    command = spread(command)
    text = "Start from the protocol and parameters of saved agents: a name or a bundle folder."
    command = click.option("--model", "ref", help=text)(command)
    for name, (default, text) in reversed(PARAMETERS.items()):
        command = click.option(f"--{name.replace('_', '-')}", default=default, help=text)(command)
    return click.argument("protocol", default="spencer_chase")(json_option(command))


@click.group(context_settings={"show_default": True})
def equivalence() -> None:
    """Simulate how stimulus equivalence is learned. PROTOCOL is a name or a YAML file."""


@equivalence.command()
@click.argument("name", required=False)
@json_option
def protocols(name: str | None, as_json: bool) -> None:
    """List the built-in protocols, or print one as YAML to start your own from."""
    from trajecta.memory.equivalence.protocol_files import BUILT_IN, load_protocol, protocol_text

    if name:
        protocol = load_protocol(name)
        show(protocol.model_dump(exclude_none=True), protocol_text(protocol).rstrip(), as_json)
    else:
        listed = {each: load_protocol(each).description for each in BUILT_IN}
        show(listed, table(["protocol", "description"], listed.items()), as_json)


@equivalence.command()
@click.option("--agents", default=1000, help="Simulated participants.")
@simulation_options
@click.option("--plot", type=OUTPUT_FILE, help="Draw the results in this PNG file.")
@click.option("--out", type=OUTPUT_FOLDER, help="Save the tested agents as a bundle.")
@click.option("--trials", type=OUTPUT_FILE, help="Write every agent's responses to this CSV file.")
@click.option("--group", default="", help="Name the agents' group in that file.")
def simulate(
    plot: Path | None,
    out: Path | None,
    trials: Path | None,
    group: str,
    as_json: bool,
    **parameters: Any,
) -> None:
    """Train agents on a protocol, and test every relation."""
    from tqdm import tqdm

    from trajecta.memory.equivalence import simulation
    from trajecta.memory.equivalence.summary import summarise

    settings = _settings(parameters)
    with tqdm(desc="agents", total=settings.agents, disable=None, leave=False, delay=1) as bar:
        population = simulation.simulate(settings, bar.update)
    summary = summarise(population)
    if trials:
        from trajecta.cohort.writing import write_csv

        write_csv(population.trials(group), trials)
    if out:
        from trajecta.memory.equivalence.bundle import bundle_population

        bundle_population(population).write(out)
    if plot:
        from trajecta.memory.equivalence.plots import plot_population

        plot.write_bytes(plot_population(summary))
    show(summary, describe_population(summary), as_json)


@equivalence.command()
@click.argument("trials", nargs=-1, required=True, type=TABLE)
@click.option("--protocol", required=True, help="The protocol that the participants followed.")
@click.option("--method", help="Fit this method alone.  [default: compare the four]")
@assignments_option("--fix", "Hold a parameter at a value. Repeatable.")
@click.option("--groups", type=TABLE, help="A table of participant and group.")
@click.option("--only", metavar="GROUP", help="Fit this group alone.")
@click.option("--plot", type=OUTPUT_FILE, help="Draw agents over participants in this PNG file.")
@click.option("--out", type=OUTPUT_FOLDER, help="Save agents like the participants as a bundle.")
@click.option("--name", default="fitted_agents", help="The saved model's name.")
@json_option
def fit(plot: Path | None, out: Path | None, name: str, as_json: bool, **given: Any) -> None:
    """Estimate the agent's parameters from participants' TRIALS: tables, or folders of them."""
    from trajecta.memory.equivalence.fitting import fit_equivalence
    from trajecta.registry.code import describe_code

    result = fit_equivalence(**given)
    if out:
        code = describe_code(Path.cwd())[0]
        result.save(out, name, code)
    if plot:
        plot.write_bytes(result.plot())
    summary = result.summary()
    show(summary, describe_fit(summary, given["only"] or "everyone"), as_json)
    if out:
        lines = [f"Saved agents like these {len(result.participants):,} participants to {out}."]
        if result.groups:
            lines.append("They pool the groups; --only GROUP saves one.")
        if not code["commit"]:
            lines.append("To promote them, fit inside a workspace, which gives them a git commit.")
        click.echo(" ".join(lines), err=True)


@equivalence.command()
@click.argument("sample")
@click.argument("comparisons", nargs=-1, required=True)
@click.option("--model", "ref", default="equivalence_agents", help="A name or a bundle folder.")
@json_option
def trial(sample: str, comparisons: tuple[str, ...], ref: str, as_json: bool) -> None:
    """Give trained agents one test trial, such as A1 G1 G2 G3."""
    from trajecta.memory.equivalence.bundle import BundledAgents, MatchingTrial
    from trajecta.registry.refs import open_model

    asked = MatchingTrial.parse({"sample": sample, "comparisons": comparisons}, "trial")
    (answer,) = BundledAgents(open_model(ref)).choose([asked])
    rows = zip(comparisons, answer["probabilities"], map(span, answer["intervals"]), strict=True)
    show(answer, table(["comparison", "probability", "95% interval"], rows), as_json)


@equivalence.command()
@click.option("--vary", multiple=True, required=True, metavar="NAME=A,B,...", help="Repeatable.")
@click.option("--agents", default=1000, help="Simulated participants in each condition.")
@simulation_options
@click.option("--plot", type=OUTPUT_FILE, help="Draw the heat maps in this PNG file.")
def sweep(vary: tuple[str, ...], plot: Path | None, as_json: bool, **parameters: Any) -> None:
    """Simulate every combination of some parameters' values."""
    from trajecta.memory.equivalence import experiments

    values: dict[str, list[str]] = {}
    for text in vary:
        name, _, listed = text.partition("=")
        items = listed.replace(",", " ").split()
        if not items:
            raise UserError(f"--vary takes a name and values, as in alpha=0.05,0.7, not {text!r}.")
        values.setdefault(name.strip().replace("-", "_"), []).extend(items)
    runs = experiments.sweep(_chosen(parameters), experiments.grid(values))
    if plot:
        from trajecta.memory.equivalence.plots import plot_sweep

        plot.write_bytes(plot_sweep(runs, "Mean accuracy of the agents"))
    _show_runs(runs, as_json)


@equivalence.command()
@click.argument("number", type=int)
@click.option("--agents", default=1000, help="Simulated participants in each condition.")
@click.option("--seed", default=0, help=PARAMETERS["seed"][1])
@click.option("--out", type=OUTPUT_FOLDER, help="Draw the figures in this folder.")
@json_option
def experiment(number: int, out: Path | None, as_json: bool, **parameters: Any) -> None:
    """Rerun one of the paper's experiments, 1 to 7."""
    from trajecta.memory.equivalence.experiments import run_experiment

    runs = run_experiment(number, **parameters)
    if out:
        from trajecta.memory.equivalence.plots import plot_experiment

        out.mkdir(parents=True, exist_ok=True)
        for name, image in plot_experiment(number, runs).items():
            (out / f"experiment_{number}_{name}.png").write_bytes(image)
    _show_runs(runs, as_json)


@equivalence.command()
@click.option("--agents", default=100, help="Simulated participants for each structure.")
@click.option("--criterion", default="mean", help="Rank by the mean or weakest derived relation.")
@click.option("--leaders", default=20, help="How many structures to confirm.")
@click.option("--confirm-agents", default=2000, help="Fresh participants for each leader.")
@simulation_options
@click.option("--out", type=OUTPUT_FOLDER, help="Save ranking.csv and best.yml in this folder.")
def design(out: Path | None, as_json: bool, **parameters: Any) -> None:
    """Rank every training structure for a protocol's schedule, and confirm the leaders."""
    from trajecta.memory.equivalence.design import DesignOptions, search_designs
    from trajecta.memory.equivalence.protocol_files import protocol_text

    search = DesignOptions.parse(
        {name: parameters.pop(name) for name in DesignOptions.model_fields}, "design"
    )
    settings = _settings(parameters)
    if out:
        out.mkdir(parents=True, exist_ok=True)
    found = search_designs(settings, search)
    if out:
        (out / "best.yml").write_text(protocol_text(found.best), encoding="utf-8")
        with (out / "ranking.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(found.ranking[0]))
            writer.writeheader()
            writer.writerows(found.ranking)
    has_tests = any(stage.test for stage in settings.protocol.stages)
    result = {
        "parameters": settings.parameters() | dict(search),
        "structures": len(found.ranking),
        "scored_after": settings.protocol.stage_names[-1] if has_tests else None,
        "outcome": found.outcome,
        "confirmed": found.confirmed,
    }
    show(result, describe_design(result), as_json)


def _chosen(parameters: dict[str, Any]) -> dict[str, Any]:
    """The options that were given, over the parameters of --model, over the defaults."""
    from trajecta.memory.equivalence import load_protocol

    if ref := parameters.pop("ref"):
        from trajecta.memory.equivalence.bundle import bundled_settings, undetermined_parameters
        from trajecta.registry.refs import open_model

        source = click.get_current_context().get_parameter_source
        bundle = open_model(ref)
        saved = bundled_settings(bundle)
        for name, each in undetermined_parameters(bundle).items():
            if source(name) == ParameterSource.DEFAULT:
                click.echo(
                    f"Warning: the trials behind {ref} did not determine {name}. Its estimate is "
                    f"{each['estimate']:.3g}, and {span([each['low'], each['high']])} fit them "
                    f"too. Try those ends with --{name.replace('_', '-')}, or fit with --fix.",
                    err=True,
                )
        spread = saved.get("spread", {}) | parameters["spread"]
        parameters |= {n: v for n, v in saved.items() if source(n) == ParameterSource.DEFAULT}
        parameters["spread"] = spread
    return parameters | {"protocol": load_protocol(parameters["protocol"])}


def _settings(parameters: dict[str, Any]) -> Any:
    from trajecta.memory.equivalence import AgentSettings

    return AgentSettings.parse(_chosen(parameters), "equivalence")


def _show_runs(runs: list[Any], as_json: bool) -> None:
    summaries = [{"condition": run.label, **run.summary} for run in runs]
    show(summaries, describe_runs(summaries), as_json)
