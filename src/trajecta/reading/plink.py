"""Genotypes from PLINK's .raw and .bed files."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from trajecta.cohort.genotypes import MISSING, Genotypes
from trajecta.reading.files import (
    MAX_BYTES,
    as_utf8,
    read_bytes,
    require_within,
    unreadable,
)
from trajecta.reading.findings import Findings

_LEADING = (b"FID", b"IID", b"PAT", b"MAT", b"SEX", b"PHENOTYPE")
_NO_ALLELE = ("0", ".")  # PLINK's names for an allele that no sample carries
_COUNTS = bytes.maketrans(b"012N", bytes([0, 1, 2, MISSING % 256]))


def read_plink(path: Path, findings: Findings) -> tuple[list[str], Genotypes]:
    """Each sample's IID, and the genotypes in the file's order."""
    ids, genotypes = _bed(path) if path.suffix.lower() == ".bed" else _raw(path, findings)
    snps = [name.rpartition("_")[0] for name in genotypes.snps]
    for kind, names in {"IID": ids, "SNP": snps}.items():
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise unreadable(path, f"lists the {kind} {twice[0]} twice. Give each its own name.")
    return ids, genotypes


def genotypes_of(
    path: Path, people: Mapping[str, int], count: int, findings: Findings
) -> Genotypes:
    """The file's genotypes for a cohort of `count` people, whom `people` numbers by id."""
    ids, genotypes = read_plink(path, findings)
    person = np.array([people.get(iid, -1) for iid in ids], dtype=np.int64)
    known = person >= 0
    if not known.any():
        raise unreadable(path, "has no IID that is the id of a person in the visits.")
    counts = np.full((count, len(genotypes.snps)), MISSING, dtype=np.int8)
    counts[person[known]] = genotypes.counts[known]
    findings.count("genotyped people who have no visit", people=np.count_nonzero(~known))
    findings.count("people without genotypes, kept", people=count - len(set(person[known])))
    return Genotypes(genotypes.snps, counts)


def _raw(path: Path, findings: Findings) -> tuple[list[str], Genotypes]:
    lines = as_utf8(read_bytes(path)).splitlines()
    header = lines[0].split() if lines else []
    if tuple(cell.upper() for cell in header[: len(_LEADING)]) != _LEADING:
        raise unreadable(path, "is not a PLINK .raw or .bed file. Export it with --recode A.")
    names = [re.sub(r"\(/.*\)$", "", cell.decode()) for cell in header[len(_LEADING) :]]
    ids, rows, wrong = [], [], []
    for number, line in enumerate(lines[1:], start=2):
        if cells := line.split(maxsplit=len(_LEADING)):
            row = cells[-1].replace(b"NA", b"N").translate(None, b" \t")
            if len(cells) <= len(_LEADING) or len(row) != len(names) or row.strip(b"012N"):
                wrong.append(number)
            else:
                ids.append(cells[1].decode())
                rows.append(row.translate(_COUNTS))
    findings.refuse(
        findings.places(path, np.array(wrong, dtype=np.int64)),
        f"does not have {len(names)} counts, each 0, 1, 2 or NA. Export it with --recode A.",
    )
    findings.raise_problems()
    counts = np.frombuffer(b"".join(rows), dtype=np.int8).reshape(len(rows), len(names))
    alleles = np.array([name.rpartition("_")[2] for name in names])
    # Zero copies of an unnamed allele say nothing about which allele the sample does carry.
    unnamed = np.isin(alleles, _NO_ALLELE)
    findings.count("SNPs with no named allele, left out", values=unnamed.sum())
    kept = np.flatnonzero(~unnamed & (alleles != "HET"))
    return ids, Genotypes(tuple(names[column] for column in kept), counts[:, kept])


def _bed(path: Path) -> tuple[list[str], Genotypes]:
    from bed_reader import open_bed

    for file in (path, path.with_suffix(".bim"), path.with_suffix(".fam")):
        if not file.is_file():
            raise unreadable(file, "there is no such file. A .bed needs its .bim and .fam.")
    require_within(path, path.stat().st_size * 4, MAX_BYTES, "genotypes")
    try:
        with open_bed(path, num_threads=1) as bed:
            counts = bed.read(dtype="int8", order="C")
            ids, first, second = bed.iid.tolist(), bed.allele_1, bed.allele_2
            places = zip(bed.sid, bed.chromosome, bed.bp_position, strict=True)
            snps = [f"{chromosome}:{at}" if snp == "." else snp for snp, chromosome, at in places]
    except ValueError as error:
        raise unreadable(
            path, f"is not a PLINK .bed that fits its .bim and .fam: {error}"
        ) from None
    unnamed = np.isin(first, _NO_ALLELE)
    missing = counts < 0
    counts[:, unnamed] = 2 - counts[:, unnamed]
    counts[missing] = MISSING
    counted = np.where(unnamed, second, first)
    return ids, Genotypes(tuple(map("{}_{}".format, snps, counted)), counts)
