"""FreeSurfer's tables and .stats files, as one row a scan."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from trajecta.cohort.measures import MAY_BE_ZERO, canonical_name, is_imaging
from trajecta.reading.cells import ZERO_SIZES
from trajecta.reading.files import Table, as_utf8, read_bytes, unreadable
from trajecta.reading.findings import READ, Findings
from trajecta.reading.frames import PLACE, measures_of
from trajecta.reading.mapping import Column, Format

_STATS_FILES = ("aseg.stats", "lh.aparc.stats", "rh.aparc.stats")
TABLE_CORNERS = (
    "Measure:volume",
    *(f"{side}.aparc.{kind}" for side in ("lh", "rh") for kind in ("thickness", "volume", "area")),
)
_CORNER = re.compile(r"measure:volume|[lr]h\.\S+\.(thickness|volume|area)", re.IGNORECASE)
_APARC_COLUMNS = {"SurfArea": "area", "GrayVol": "volume", "ThickAvg": "thickness"}
_APARC_TOTALS = {"WhiteSurfArea": "area", "MeanThickness": "thickness"}


def table_format(table: Table) -> Format | None:
    """The format of `asegstats2table` or `aparcstats2table` output; None for any other table."""
    if not _CORNER.fullmatch(table.header[0]):
        return None
    return Format("FreeSurfer", {"scan": (Column(table.header[:1]),)})


def read_stats(source: Path, findings: Findings) -> pd.DataFrame:
    """From one .stats file, or from those in a scan's folder or a subjects folder."""
    paths = [source]
    if source.is_dir():
        patterns = (start + name for start in ("", "stats/", "*/stats/") for name in _STATS_FILES)
        paths = sorted(path for pattern in patterns for path in source.glob(pattern))
    if not paths:
        raise unreadable(source, f"holds none of {', '.join(_STATS_FILES)}.")
    findings.count(READ, visits=len(paths))
    rows = []
    for path in paths:
        try:
            row = _stats(as_utf8(read_bytes(path)).decode().splitlines())
        except (KeyError, ValueError, IndexError):
            raise unreadable(path, "is not a complete aseg.stats or aparc.stats file.") from None
        if path.parent.name == "stats":  # a renamed scan keeps its old name inside its files
            row["scan"] = path.absolute().parents[1].name
        rows.append(row | {PLACE: findings.places(path, np.array(1))})
    return pd.DataFrame(rows).astype({PLACE: np.int64})


def _stats(lines: list[str]) -> dict[str, object]:
    notes = [line[1:].strip().partition(" ") for line in lines if line.startswith("#")]
    about = {key: rest.strip() for key, _, rest in notes}
    header = about["ColHeaders"].split()
    regions = [
        dict(zip(header, line.split(), strict=True))
        for line in lines
        if line.strip() and not line.startswith("#")
    ]
    if len(regions) != int(about.get("NRows", len(regions))) or not regions:
        raise ValueError
    side = about.get("hemi")
    values = {}
    for parts in (rest.split(",") for key, _, rest in notes if key == "Measure"):
        name = parts[1].split()[0]
        kind = _APARC_TOTALS.get(name)
        if kind:
            values[f"{side}_{name}_{kind}"] = parts[-2]
        elif not side or canonical_name(name) == "icv":  # other totals are aseg.stats' to give
            values[name] = parts[-2]
    for region in regions:
        name = region["StructName"]
        if side:
            values |= {f"{side}_{name}_{kind}": region[key] for key, kind in _APARC_COLUMNS.items()}
        else:
            values[name] = region["Volume_mm3"]
    named = {canonical_name(name): float(value) for name, value in values.items()}
    row: dict[str, object] = {name: value for name, value in named.items() if is_imaging(name)}
    # Releases before 7 give only the revision of the program that wrote the file.
    if not side and (version := re.search(r"\d+(\.\d+)+", about.get("cvs_version", ""))):
        program = "mri_segstats" if "$Id" in about["cvs_version"] else "FreeSurfer"
        row["scanner"] = f"{program} {version[0]}"
    return row | {"scan": about["subjectname"]}


def without_absent_structures(scans: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """FreeSurfer writes 0 for a structure that it did not find."""
    names = [name for name in measures_of(scans) if not MAY_BE_ZERO.search(name)]
    absent = scans[names] == 0
    findings.count(ZERO_SIZES, values=absent.sum().sum())
    return pd.concat([scans.drop(columns=names), scans[names].mask(absent)], axis=1)[scans.columns]
