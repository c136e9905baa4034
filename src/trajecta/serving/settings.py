"""What the service reads from its environment."""

from pathlib import Path
from typing import Self

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from trajecta.options import Options


class ServiceSettings(BaseSettings, Options):
    """Each field is set by TRAJECTA_ and its name in capitals. An empty variable is unset."""

    model_config = SettingsConfigDict(
        alias_generator=lambda name: f"TRAJECTA_{name.upper()}",  # so that errors name the variable
        case_sensitive=True,
        env_ignore_empty=True,
        str_strip_whitespace=True,
    )

    bundles: Path | None = None
    api_token: str | None = Field(None, repr=False)
    public_key: Path | None = None
    max_body_bytes: int = Field(16 * 2**20, gt=0)
    max_requests: int = Field(64, gt=0)
    timeout_seconds: float = Field(30, gt=0)
    poll_seconds: float = Field(1, gt=0)

    @classmethod
    def from_environment(cls) -> Self:
        """The settings, or a `UserError` that names the wrong variable."""
        return cls.parse(None, "environment")
