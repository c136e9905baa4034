"""Measures in words: their full names, units, scales and direction."""

import math
from dataclasses import dataclass
from typing import Literal

from trajecta.cohort.histories import LEVEL_MARK
from trajecta.cohort.measures import is_volume, possible_range

Better = Literal["higher", "lower"] | None

# Studies choose their own units for volumes and assays, and nothing converts them.
_VOLUME, _ASSAY = "usually mm³", "usually pg/mL"
_TERMS: dict[str, tuple[str, str, Better]] = {
    "age": ("Age", "years", None),
    "sex": ("Sex", "", None),
    "male": ("Sex", "", None),
    "diagnosis": ("Diagnosis", "", None),
    "education": ("Education", "", None),  # years in most studies, a diploma in some
    "apoe4": ("APOE4 alleles", "", None),
    "bmi": ("Body mass index", "kg/m²", None),
    "mmse": ("Mini-Mental State Examination", "points", "higher"),
    "moca": ("Montreal Cognitive Assessment", "points", "higher"),
    "adas11": ("Alzheimer's Disease Assessment Scale, 11 items", "points", "lower"),
    "adas13": ("Alzheimer's Disease Assessment Scale, 13 items", "points", "lower"),
    "cdr": ("Clinical Dementia Rating, global", "points", "lower"),
    "cdrsb": ("Clinical Dementia Rating, sum of boxes", "points", "lower"),
    "faq": ("Functional Activities Questionnaire", "points", "lower"),
    "gds": ("Geriatric Depression Scale", "points", "lower"),
    "cesd": ("Center for Epidemiologic Studies Depression scale", "points", "lower"),
    "bvrt": ("Benton Visual Retention Test", "points", "higher"),
    "ist": ("Isaacs Set Test", "words", "higher"),
    "hier": ("Physical dependency", "level", "lower"),
    "ravlt_immediate": ("Rey Auditory Verbal Learning Test, immediate", "words", "higher"),
    "ravlt_perc_forgetting": ("Rey Auditory Verbal Learning Test, forgetting", "%", "lower"),
    "logical_memory_immediate": ("Logical Memory, immediate recall", "points", "higher"),
    "logical_memory_delayed": ("Logical Memory, delayed recall", "points", "higher"),
    "craft_immediate": ("Craft Story 21, immediate recall", "points", "higher"),
    "craft_delayed": ("Craft Story 21, delayed recall", "points", "higher"),
    "traila": ("Trail Making Test A", "seconds", "lower"),
    "trailb": ("Trail Making Test B", "seconds", "lower"),
    "animals": ("Category fluency, animals", "words", "higher"),
    "vegetables": ("Category fluency, vegetables", "words", "higher"),
    "boston_naming": ("Boston Naming Test", "points", "higher"),
    "mint": ("Multilingual Naming Test", "points", "higher"),
    "fluid_intelligence": ("Fluid intelligence", "points", "higher"),
    "numeric_memory": ("Numeric memory", "digits", "higher"),
    "reaction_time": ("Reaction time", "ms", "lower"),
    "abeta": ("Amyloid beta 42 in CSF", _ASSAY, "higher"),
    "tau": ("Total tau in CSF", _ASSAY, "lower"),
    "ptau": ("Phosphorylated tau in CSF", _ASSAY, "lower"),
    "plasma_ptau217": ("Phosphorylated tau 217 in plasma", _ASSAY, "lower"),
    "plasma_abeta_ratio": ("Amyloid beta 42/40 in plasma", "ratio", "higher"),
    "plasma_nfl": ("Neurofilament light in plasma", _ASSAY, "lower"),
    "plasma_gfap": ("Glial fibrillary acidic protein in plasma", _ASSAY, "lower"),
    "centiloids": ("Amyloid PET", "centiloids", "lower"),
    "av45": ("Florbetapir amyloid PET", "uptake ratio", "lower"),
    "tau_pet": ("Tau PET", "uptake ratio", "lower"),
    "fdg": ("Glucose metabolism PET", "uptake ratio", "higher"),
    "icv": ("Intracranial volume", _VOLUME, None),
    "nwbv": ("Normalized whole-brain volume", "share of the head", "higher"),
    "mid_temp": ("Middle temporal volume", _VOLUME, "higher"),
    "csf": ("Cerebrospinal fluid volume", _VOLUME, "lower"),
}
_WORDS = {
    "lh": "left",
    "rh": "right",
    "vol": "volume",
    "wm": "white matter",
    "dc": "diencephalon",
    "inf": "inferior",
    "lat": "lateral",
    "vent": "ventricle",
    "cc": "corpus callosum",
}
_GROWS_WITH_DISEASE = ("ventricle", "lat_vent", "hypointensities", "choroid")


@dataclass(frozen=True)
class Term:
    title: str
    unit: str  # "" where the name does not say
    scale: tuple[float, float] | None  # the instrument's lowest and highest score
    better: Better

    @property
    def note(self) -> str:
        """All but the title, such as "0 to 30 points; higher is better". It may be empty."""
        scale = f"{self.scale[0]:g} to {self.scale[1]:g} " if self.scale else ""
        parts = (scale + self.unit).strip(), self.better and f"{self.better} is better"
        return "; ".join(filter(None, parts))


def describe(name: str) -> Term:
    """What a canonical name of a measure or covariate means. An unknown name is its own title."""
    limits = possible_range(name)
    is_scale = limits and name not in ("age", "education") and 0 <= limits[0] < limits[1] < math.inf
    title, unit, better = _TERMS.get(name) or _from_name(name)
    return Term(title, unit, limits if is_scale else None, better)


def _from_name(name: str) -> tuple[str, str, Better]:
    words = " ".join(_WORDS.get(word, word) for word in name.split("_")).capitalize()
    if name.endswith("_thickness"):
        return words, "mm", "higher"
    if is_volume(name):
        grows = any(part in name for part in _GROWS_WITH_DISEASE)
        title = words if "volume" in words else f"{words} volume"
        return title, _VOLUME, "lower" if grows else "higher"
    return name.replace(LEVEL_MARK, ": "), "", None
