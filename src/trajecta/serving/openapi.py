"""The OpenAPI description, made from the types that the handlers check."""

from collections.abc import Collection
from typing import Any, Literal

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from trajecta import __version__
from trajecta.inference.messages import Catalogue, Problem
from trajecta.serving.uploads import Upload

MODE: Literal["validation"] = "validation"
REFUSALS = {
    401: "The bearer token is missing or wrong.",
    403: "The service has no token, and the request did not come from loopback.",
}
QUESTION_REFUSALS = REFUSALS | {
    400: "The input is wrong or over a limit. The error names the field.",
    404: "That model is not served.",
    413: "The body is too large.",
    429: "The service is busy.",
    503: "The prediction log cannot be written.",
    504: "The request took too long.",
}


def describe_api(summary: str | None, apis: Collection[Any]) -> dict[str, Any]:
    """The OpenAPI document for `apis`, which are the service's BentoML methods."""
    # BentoML wraps each type in a subclass of its own, so they are read from the signature.
    types = {api.name: api.func.__annotations__ for api in apis}
    models: list[type[BaseModel]] = [Catalogue, Problem]
    models += [model for own in types.values() for model in own.values()]
    references, schemas = models_json_schema(
        [(model, MODE) for model in models], ref_template="#/components/schemas/{model}"
    )

    def content(model: type[BaseModel]) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": references[model, MODE]}}}

    def request(question: type[BaseModel]) -> dict[str, Any]:
        if not issubclass(question, Upload):
            return {"requestBody": {"required": True, **content(question)}}
        fields = schemas["$defs"][references[question, MODE]["$ref"].split("/")[-1]]
        return {
            "requestBody": {"required": True, "content": {"application/octet-stream": {}}},
            "parameters": [
                {"name": name, "in": "query", "required": name in fields["required"], "schema": own}
                for name, own in fields["properties"].items()
                if name != "content"
            ],
        }

    def operation(
        name: str, text: str, answer: type[BaseModel], refusals: dict[int, str]
    ) -> dict[str, Any]:
        responses = {"200": {"description": "The answer.", **content(answer)}} | {
            str(status): {"description": reason, **content(Problem)}
            for status, reason in sorted(refusals.items())
        }
        return {"operationId": name, "summary": text, "responses": responses}

    paths = {"/models": {"get": operation("models", "What is served.", Catalogue, REFUSALS)}}
    for api in apis:
        body, answer = request(types[api.name]["question"]), types[api.name]["return"]
        paths[api.route] = {"post": operation(api.name, api.doc, answer, QUESTION_REFUSALS) | body}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Trajecta", "version": __version__, "description": summary},
        "paths": paths,
        "security": [{"token": []}, {}],
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
