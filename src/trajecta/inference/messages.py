"""What every request and every answer has in common."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from trajecta.bundle.store import Bundle

Text = Annotated[str, Field(max_length=200, coerce_numbers_to_str=True)]


def example(body: dict[str, Any]) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [body]})


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)


class Question(Message):
    model: Text | None = Field(None, description="May be left out when one of its kind is served.")

    @property
    def is_quick(self) -> bool:
        """Whether answering costs so little that no other request would notice the wait."""
        return False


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


class Listing(ModelIdentity):
    served_as: str = Field(description="What to give as `model`: the name of the bundle's folder.")
    kind: Literal["risk", "tournament", "equivalence"]
    details: dict[str, Any] = Field(
        description="What the model reads; the keys depend on its kind."
    )


class Catalogue(Message):
    models: list[Listing]
    protocols: dict[str, str] = Field(description="The built-in equivalence protocols.")
