"""A bundle as an MLflow model: MLflow's own files, with the bundle in a folder beside them."""

import atexit
import math
import shutil
import tempfile
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from trajecta import __version__
from trajecta.bundle.store import MANIFEST, Bundle, read_bundle
from trajecta.registry.embedded import IN_ARTIFACTS, Embedded
from trajecta.registry.ledger import Version

if TYPE_CHECKING:
    import pandas as pd
    from mlflow.models import ModelSignature

BUNDLE = "bundle"
LOADER = "trajecta.serving.pyfunc"  # stored with every version, so it must keep its name
PINNED = ("mlflow", "numba", "numpy", "onnxruntime", "pandas", "pyarrow", "pydantic")


def write_model(bundle: Bundle, folder: Path) -> dict[str, str]:
    """Write the bundle as an MLflow model to a new folder. Returns the hashes of MLflow's files."""
    _write_description(bundle, folder)
    hashes = {file.name: sha256(file.read_bytes()).hexdigest() for file in sorted(folder.iterdir())}
    bundle.write(folder / BUNDLE)
    return hashes


def model_path(bundle_path: str) -> str:
    """The folder that MLflow has as a version's source. For release 0.1, that is the bundle's."""
    return bundle_path.removesuffix(f"/{BUNDLE}")


def model_files(version: Version) -> list[tuple[str, str]]:
    """For each of MLflow's files of the version: its path in the run's artifacts, and its hash."""
    folder = model_path(version.path)
    return [(f"{folder}/{name}", digest) for name, digest in version.mlflow_files.items()]


def locate_model(location: str, registry_uri: str) -> Path:
    """The folder that a `trajecta:` location stands for, beside the database that names it.

    A version from release 0.1 is a bare bundle. It is described in a temporary folder.
    """
    folder = Path(unquote(urlsplit(location).path))
    if (embedded := Embedded.at(registry_uri)) and (inside := IN_ARTIFACTS.fullmatch(location)):
        folder = embedded.artifacts / unquote(inside[1] or "").lstrip("/")
    if folder.name == BUNDLE or not (folder / MANIFEST).is_file():
        return folder
    atexit.register(shutil.rmtree, scratch := tempfile.mkdtemp(), ignore_errors=True)
    _write_description(read_bundle(folder), Path(scratch))
    Path(scratch, BUNDLE).symlink_to(folder)
    return Path(scratch)


def _write_description(bundle: Bundle, folder: Path) -> None:
    from mlflow.models import Model
    from mlflow.pyfunc import save_model

    manifest = bundle.manifest
    example, signature = _risk_interface(bundle) if manifest.kind == "risk" else _simulator(bundle)
    # With no clock and no chance in them, lost files can be written again to the same hashes.
    described = Model(model_uuid=bundle.digest[:32])
    described.utc_time_created = None  # type: ignore[assignment]
    save_model(
        str(folder),
        mlflow_model=described,
        loader_module=LOADER,
        signature=signature,
        input_example=example,
        pip_requirements=[f"trajecta=={__version__}", *(f"{n}=={version(n)}" for n in PINNED)],
        model_config={"digest": bundle.digest},
        metadata={"kind": manifest.kind, "simulated": manifest.simulated},
    )


def _risk_interface(bundle: Bundle) -> tuple["pd.DataFrame", "ModelSignature"]:
    """The example is nobody's: two visits with the training people's means, rounded."""
    import pandas as pd

    from trajecta.cohort.table import RESERVED_COLUMNS
    from trajecta.inference.risk import RiskModel

    model = RiskModel(bundle)
    means = zip(model.ranges.names, model.ranges.mean, strict=True)
    typical = {name: float(f"{mean:.3g}") for name, mean in means if math.isfinite(mean)}
    if "apoe4" in typical:
        typical["apoe4"] = 0
    age = round(typical.pop("age"))
    # MLflow drops a column that it does not know, so a misspelt input must count as missing.
    inputs = {"sex": "F"} | dict.fromkeys([*model.measures, *model.covariates]) | typical
    example = pd.DataFrame({"subject": "made-up", "age": [age - 1, age], **inputs})
    limits = ["risk_low", "risk_high"] * model.has_curves
    numbers = ["age", model.result_name, *limits, *model.class_columns, "horizon_years"]
    outputs = {
        "subject": "string",
        **dict.fromkeys(numbers, "double"),
        **dict.fromkeys(["model", "version"], "string"),
        "simulated": "boolean",
        **dict.fromkeys(["flags", "prediction_id"], "string"),
    }
    parameters: list[Any] = [("years", "double", [], (-1,)), ("every_visit", "boolean", False)]
    return example, _signature(example, RESERVED_COLUMNS, outputs, parameters)


def _simulator(bundle: Bundle) -> tuple["pd.DataFrame", "ModelSignature"]:
    import pandas as pd

    contract = bundle.manifest.contract
    if bundle.manifest.kind == "tournament":
        example = pd.DataFrame({"cue": [[0] * contract.get("layout", {}).get("degree", 1)]})
        outputs = {"status": "string", "sequence": None, "candidates": None, "errors": None}
        parameters = [("method", "string", "search"), ("errors", "long", 0)]
        return example, _signature(example, (), outputs | {"out_of_steps": "boolean"}, parameters)
    stimuli = contract["stimuli"]
    example = pd.DataFrame({"sample": stimuli[:1], "comparisons": [stimuli[-2:]]})
    lists = dict.fromkeys(["comparisons", "probabilities", "intervals"])
    return example, _signature(example, (), {"sample": "string"} | lists, [])


def _signature(
    example: "pd.DataFrame", optional: tuple[str, ...], outputs: dict[str, Any], parameters: Any
) -> "ModelSignature":
    """Inputs have no type, and the model checks them. MLflow refuses integers as doubles."""
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
    from mlflow.types.schema import AnyType

    inputs = dict.fromkeys([*example.columns, *optional])
    return ModelSignature(
        Schema([ColSpec(AnyType(), name, required=name in example) for name in inputs]),
        Schema([ColSpec(kind or AnyType(), name) for name, kind in outputs.items()]),
        ParamSchema([ParamSpec(*parameter) for parameter in parameters]) if parameters else None,  # type: ignore[arg-type]
    )
