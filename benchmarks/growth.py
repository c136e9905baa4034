"""Every step's time and peak memory as the people, the measures and the histories grow."""

import tempfile
from pathlib import Path

from benchmarks.cohorts import shaped_visits
from benchmarks.timing import fresh_seed, print_table, run_command
from tests.workspaces import set_parameters
from trajecta.cohort.writing import write_csv

# People, measures, and how many visits each simulated visit becomes.
SHAPES = [
    (200, 5, 1),
    (1600, 20, 1),
    (16_000, 20, 1),
    (160_000, 20, 1),
    (1600, 500, 1),
    (400, 20, 40),
]
FAMILIES = ("last_visit", "ensemble", "hazards", "published", "cnn", "autoencoder")
TASK = "mci_to_dementia"


def steps(folder, shape, seed):
    people, measures, repeats = shape
    visits, others, workspace = folder / "visits.csv", folder / "others.csv", folder / "study"
    write_csv(shaped_visits(people, measures, seed, repeats), visits)
    write_csv(shaped_visits(people, measures, seed + 1, repeats), others)
    yield "trajecta check", run_command("trajecta", "check", visits)
    yield "trajecta init", run_command("trajecta", "init", workspace, "--visits", visits)
    models = {family: {"family": family} for family in FAMILIES}
    set_parameters(
        workspace, models=models, split={"folds": 2}, tasks={TASK: {"from_stage": "MCI"}}
    )
    for stage in (
        "cohort",
        "outcomes",
        *(f"train_{family}" for family in FAMILIES),
        "forecast",
        "evaluate",
        "report",
    ):
        yield stage, run_command("kedro", "run", "--pipelines", stage, cwd=workspace)
    model = "--model", workspace / f"data/07_model_output/{TASK}/ensemble"
    commands = {
        "predict": (others, *model, "--years", "1,3,5", "--out", "risks.csv"),
        "forecast": (others, *model, "--years", "1,2", "--measure", "mmse", "--out", "ahead.csv"),
        "validate": (others, *model, "--out", "other.html"),
        "recalibrate": (others, *model, "--out", folder / "recalibrated"),
        "plan": model,
        "add": (others,),
        "monitor": model,
    }
    for name, arguments in commands.items():
        usage = run_command("trajecta", name, *arguments, cwd=workspace, allowed=(0, 1))
        yield f"trajecta {name}", usage


if __name__ == "__main__":
    columns = []
    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as scratch:
            columns.append(dict(steps(Path(scratch), shape, fresh_seed())))
    rows = []
    for step in columns[0]:
        runs = [column[step] for column in columns]
        tenfold = [max(runs[n + 1][part] / runs[n][part] for n in (1, 2)) for part in (0, 1)]
        rows.append([step, *(f"{seconds:.1f} / {peak:,.0f}" for seconds, peak in runs), *tenfold])
    shapes = [
        f"{people:,} x {measures}" + ", long" * (long > 1) for people, measures, long in SHAPES
    ]
    header = ["step", *shapes, "time at 10x", "memory at 10x"]
    print_table("Seconds / peak MB, by people x measures", header, rows)
