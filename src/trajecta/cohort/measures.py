"""What a measure's name says about it, and the spellings of names and labels."""

import math
import re
import unicodedata
from functools import lru_cache

_PAIRED_VOLUMES = (
    *("lateral_ventricle", "inf_lat_vent", "cerebellum_white_matter", "cerebellum_cortex"),
    *("thalamus", "caudate", "putamen", "pallidum", "hippocampus", "amygdala", "accumbens_area"),
    *("ventral_dc", "vessel", "choroid_plexus", "wm_hypointensities", "non_wm_hypointensities"),
    *("cerebral_white_matter", "cerebral_cortex", "entorhinal", "fusiform", "mid_temp"),
)
_PAIRED_TOTALS = ("cortex_vol", "cerebral_white_matter_vol", "cortical_white_matter_vol")
_VOLUMES = frozenset(
    (
        *(side + name for name in _PAIRED_VOLUMES for side in ("", "left_", "right_")),
        *(side + name for name in _PAIRED_TOTALS for side in ("", "lh_", "rh_")),
        *("ventricles", "whole_brain", "brain_stem", "csf", "optic_chiasm"),
        *("3rd_ventricle", "4th_ventricle", "5th_ventricle", "ventricle_choroid_vol"),
        *("cc_posterior", "cc_mid_posterior", "cc_central", "cc_mid_anterior", "cc_anterior"),
        *("brain_seg_vol", "brain_seg_vol_not_vent", "brain_seg_vol_not_vent_surf", "mask_vol"),
        *("sub_cort_gray_vol", "total_gray_vol", "supra_tentorial_vol"),
        *("supra_tentorial_vol_not_vent", "supra_tentorial_vol_not_vent_vox"),
    )
)
_VOLUME_ENDINGS = ("_volume", "_vol")
_SURFACE_ENDINGS = ("_thickness", "_area")
_HEAD_SIZES = ("icv", "nwbv")
MAY_BE_ZERO = re.compile(r"5th_ventricle|hypointensities|vessel|optic_chiasm|^csf$")

_UNIT = re.compile(r"\s*[(\[](mm[23]?|cm3|ml|years|yrs)[)\]]\s*$")
# What R, Stata and the Research Analysis Platform put before UK Biobank's field numbers.
_FIELD_PREFIX = re.compile(r"^(f\.|t?s_|n_|x|participant\.)(?=eid$|\d+[._]\d[._]\d+$|p\d+(_i|$))")

POSSIBLE_AGES = (0.0, 125.0)
_RANGES = {
    "age": POSSIBLE_AGES,
    "education": (0.0, 40.0),
    "apoe4": (0.0, 2.0),
    "mmse": (0.0, 30.0),
    "moca": (0.0, 30.0),
    "adas11": (0.0, 70.0),
    "adas13": (0.0, 85.0),
    "cdr": (0.0, 3.0),
    "cdrsb": (0.0, 18.0),
    "faq": (0.0, 30.0),
    "gds": (0.0, 30.0),
    "cesd": (0.0, 60.0),
    "bvrt": (0.0, 15.0),
    "ravlt_immediate": (0.0, 75.0),
    "ravlt_perc_forgetting": (-1400.0, 100.0),  # one word learned and all 15 recalled later
    "logical_memory_immediate": (0.0, 25.0),
    "logical_memory_delayed": (0.0, 25.0),
}


def name_key(text: str) -> str:
    """What is left of a header or label without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


_KNOWN_NAMES = {name_key(name): name for name in (*_VOLUMES, *_RANGES, *_HEAD_SIZES)} | {
    "etiv": "icv",
    "adniicv": "icv",
    "estimatedtotalintracranialvol": "icv",
    "intracranialvol": "icv",
    "intracranialvolume": "icv",
    "leftthalamusproper": "left_thalamus",
    "rightthalamusproper": "right_thalamus",
}


@lru_cache(maxsize=4096)
def canonical_name(header: str) -> str:
    """A header in snake case, less a unit in brackets. Its letter case never matters."""
    text = _UNIT.sub("", unicodedata.normalize("NFKC", header).casefold())
    text = _FIELD_PREFIX.sub("", text)
    return _KNOWN_NAMES.get(name_key(text)) or re.sub(r"[\W_]+", "_", text).strip("_")


def header_key(header: str) -> str:
    """The same for every spelling of one header: DX_bl and DX.bl, or eTIV and ICV."""
    return canonical_name(header).replace("_", "")


def is_volume(name: str) -> bool:
    """Whether the measure grows with the head, and so is divided by `icv`."""
    return name in _VOLUMES or name.endswith(_VOLUME_ENDINGS)


def is_imaging(name: str) -> bool:
    """Whether the measure comes from a scan, and so may shift with the scanner."""
    return is_volume(name) or name in _HEAD_SIZES or name.endswith(_SURFACE_ENDINGS)


def is_never_zero(name: str) -> bool:
    """Whether every head has some of it, so that 0 stands for a failed scan."""
    is_structure = name in _VOLUMES or name in _HEAD_SIZES or name.endswith("_thickness")
    return is_structure and not MAY_BE_ZERO.search(name)


def possible_range(name: str) -> tuple[float, float] | None:
    """The hard limits of a known instrument, inclusive. The upper one may be infinite."""
    return _RANGES.get(name, (0.0, math.inf) if is_imaging(name) else None)
