import pytest
import schemathesis
from hypothesis import HealthCheck, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.serving.servers import TOKEN

CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


@pytest.fixture(scope="module")
def description(service):
    return schemathesis.openapi.from_url(str(service.client.base_url.join("/docs.json")))


schema = schemathesis.pytest.from_fixture("description")


@schema.parametrize()
@settings(max_examples=10, suppress_health_check=list(HealthCheck))
def test_generated_requests_get_documented_answers(case):
    case.call_and_validate(headers={"Authorization": f"Bearer {TOKEN}"}, checks=CHECKS, timeout=120)


def test_every_example_is_answered(service):
    specification = service.client.get("/docs.json").json()
    statuses = {}
    for path, item in specification["paths"].items():
        if "post" in item:
            reference = item["post"]["requestBody"]["content"]["application/json"]["schema"]["$ref"]
            (body,) = specification["components"]["schemas"][reference.split("/")[-1]]["examples"]
            statuses[path] = service.client.post(path, json=body).status_code
    need_an_autoencoder = {"/embed": 400, "/reconstruct": 400}
    assert len(statuses) == 8
    assert statuses == dict.fromkeys(statuses, 200) | need_an_autoencoder
