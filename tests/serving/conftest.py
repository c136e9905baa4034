import pytest

from tests.serving.servers import TASK, TOKEN, serving, subjects, versioned
from trajecta.memory import simulate_equivalence
from trajecta.memory.equivalence.bundle import bundle_population
from trajecta.memory.tournament.simulation import RecallExperiment
from trajecta.pipelines.memory.nodes import bundle_network

MEMORY = {"stored": 200, "length": 40}


@pytest.fixture(scope="session")
def people(cohort):
    return subjects(cohort.visits[: cohort.offsets[120]])


@pytest.fixture(scope="session")
def sequences():
    return RecallExperiment(**MEMORY).sequences()


@pytest.fixture(scope="session")
def population():
    return simulate_equivalence("spencer_chase", agents=40)


@pytest.fixture(scope="session")
def service(tmp_path_factory, risk_bundle, population):
    """One model of each kind, behind a token."""
    folder = tmp_path_factory.mktemp("service")
    memories = bundle_network(MEMORY, {}), bundle_population(population)
    for bundle in (versioned(risk_bundle, "3"), *memories):
        bundle.write(folder / "bundles" / bundle.manifest.name)
    command = "trajecta", "serve", "--bundles", "bundles"
    with serving(folder, *command, api_token=TOKEN, max_body_bytes=4_000_000) as server:
        yield server


@pytest.fixture
def served_bundle(service, tmp_path, monkeypatch):
    """The folder of the risk model in service, for commands that log their predictions here."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return service.log.parent / "bundles" / TASK
