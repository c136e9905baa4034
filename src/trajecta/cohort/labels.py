"""What the labels of a sex or a diagnosis mean, in a file and in a request alike."""

import math

from trajecta.cohort.measures import name_key

SEXES = ("F", "M")
# Keyed by `label_key`. Digits are absent because studies disagree on what they mean.
_SPELLINGS = {
    "sex": {"female": "F", "woman": "F", "male": "M", "man": "M"},
    "diagnosis": {
        **dict.fromkeys(("cn", "nl", "nc", "hc", "normal", "cognitivelynormal", "smc"), "CN"),
        **dict.fromkeys(("cu", "cognitivelyunimpaired", "normalcognition"), "CN"),
        **dict.fromkeys(("mci", "emci", "lmci", "mildcognitiveimpairment"), "MCI"),
        **dict.fromkeys(
            ("dementia", "demented", "ad", "addementia", "alzheimersdisease"), "Dementia"
        ),
    },
}
_UNKNOWN = ("unknown", "missing", "notrecorded")
_OTHER_SEXES = ("o", "other", "u", "x", "intersex", "nonbinary")  # which no model can tell apart
_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def label_key(label: str | float) -> str:
    """One spelling for 1, 1.0 and TRUE, and for Female and ' female'."""
    try:
        return f"{float(str(label).replace(',', '.')):.15g}"
    except ValueError:
        key = name_key(str(label))
        return _TRUTHS.get(key, key or str(label).strip())


def level_numbers(column: str, levels: tuple[str, ...]) -> dict[str, float]:
    """By `label_key`: the position in `levels` that a label stands for, or NaN for "unknown"."""
    named = {label_key(level): at for at, level in enumerate(levels)}
    usual = {
        label: named[label_key(level)]
        for label, level in _SPELLINGS.get(column, {}).items()
        if label_key(level) in named
    }
    unknown = _UNKNOWN + _OTHER_SEXES * (column == "sex")
    return {**dict.fromkeys(unknown, math.nan), **named, **usual}
