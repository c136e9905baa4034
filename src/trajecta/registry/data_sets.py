"""Where a workspace keeps each data set."""

from pathlib import Path

from trajecta.locations import CATALOG

SITE = "site_data"  # what a model was recalibrated on; no part of the catalog
RAW, SNAPSHOTS, COHORT = "raw_files", "snapshots", "cohort"
SOURCES = (RAW, SNAPSHOTS)  # what the cohort is read from; its stage records their hashes
# What a risk model is made from, in order.
UPSTREAM = (*SOURCES, COHORT, "candidates", "leaderboards")
MEMORY_STAGES = {"tournament": "memory", "equivalence": "equivalence"}  # by kind of bundle
# Everything that is finished before the register stage, under any of Kedro's runners.
REGISTERED_FROM = (
    *UPSTREAM,
    *("metrics", "evidence", "report", "plots", "model_cards"),
    *(f"{stage}_bundle" for stage in MEMORY_STAGES.values()),
)
# Also made from people's data. Their results are in the data sets above.
INTERMEDIATE = ("outcomes", "split", "folds", "features", "forecaster")


def data_paths(workspace: Path) -> dict[str, Path]:
    """Each data set's path, by its name in the catalog.

    `candidates` and `environments` are the folders that hold those of every model.
    """
    from omegaconf import DictConfig, OmegaConf

    catalog = OmegaConf.load(workspace / CATALOG)
    assert isinstance(catalog, DictConfig)
    # Users' own entries may use Kedro's resolvers, or lie in a bucket.
    filepaths = {
        str(name): OmegaConf.select(entry, "filepath", throw_on_resolution_failure=False)
        for name, entry in catalog.items_ex(resolve=False)
        if isinstance(entry, DictConfig)
    }
    paths = {name: workspace / own for name, own in filepaths.items() if own and "://" not in own}
    paths.setdefault(SNAPSHOTS, workspace / "data/01_snapshots")  # format 1 has no such entry
    paths["candidates"] = paths.pop("candidates_{model}").parent
    if "_environments" in catalog:  # format 1 has none
        paths["environments"] = workspace / catalog["_environments"]
    return paths
