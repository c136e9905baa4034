"""How each simulated measure follows age and disease severity.

Severity is about 0.5 in normal people, reaches 1 at MCI and 2 at dementia. Scores are set to the
group means and spreads that ADNI studies publish; regions to FreeSurfer's usual adult values.
"""

from collections.abc import Iterator
from typing import NamedTuple


class Score(NamedTuple):
    healthy: float
    linear: float  # per unit of severity
    quadratic: float
    between_sd: float
    visit_sd: float
    lowest: float
    highest: float
    step: float
    missing: float  # share of visits


class Region(NamedTuple):
    name: str
    typical: float  # mm3 or mm, at 73 years
    between_sd: float  # this and the rest on the log scale
    yearly: float
    disease: float  # per unit of severity
    visit_sd: float
    is_volume: bool


SCORES = {
    "adas13": Score(7.5, 0.5, 3.5, 3.5, 2.8, 0, 85, 1, 0.02),
    "mmse": Score(29.3, 0, -0.9, 0.9, 1.2, 0, 30, 1, 0.01),
    "cdrsb": Score(-0.2, 0, 0.8, 0.4, 0.5, 0, 18, 0.5, 0.01),
    "faq": Score(-1.2, 0, 2.3, 2.2, 2.0, 0, 30, 1, 0.02),
    "moca": Score(26.3, 0, -1.5, 1.9, 1.8, 0, 30, 1, 0.35),
    "ravlt_immediate": Score(49.5, -10.5, 0, 7.5, 4.5, 0, 75, 1, 0.02),
    "ravlt_perc_forgetting": Score(23, 28, 0, 20, 20, -100, 100, 1, 0.03),
}

# Typical thickness in mm, and the relative loss for each unit of severity.
_CORTEX = {
    "bankssts": (2.35, 0.03),
    "caudalanteriorcingulate": (2.65, 0.0),
    "caudalmiddlefrontal": (2.42, 0.02),
    "cuneus": (1.80, 0.005),
    "entorhinal": (3.45, 0.10),
    "fusiform": (2.60, 0.035),
    "inferiorparietal": (2.30, 0.03),
    "inferiortemporal": (2.70, 0.04),
    "isthmuscingulate": (2.30, 0.03),
    "lateraloccipital": (2.10, 0.015),
    "lateralorbitofrontal": (2.55, 0.015),
    "lingual": (1.92, 0.01),
    "medialorbitofrontal": (2.35, 0.015),
    "middletemporal": (2.72, 0.04),
    "parahippocampal": (2.68, 0.045),
    "paracentral": (2.28, 0.005),
    "parsopercularis": (2.43, 0.01),
    "parsorbitalis": (2.58, 0.01),
    "parstriangularis": (2.30, 0.01),
    "pericalcarine": (1.55, 0.0),
    "postcentral": (1.96, 0.005),
    "posteriorcingulate": (2.38, 0.02),
    "precentral": (2.38, 0.01),
    "precuneus": (2.22, 0.03),
    "rostralanteriorcingulate": (2.78, 0.01),
    "rostralmiddlefrontal": (2.25, 0.02),
    "superiorfrontal": (2.55, 0.02),
    "superiorparietal": (2.08, 0.02),
    "superiortemporal": (2.60, 0.03),
    "supramarginal": (2.38, 0.025),
    "frontalpole": (2.65, 0.01),
    "temporalpole": (3.58, 0.05),
    "transversetemporal": (2.25, 0.01),
    "insula": (2.88, 0.02),
}
_CORTICAL_VOLUMES = {
    "entorhinal": 2000,
    "fusiform": 9200,
    "inferiorparietal": 12500,
    "inferiortemporal": 10200,
    "isthmuscingulate": 2350,
    "middletemporal": 10400,
    "parahippocampal": 1950,
    "precuneus": 8900,
    "superiorfrontal": 19500,
    "superiortemporal": 11000,
}
# Typical mm3, spread between people, change a year, change for each unit of severity.
_PAIRED_STRUCTURES = {
    "hippocampus": (3850, 0.10, -0.008, -0.11),
    "amygdala": (1520, 0.13, -0.007, -0.12),
    "lateral_ventricle": (13500, 0.42, 0.030, 0.18),
    "inf_lat_vent": (600, 0.45, 0.035, 0.35),
    "thalamus": (6400, 0.08, -0.006, -0.02),
    "caudate": (3400, 0.12, 0.0, -0.005),
    "putamen": (4400, 0.11, -0.004, -0.02),
    "pallidum": (1800, 0.11, -0.002, 0.0),
    "accumbens_area": (450, 0.18, -0.010, -0.06),
    "ventral_dc": (3700, 0.08, -0.004, -0.01),
    "cerebellum_cortex": (50000, 0.08, -0.003, -0.003),
    "cerebellum_white_matter": (13000, 0.12, -0.006, 0.0),
    "choroid_plexus": (850, 0.25, 0.012, 0.05),
}
_MIDLINE_STRUCTURES = {
    "brain_stem": (20500, 0.09, -0.002, -0.003),
    "cc_anterior": (800, 0.16, -0.007, -0.02),
    "cc_mid_anterior": (430, 0.18, -0.009, -0.03),
    "cc_central": (440, 0.18, -0.009, -0.03),
    "cc_mid_posterior": (450, 0.20, -0.010, -0.03),
    "cc_posterior": (950, 0.15, -0.002, -0.01),
}


def regions() -> Iterator[tuple[Region, ...]]:
    """Each structure, as its left and right sides or alone."""
    for name, (thickness, loss) in _CORTEX.items():
        yield tuple(
            Region(
                f"{side}_{name}_thickness", thickness, 0.05 + loss / 2, -0.003, -loss, 0.025, False
            )
            for side in ("lh", "rh")
        )
    for name, volume in _CORTICAL_VOLUMES.items():
        disease = -1.3 * _CORTEX[name][1]
        yield tuple(
            Region(f"{side}_{name}_volume", volume, 0.12, -0.005, disease, 0.035, True)
            for side in ("lh", "rh")
        )
    for name, course in _PAIRED_STRUCTURES.items():
        yield tuple(Region(f"{side}_{name}", *course, 0.025, True) for side in ("left", "right"))
    for name, course in _MIDLINE_STRUCTURES.items():
        yield (Region(name, *course, 0.025, True),)
