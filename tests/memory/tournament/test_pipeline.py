from pathlib import Path

import yaml
from kedro.io import DataCatalog, MemoryDataset
from kedro.runner import SequentialRunner

from trajecta.memory.tournament.bundle import RecallRequest, StoredMemory
from trajecta.memory.tournament.simulation import RecallExperiment
from trajecta.pipelines.memory import create_pipeline

PARAMETERS = Path(__file__).parents[3] / "conf/base/parameters_memory.yml"


def test_the_pipeline_bundles_the_memory_that_it_measured():
    parameters = yaml.safe_load(PARAMETERS.read_text())["memory"] | {"curve": [8000]}
    catalog = DataCatalog({"params:memory": MemoryDataset(parameters)})
    outputs = {name: MemoryDataset() for name in ("memory_bundle", "memory_plot")}
    for name, dataset in outputs.items():
        catalog[name] = dataset
    SequentialRunner().run(create_pipeline(), catalog)

    bundle = outputs["memory_bundle"].load()
    manifest = bundle.manifest
    assert (manifest.simulated, manifest.holds_rows, manifest.parity_error) == (True, False, 0)
    assert manifest.metrics["search_ser"] == 0 < manifest.metrics["explore_ser"] < 0.4
    assert sum(map(len, bundle.files.values())) < 2_000_000
    assert outputs["memory_plot"].load().startswith(b"\x89PNG")

    sequence = RecallExperiment(**manifest.lineage["parameters"]).sequences()[-1].tolist()
    (answer,) = StoredMemory(bundle).recall(RecallRequest(cues=[sequence[50:62]]))
    assert answer["sequence"] == sequence
