from pathlib import Path

import pytest
import yaml

import trajecta
from trajecta.cohort.glossary import describe
from trajecta.cohort.simulated_measures import SCORES

FORMATS = Path(trajecta.__file__).parent / "reading" / "formats"


@pytest.mark.parametrize(
    ("name", "title", "note"),
    [
        ("mmse", "Mini-Mental State Examination", "0 to 30 points; higher is better"),
        ("trailb", "Trail Making Test B", "seconds; lower is better"),
        ("age", "Age", "years"),
        ("education", "Education", ""),
        ("lh_entorhinal_thickness", "Left entorhinal thickness", "mm; higher is better"),
        ("ventricles", "Ventricles volume", "usually mm³; lower is better"),
        ("total_gray_vol", "Total gray volume", "usually mm³; higher is better"),
        ("smoking=never", "smoking: never", ""),
    ],
)
def test_a_name_is_put_in_words(name, title, note):
    assert (describe(name).title, describe(name).note) == (title, note)


def test_every_measure_of_a_built_in_format_has_a_title():
    formats = [yaml.safe_load(path.read_text()) for path in FORMATS.glob("*.yml")]
    names = {name for own in formats for name in own.get("measures", ())}
    assert len(names) > 30
    assert [name for name in names if describe(name).title == name] == []


def test_directions_agree_with_how_simulated_scores_decline():
    for name, score in SCORES.items():
        assert describe(name).better == (
            "lower" if score.linear + score.quadratic > 0 else "higher"
        )
