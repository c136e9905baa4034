"""The base of every typed parameter object."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from trajecta.errors import UserError, unknown_name

# A task's or a model's name, which also names a folder, a pipeline and a registered model.
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,59}$")]


class Options(BaseModel):
    """Frozen, validated parameters that refuse unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _suggest_near_key(cls, raw: Any) -> Any:
        if isinstance(raw, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in raw:
                if key not in known:
                    raise unknown_name("parameter", str(key), known)
        return raw

    @classmethod
    def parse(cls, raw: object, where: str) -> Self:
        """Validate `raw`; errors give each key's path, starting from `where`."""
        try:
            return cls.model_validate({} if raw is None else raw)
        except ValidationError as error:
            problems = (
                ".".join([where, *map(str, problem["loc"])])
                + ": "
                + problem["msg"].removeprefix("Value error, ")
                for problem in error.errors()
            )
            raise UserError("\n".join(problems)) from None
