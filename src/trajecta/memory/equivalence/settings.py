"""The parameters of a simulation, under the paper's names."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from trajecta.errors import UserError
from trajecta.memory.equivalence.protocol import Protocol
from trajecta.memory.equivalence.protocol_files import built_in_protocol
from trajecta.options import Options

MAX_AGENTS = 100_000
MAX_WEIGHTS = 50_000_000  # agents x stimuli x stimuli, at 16 bytes each


def _look_up(protocol: Any) -> Any:
    return built_in_protocol(protocol) if isinstance(protocol, str) else protocol


class Simulation(Options):
    """`protocol` is a built-in protocol's name or a protocol written out, and never a path."""

    protocol: Annotated[
        Protocol, BeforeValidator(_look_up, json_schema_input_type=str | Protocol)
    ] = Field(default_factory=lambda: built_in_protocol("spencer_chase"))
    agents: int = Field(1000, ge=1, le=MAX_AGENTS)
    seed: int = Field(0, ge=0)
    max_blocks: int = Field(500, ge=1, le=100_000, description="Attempts at one stage")
    gamma: float = Field(0.001, ge=0, lt=1, description="Forgetting on each trial")
    k: float = Field(1.0, ge=0, le=1, description="The reverse link's share of a reward")
    beta_h: float = Field(0.1, gt=0, le=1000, description="Sharpness of choice in training")
    beta_t: float = Field(4.0, gt=0, le=1000, description="Sharpness of choice in the test")
    alpha: float = Field(0.05, ge=0, le=0.999, description="How far enhancement diffuses")
    method: Literal["directed", "symmetric", "max_product", "absorbing"] = "directed"
    solver: Literal["closed_form", "iterated"] = "closed_form"
    theta: float = Field(1.0, ge=0, le=1, description="Memory sharpness of the path methods")

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.enhanced and self.theta != 1:
            raise UserError("theta applies to the methods max_product and absorbing only.")
        self.check_size(MAX_WEIGHTS)
        return self

    def check_size(self, max_weights: int) -> None:
        stimuli = len(self.protocol.stimuli)
        if self.agents * stimuli**2 > max_weights:
            raise UserError(
                f"With {stimuli} stimuli the limit is {max_weights // stimuli**2:,} agents, "
                f"not {self.agents:,}."
            )

    @property
    def enhanced(self) -> bool:
        """Whether the test reads an enhanced network, as opposed to following paths."""
        return self.method in ("directed", "symmetric")

    def parameters(self) -> dict[str, Any]:
        """Every parameter as a plain value, with the protocol by its name."""
        return {**dict(self), "protocol": self.protocol.name}
