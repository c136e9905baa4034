import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.serving.servers import TOKEN

HEADERS = {"Authorization": f"Bearer {TOKEN}"}
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
def test_generated_requests_get_documented_answers(service, mode):
    schema = schemathesis.openapi.from_url(str(service.client.base_url.join("/docs.json")))

    @settings(max_examples=8, suppress_health_check=list(HealthCheck))
    @given(data=st.data())
    def check(operation, data):
        case = data.draw(operation.as_strategy(generation_mode=mode))
        case.call_and_validate(headers=HEADERS, checks=CHECKS, timeout=120)

    for operation in schema.get_all_operations():
        if operation.ok().method == "post":
            check(operation.ok())


def test_every_example_is_answered(service):
    specification = service.client.get("/docs.json").json()
    statuses = {}
    for path, item in specification["paths"].items():
        if "post" in item and "parameters" not in item["post"]:  # a file has no example
            reference = item["post"]["requestBody"]["content"]["application/json"]["schema"]["$ref"]
            (body,) = specification["components"]["schemas"][reference.split("/")[-1]]["examples"]
            statuses[path] = service.client.post(path, json=body).status_code
    need_an_autoencoder = {"/embed": 400, "/reconstruct": 400}
    assert len(statuses) == 9
    assert statuses == dict.fromkeys(statuses, 200) | need_an_autoencoder
