"""The alert rules against Prometheus's own tool, and the scheduled job against the command."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.integration.team import ROOT, require
from trajecta.cli.main import main

RULES = ROOT / "deploy/prometheus/alerts.yml"
JOB = yaml.safe_load((ROOT / "deploy/kubernetes/monitor.yaml").read_bytes())


@pytest.mark.integration
@pytest.mark.parametrize(
    ("action", "file"), [("check", RULES), ("test", Path(__file__).with_name("alert_cases.yml"))]
)
def test_promtool_accepts_the_rules_and_each_fires_when_it_should(action, file):
    require("promtool")
    done = subprocess.run(["promtool", action, "rules", file], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_rules_name_the_services_metrics_and_the_job():
    rules, manual = RULES.read_text(), (ROOT / "docs/service.md").read_text()
    metrics = set(re.findall(r"\b(?:trajecta|bentoml)_\w+", rules))
    assert metrics
    assert metrics <= set(re.findall(r"`(\w+)`", manual))
    assert set(re.findall(r'cronjob="(.*?)"', rules)) == {JOB["metadata"]["name"]}


def test_the_job_runs_a_real_command_and_does_not_retry_an_alarm():
    job = JOB["spec"]["jobTemplate"]["spec"]
    (container,) = job["template"]["spec"]["containers"]
    _, name, *options = container["command"]
    assert main.get_command(None, name).make_context(name, options).params["out"].is_absolute()
    (rule,) = job["podFailurePolicy"]["rules"]
    assert (rule["action"], rule["onExitCodes"]["values"]) == ("FailJob", [1])
    assert job["template"]["spec"]["restartPolicy"] == "Never"  # which that policy needs
