"""Where a workspace keeps each data set."""

from pathlib import Path

from trajecta.locations import CATALOG

RAW, COHORT = "raw_files", "cohort"
SITE = "site_data"  # what a model was recalibrated on; no part of the catalog
# What a risk model is made from, in order.
UPSTREAM = (RAW, COHORT, "candidates", "leaderboards")
MEMORY_STAGES = {"tournament": "memory", "equivalence": "equivalence"}  # by kind of bundle
# Everything that is finished before the register stage, under any of Kedro's runners.
REGISTERED_FROM = (
    *UPSTREAM,
    *("metrics", "evidence", "report", "plots", "model_cards"),
    *(f"{stage}_bundle" for stage in MEMORY_STAGES.values()),
)


def data_paths(workspace: Path) -> dict[str, Path]:
    """Each data set's path, by its name in the catalog.

    `candidates` and `environments` are the folders that hold those of every model.
    """
    from omegaconf import OmegaConf

    catalog = OmegaConf.to_container(OmegaConf.load(workspace / CATALOG), resolve=True)
    assert isinstance(catalog, dict)
    paths = {
        str(name): workspace / entry["filepath"]
        for name, entry in catalog.items()
        if isinstance(entry, dict) and "filepath" in entry
    }
    paths["candidates"] = paths.pop("candidates_{model}").parent
    if "_environments" in catalog:  # format 1 has none
        paths["environments"] = workspace / catalog["_environments"]
    return paths
