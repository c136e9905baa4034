"""The manual's `sh` and `python` blocks are run; the commands in its other blocks must exist."""

import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import click
import pandas as pd
import pytest

from tests.processes import free_port
from trajecta.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"


def blocks(page, languages):
    return re.findall(rf"(?ms)^```({languages})\n(.*?)^```", page.read_text(encoding="utf-8"))


def pages(chosen):
    return pytest.mark.parametrize("page", list(chosen), ids=lambda page: page.name)


@pytest.fixture
def environment(tmp_path):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    return os.environ | {"PATH": path, "BENTOML_HOME": str(tmp_path / "bentoml")}


@pages(page for page in PAGES if blocks(page, "sh|python") and page != TUTORIAL)
def test_examples_run(page, workspace, environment):
    for language, code in blocks(page, "sh|python"):
        command = ["bash", "-euc", code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, code + done.stdout + done.stderr


def test_the_tutorial_goes_from_an_empty_folder_to_a_traced_answer(tmp_path, environment):
    steps = "".join(code for _, code in blocks(TUTORIAL, "sh")).replace("3000", str(free_port()))
    script = f"trap 'jobs -p | xargs -r kill || true' EXIT\n{steps}"
    done = subprocess.run(
        ["bash", "-euc", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    risks = pd.read_csv(tmp_path / "study/data/risks.csv")
    served = pd.DataFrame(
        json.loads((tmp_path / "study/data/answer.json").read_bytes())["predictions"]
    )
    assert len(risks) == 31
    assert served["risk_5y"].tolist() == pytest.approx(risks["risk_5y"].tolist(), abs=1e-5)
    assert served["id"][0] in done.stdout


@pages(page for page in PAGES if blocks(page, "console"))
def test_commands_that_cannot_run_here_have_real_names_and_options(page):
    shown = "\n".join(code for _, code in blocks(page, "console"))
    for line in re.findall(r"(?m)(?:^|\$ |&& )trajecta ([^&#\n\\]*)", shown):
        command, words = main, shlex.split(line)
        while isinstance(command, click.Group):
            command = command.get_command(None, words.pop(0))
            assert command, line
        options = {option for parameter in command.params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= options, line


@pages(PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
