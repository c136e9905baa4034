from pathlib import Path

import yaml
from kedro.io import DataCatalog
from kedro.runner import SequentialRunner

from trajecta.pipelines.equivalence import create_pipeline


def test_the_default_parameters_give_a_bundle_metrics_and_a_plot():
    conf = Path(__file__).parents[3] / "conf/base/parameters_equivalence.yml"
    catalog = DataCatalog()
    catalog["params:equivalence"] = yaml.safe_load(conf.read_text())["equivalence"]
    outputs = SequentialRunner().run(create_pipeline(), catalog)
    bundle, metrics, plot = (
        outputs[f"equivalence_{name}"].load() for name in ("bundle", "metrics", "plot")
    )
    assert bundle.manifest.metrics == metrics
    assert metrics["mastered_share"] == 1
    assert sum(map(len, bundle.files.values())) < 4_000_000
    assert plot.startswith(b"\x89PNG")
