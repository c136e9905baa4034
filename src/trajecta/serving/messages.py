"""What every request and every answer has in common."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field

from trajecta.bundle.store import Bundle

Text = Annotated[str, Field(max_length=200, coerce_numbers_to_str=True)]


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)


class Question(Message):
    model: Text | None = Field(None, description="May be left out when one of its kind is served.")


class ModelIdentity(Message):
    name: str
    version: str | None = Field(description="Null for a bundle that was never registered.")
    digest: str = Field(description="SHA-256 of the bundle's manifest.")
    simulated: bool = Field(description="If true, answers say nothing about real people.")

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        manifest = bundle.manifest
        return cls(
            name=manifest.name,
            version=manifest.version,
            digest=bundle.digest,
            simulated=manifest.simulated,
        )


class Answer(Message):
    model: ModelIdentity


class Problem(Message):
    error: str = Field(description="The cause and the way out, naming the field.")
