"""Requests whose body is a file."""

from pydantic import Field

from trajecta.inference.messages import Question


class Upload(Question):
    """The base of a question that is sent as a file. Its other fields come from the URL's query."""

    content: bytes = Field(repr=False)
