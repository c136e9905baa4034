"""From a raw file to a registered ensemble, beside the same folds with `engine: statsmodels`."""

import tempfile
import time
from pathlib import Path

import yaml
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from benchmarks.cohorts import shaped_visits
from benchmarks.timing import fresh_seed, print_table, run_command
from tests.workspaces import set_parameters
from trajecta.cohort.storage import load_cohort
from trajecta.cohort.writing import write_csv
from trajecta.features.mixed_model import MixedModel
from trajecta.training.study import define_studies

SAMPLED_MEASURES = 2


def statsmodels_seconds(workspace):
    """MixedLM on every fold, timed on a few measures of each and scaled to all of them.

    The whole would take most of an hour. Perfect use of the cores is assumed.
    """
    parameters = yaml.safe_load((workspace / "conf/base/parameters.yml").read_text())
    cohort, total, first = load_cohort(workspace / "data/03_primary/cohort"), 0, 0
    for study in define_studies(cohort, parameters["tasks"], parameters["split"]):
        parts = [*(study.train.take(~held) for _, held in study.held_out), study.train]
        for points, fold in zip(parts, study.fitted, strict=True):
            histories = fold.training_set(cohort.histories, points, study.edges).histories
            model = MixedModel(histories.age, histories.offsets, "statsmodels")
            start, count = time.process_time(), len(histories.measures)
            for _ in range(SAMPLED_MEASURES):
                first += 37  # strides through the measures from fold to fold
                model.fit(histories.values[:, first % count], degree=1)
            total += (time.process_time() - start) * count / SAMPLED_MEASURES
    return total / cpu_count()


if __name__ == "__main__":
    import statsmodels.regression.mixed_linear_model  # noqa: F401  (loaded before any timing)

    with tempfile.TemporaryDirectory() as scratch:
        visits, workspace = Path(scratch, "visits.csv"), Path(scratch, "study")
        write_csv(shaped_visits(1600, 131, fresh_seed()), visits)
        rows = [["trajecta init", *run_command("trajecta", "init", workspace, "--visits", visits)]]
        set_parameters(workspace, models={"ensemble": {"family": "ensemble"}})
        rows += [
            [label, *run_command(*command.split(), cwd=workspace)]
            for label, command in {
                "trajecta run": "trajecta run",
                "trajecta run, up to date": "trajecta run",
                "dvc repro, up to date": "dvc repro",
                "kedro run, everything again": "kedro run",
            }.items()
        ]
        with threadpool_limits(1):
            slow = rows[1][1] + statsmodels_seconds(workspace)
    rows.append(["trajecta run with statsmodels, projected", slow, "-"])
    rows = [[*row, row[1] / rows[1][1]] for row in rows]
    print_table(
        "1,600 people, 131 measures, two tasks", ["command", "seconds", "peak MB", "relative"], rows
    )
