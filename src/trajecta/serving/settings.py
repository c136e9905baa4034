"""What the service reads from its environment."""

import os
from pathlib import Path
from typing import Self

from pydantic import ConfigDict, Field

from trajecta.options import Options


class ServiceSettings(Options):
    """Each field is set by TRAJECTA_ and its name in capitals. An empty variable is unset."""

    model_config = ConfigDict(alias_generator=lambda name: f"TRAJECTA_{name.upper()}")

    bundles: Path | None = None
    api_token: str | None = Field(None, repr=False)
    public_key: Path | None = None
    max_body_bytes: int = Field(16 * 2**20, gt=0)
    max_requests: int = Field(64, gt=0)
    timeout_seconds: float = Field(30, gt=0)
    poll_seconds: float = Field(1, gt=0)

    @classmethod
    def from_environment(cls) -> Self:
        names = (str(field.alias) for field in cls.model_fields.values())
        given = {name: os.environ.get(name, "").strip() for name in names}
        return cls.parse({name: text for name, text in given.items() if text}, "environment")
