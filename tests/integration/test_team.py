"""One workspace trains and pushes; another pulls, verifies and serves."""

import json
import os
import subprocess
import sys

import boto3
import httpx
import pandas as pd
import psycopg2
import pytest
from botocore.exceptions import ClientError

from tests.integration.team import Team, require
from tests.processes import wait_until
from tests.workspaces import build_workspace, trajecta

pytestmark = pytest.mark.integration

TASK = "mci_to_dementia"
VISITS = "data/01_raw/visits.csv"
DVC = (sys.executable, "-m", "dvc")
GIT = ("git", "-c", "user.name=test", "-c", "user.email=test@example.org")


def call(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    require("docker-compose", "initdb", "postgres", "weed")
    team = Team(tmp_path_factory.mktemp("servers"))
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "MLFLOW_TRACKING"))]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ACCESS_KEY_ID", "team")
        patch.setenv("AWS_SECRET_ACCESS_KEY", team.secrets["S3_STUDIES_SECRET"])
        patch.setenv("MLFLOW_TRACKING_URI", team.url("5000"))
        with team.postgres(), team.s3(), team.mlflow():
            yield team


@pytest.fixture(scope="module")
def first(team, tmp_path_factory):
    folder = build_workspace(tmp_path_factory.mktemp("first") / "study")
    call(*DVC, "remote", "add", "--default", "team", "s3://studies/study", cwd=folder)
    call(*DVC, "remote", "modify", "team", "endpointurl", team.url("8333"), cwd=folder)
    call(*DVC, "push", cwd=folder)
    call(*GIT, "add", ".", cwd=folder)
    call(*GIT, "commit", "--message=Train", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def second(first, tmp_path_factory):
    folder = tmp_path_factory.mktemp("second") / "study"
    call(*GIT, "clone", first, folder, cwd=first)
    assert not (folder / VISITS).exists()
    call(*DVC, "pull", cwd=folder)
    return folder


def keys(team, bucket, user, secret):
    client = boto3.client(
        "s3",
        endpoint_url=team.url("8333"),
        aws_access_key_id=user,
        aws_secret_access_key=team.secrets[secret],
    )
    return [found["Key"] for found in client.list_objects_v2(Bucket=bucket)["Contents"]]


def test_the_registry_is_in_postgres_and_its_bundles_in_s3(team, first):
    connection = psycopg2.connect(
        host="127.0.0.1",
        port=team.ports["5432"],
        user="mlflow",
        password=team.secrets["POSTGRES_PASSWORD"],
    )
    with connection.cursor() as cursor:
        cursor.execute("select name, alias, version from registered_model_aliases")
        assert (TASK, "champion", 1) in cursor.fetchall()
    connection.close()
    stored = keys(team, "models", "mlflow", "S3_MODELS_SECRET")
    assert any(TASK in key and key.endswith("/manifest.json") for key in stored)
    assert not list(first.glob(".trajecta/*.db"))


@pytest.mark.usefixtures("first")
def test_patient_data_opens_to_the_teams_key_alone(team):
    stored = keys(team, "studies", "team", "S3_STUDIES_SECRET")
    assert httpx.get(f"{team.url('8333')}/studies/{stored[0]}").status_code == 403
    with pytest.raises(ClientError, match="AccessDenied"):
        keys(team, "studies", "mlflow", "S3_MODELS_SECRET")


def test_mlflows_server_reports_to_nobody(team):
    answer = httpx.get(f"{team.url('5000')}/ajax-api/3.0/mlflow/ui-telemetry").json()
    assert answer["disable_ui_telemetry"] is True


def test_the_second_workspace_is_up_to_date_and_verifies(first, second):
    assert (second / VISITS).read_bytes() == (first / VISITS).read_bytes()
    assert json.loads(trajecta("run", "--json", cwd=second).stdout)["stages"] == []
    trajecta("audit", "verify", cwd=second)


def test_the_service_answers_as_the_first_workspace_predicts(team, first, second):
    printed = json.loads(trajecta("predict", VISITS, "--model", TASK, "--json", cwd=first).stdout)
    expected = {row["subject"]: row["risk"] for row in printed["predictions"][:20]}
    visits = pd.read_csv(second / VISITS, dtype={"subject": str}, index_col="subject")
    subjects = [
        {"subject": name, "visits": json.loads(visits.loc[[name]].to_json(orient="records"))}
        for name in expected
    ]
    with team.start("service"):
        wait_until(lambda: httpx.get(f"{team.url('3000')}/readyz").is_success)
        answer = httpx.post(
            f"{team.url('3000')}/predict",
            json={"model": TASK, "subjects": subjects},
            headers={"Authorization": f"Bearer {team.secrets['TRAJECTA_API_TOKEN']}"},
            timeout=60,
        ).json()
    assert answer["model"]["digest"] == printed["model"]["digest"]
    risks = {row["subject"]: row["risk"] for row in answer["predictions"]}
    assert risks == pytest.approx(expected, abs=1e-6)
