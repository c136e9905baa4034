"""The data that a model was recalibrated on, kept in the workspace and versioned by DVC.

Its folder holds the cohort that was fitted and, in FILES, the site's files as they came. Their
names stay there, as they can be people's ids.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trajecta.bundle.store import Manifest
from trajecta.cohort.storage import load_cohort
from trajecta.cohort.table import Cohort
from trajecta.errors import UserError
from trajecta.inference.risk import RiskModel
from trajecta.reading import read_for_model
from trajecta.registry.data import open_data
from trajecta.registry.data_sets import SITE
from trajecta.registry.rosters import among
from trajecta.registry.withdrawals import without_people

FILES = "files"


@contextmanager
def restored_site(workspace: Path, manifest: Manifest) -> Iterator[Path]:
    """Yield a scratch copy of the folder that a recalibrated model's lineage names."""
    digest = manifest.lineage["data"].get(SITE)
    with tempfile.TemporaryDirectory() as scratch:
        with open_data(workspace) as data:
            if not (digest and data.restore(digest, Path(scratch))):
                raise UserError("its site's data is not in this workspace's DVC cache or remote")
        yield Path(scratch)


def read_site(folder: Path, model: RiskModel) -> Cohort:
    """The people who were fitted, read again from the site's files with the inputs of `model`."""
    fitted = load_cohort(folder)
    options = dict(fitted.provenance["source"])
    visits = folder / FILES / options.pop("visits")
    cohort = read_for_model(visits, model, root=folder / FILES, **options).cohort
    return without_people(cohort, ~among(cohort, fitted.histories.subjects), "left out")
