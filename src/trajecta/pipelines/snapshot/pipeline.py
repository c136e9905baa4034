from typing import Any

from kedro.io import CatalogConfigResolver
from kedro.pipeline import Node, Pipeline

from trajecta.errors import unknown_name
from trajecta.pipelines.snapshot.nodes import take_snapshots


def create_pipeline(sources: list[str], catalog: dict[str, Any], own: Pipeline) -> Pipeline:
    """Read the data sets named in `sources`, after those nodes of `own` that make any of them."""
    made = own.all_outputs().intersection(sources)
    patterns = CatalogConfigResolver({name: {"type": "any"} for name in catalog}, {}, {"{x}": {}})
    for name in set(sources) - made - set(catalog):
        if not patterns.match_dataset_pattern(name):
            raise unknown_name("data set in parameters.cohort.sources", name, [*catalog, *made])

    def snapshot(*tables: Any) -> dict[str, bytes]:
        return take_snapshots(dict(zip(sources, tables, strict=True)))

    node = Node(snapshot, sources or None, "snapshots", name="take_snapshots")
    return Pipeline([node, *([own.to_outputs(*made)] if made else [])])
