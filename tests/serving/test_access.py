"""Callers from beyond loopback are made up as ASGI scopes: no traffic leaves this process."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import bentoml
import httpx
import psutil
import pytest
from starlette.responses import Response
from starlette.routing import request_response

from tests.serving.servers import TASK, serving
from trajecta.inference.messages import Problem
from trajecta.serving.access import AccessControl
from trajecta.serving.application import GuardedService
from trajecta.serving.endpoint import BodyLimits, Endpoint
from trajecta.serving.risk_messages import PERSON, People
from trajecta.serving.settings import ServiceSettings
from trajecta.serving.uploads import Upload

ELSEWHERE = "192.0.2.7"  # reserved for documentation


def gate(app=None, **settings):
    named = {f"TRAJECTA_{name.upper()}": value for name, value in settings.items()}
    return AccessControl(app or Response(), ServiceSettings(**named), {"/predict": "POST"}, set())


async def status(app, server="127.0.0.1", client="127.0.0.1", path="/predict", **headers):
    scope = {
        "type": "http",
        "method": "POST" if path == "/predict" else "GET",
        "path": path,
        "server": (server, 3000),
        "client": (client, 50000),
        "headers": [(name.encode(), text.encode()) for name, text in headers.items()],
    }
    sent = asyncio.Queue()
    await app(scope, None, sent.put)
    return sent.get_nowait()["status"]


@pytest.mark.parametrize(
    ("caller", "expected"),
    [
        ({"host": "localhost:3000", "origin": "http://localhost:3000"}, 200),
        ({"server": "::1", "client": "::1", "host": "[::1]:3000"}, 200),
        ({"server": "::ffff:127.0.0.1", "client": "::ffff:127.0.0.1"}, 200),
        ({"server": ELSEWHERE, "client": ELSEWHERE, "host": "localhost"}, 403),
        ({"server": ELSEWHERE}, 403),
        ({"client": ELSEWHERE}, 403),
        ({"client": ELSEWHERE, "path": "/readyz"}, 403),
        ({"host": "site.example:3000"}, 403),
        ({"host": "localhost:3000", "origin": "http://site.example"}, 403),
    ],
)
def test_without_a_token_only_loopback_is_answered(caller, expected):
    assert asyncio.run(status(gate(), **caller)) == expected


@pytest.mark.parametrize(
    ("header", "expected"),
    [("Bearer s3", 200), ("bearer s3", 200), ("Bearer s", 401), ("Basic s3", 401), ("é", 401)],
)
def test_with_a_token_anyone_who_has_it_is_answered(header, expected):
    call = status(gate(api_token="s3"), ELSEWHERE, ELSEWHERE, authorization=header)
    assert asyncio.run(call) == expected


def test_load_is_shed_while_probes_still_pass():
    async def slow(scope, receive, send):
        await asyncio.sleep(0)
        await Response()(scope, receive, send)

    async def crowd():
        app = gate(slow, max_requests=2)
        together = [*(status(app) for _ in range(3)), status(app, path="/livez")]
        return [*await asyncio.gather(*together), await status(app)]

    assert asyncio.run(crowd()) == [200, 200, 429, 200, 200]


def post(method, bodies, padding=0):
    async def call():
        app = request_response(Endpoint(method, People, bodies, ThreadPoolExecutor(1), 60).respond)
        body = json.dumps({"subjects": [PERSON]}) + " " * padding
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            return await client.post("http://localhost/", content=body)

    with patch.object(bentoml, "get_current_service"):
        return asyncio.run(call())


@pytest.mark.parametrize(("held", "expected"), [(0, [200, 200]), (4_000_000, [200, 429])])
def test_only_large_bodies_are_shed_while_others_fill_the_memory(held, expected):
    bodies = BodyLimits(1_000_000, held)
    answers = [post(lambda _, question: question, bodies, padding) for padding in (0, 500_000)]
    assert [answer.status_code for answer in answers] == expected
    assert bodies.held == held


def test_a_failure_is_logged_without_its_message(caplog):
    def fail(service, question):
        raise ZeroDivisionError(question.subjects[0].visits)

    response = post(fail, BodyLimits(1000))
    assert response.status_code == 500
    assert "ZeroDivisionError in fail" in caplog.text
    assert "71.2" not in caplog.text + response.text


def test_a_file_is_taken_as_it_is_with_its_options_from_the_query():
    class Table(Upload):
        rows: int

    @bentoml.service(service_class=GuardedService)
    class Uploads:
        @bentoml.api(route="/file")
        def file(self, question: Table, /) -> Problem:
            return Problem(error=f"{question.rows} {question.content!r}")

    api = Uploads.apis["file"]
    endpoint = Endpoint(api.func, api.input_spec, BodyLimits(1000), ThreadPoolExecutor(1), 60)

    async def call(query):
        transport = httpx.ASGITransport(request_response(endpoint.respond))
        async with httpx.AsyncClient(transport=transport) as client:
            return (await client.post(f"http://localhost/?{query}", content=b"\xff,a")).json()

    with patch.object(bentoml, "get_current_service"):
        assert asyncio.run(call("rows=2&content=x")) == {"error": r"2 b'\xff,a'"}
        assert asyncio.run(call("rows=two"))["error"].startswith("rows:")
    parameters = Uploads.openapi_spec["paths"]["/file"]["post"]["parameters"]
    assert {own["name"]: own["required"] for own in parameters} == {"model": False, "rows": True}


def test_only_the_page_and_the_probes_need_no_token(service):
    public = ["/", "/page/app.js", "/docs.json", "/livez", "/readyz"]
    private = ["/predict", "/models", "/metrics", "/schema.json", "/nothing"]
    answers = {p: service.client.get(p, headers={"Authorization": ""}) for p in public + private}
    statuses = {path: answer.status_code for path, answer in answers.items()}
    assert statuses == dict.fromkeys(public, 200) | dict.fromkeys(private, 401)


@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_body_is_refused(service, chunked):
    parts = [b" " * 100_000] * 41
    response = service.client.post("/predict", content=iter(parts) if chunked else b"".join(parts))
    assert (response.status_code, "4,000,000 bytes" in response.text) == (413, True)


def test_bentoml_serve_has_the_same_guards(risk_bundle, tmp_path):
    risk_bundle.write(tmp_path / "bundles" / TASK)
    command = "bentoml", "serve", "trajecta.serving.service:Trajecta"
    with serving(tmp_path, *command, bundles="bundles") as server:
        sockets = psutil.Process(server.process.pid).net_connections()
        assert {own.laddr.ip for own in sockets} == {"127.0.0.1"}
        body = {"subjects": [PERSON]}
        assert server.ask("/predict", body)["model"]["digest"] == risk_bundle.digest
        relayed = server.client.post("/predict", json=body, headers={"X-Forwarded-For": ELSEWHERE})
        assert (relayed.status_code, "TRAJECTA_API_TOKEN" in relayed.text) == (403, True)
