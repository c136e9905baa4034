"""Filling in the templates."""

import re
from base64 import b64encode
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from trajecta import __version__
from trajecta.cohort.glossary import describe
from trajecta.report import wording
from trajecta.training.leaderboard import BASELINE, UNCHANGED


def render(template: str, **context: Any) -> bytes:
    return _TEMPLATES.get_template(template).render(context).encode()


def _css_string(text: str) -> str:
    """For use between quotes in a style sheet, where HTML's escapes mean nothing."""
    return "".join(c if c.isalnum() else f"\\{ord(c):06x}" for c in text)


def _headings(html: str) -> list[tuple[str, str]]:
    """The id and the words, still escaped, of each `parts.heading`."""
    return re.findall(r'<h3 id="([^"]+)">(.+?) <small>', html)


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=select_autoescape(),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.globals |= {
    "words": wording,
    "describe": describe,
    "version": __version__,
    "BASELINE": BASELINE,
    "RIVALS": {BASELINE: "the last-visit baseline", UNCHANGED: "assuming no change"},
    "FACTORS": {"sex": "Sex", "age": "Age", "visits": "Visits so far", "site": "Site"},
}
_TEMPLATES.filters |= {
    "number": wording.number,
    "limits": wording.limits,
    "with_limits": wording.with_limits,
    "share": wording.share,
    "count": wording.count,
    "text": wording.markdown_text,
    "css": _css_string,
    "headings": _headings,
    "partition": str.partition,
    "base64": lambda content: b64encode(content).decode(),
}
