"""Requests whose body is a file."""

from typing import Self

from pydantic import Field
from starlette.requests import Request

from trajecta.errors import UserError
from trajecta.inference.messages import Question


class Upload(Question):
    """The base of a question that is sent as a file. Its other fields come from the URL's query."""

    content: bytes = Field(repr=False)

    @classmethod
    def from_request(cls, request: Request, body: bytearray) -> Self:
        kind = request.headers.get("content-type", "")
        # `curl -F` wraps a file in a form, and `curl -d` takes out its line breaks.
        is_one_line = b"\n" not in body and b"\r" not in body
        if kind.startswith("multipart/") or (kind.endswith("urlencoded") and is_one_line):
            raise UserError("body: send the file's own bytes, as `curl --data-binary @FILE` does.")
        return cls.model_validate({**request.query_params, "content": body})
