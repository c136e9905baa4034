"""The parameters of a simulation, under the paper's names."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from trajecta.errors import UserError
from trajecta.memory.equivalence.protocol import Protocol
from trajecta.memory.equivalence.protocol_files import built_in_protocol
from trajecta.options import Options

MAX_AGENTS = 100_000
MAX_WEIGHTS = 50_000_000  # agents x stimuli x stimuli, at 16 bytes each
MAX_SPREAD = 2.0

Method = Literal["directed", "symmetric", "max_product", "absorbing"]
Varying = Literal["beta_h", "gamma", "beta_t", "theta"]  # may differ between agents
METHODS: tuple[Method, ...] = get_args(Method)
ENHANCED = ("directed", "symmetric")
VARYING: tuple[Varying, ...] = get_args(Varying)


def _look_up(protocol: Any) -> Any:
    return built_in_protocol(protocol) if isinstance(protocol, str) else protocol


class AgentSettings(Options):
    """What to simulate. `protocol` is a built-in name or written out, and never a path."""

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
    method: Method = "directed"
    solver: Literal["closed_form", "iterated"] = "closed_form"
    theta: float = Field(1.0, ge=0, le=1, description="Memory sharpness of the path methods")
    spread: dict[Varying, Annotated[float, Field(ge=0, le=MAX_SPREAD)]] = Field(
        default_factory=dict, description="Standard deviations between agents, on the fit's scales"
    )

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.enhanced and (self.theta != 1 or "theta" in self.spread):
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
        return self.method in ENHANCED

    def parameters(self) -> dict[str, Any]:
        """Every parameter as a plain value, with the protocol by its name."""
        given = {name: value for name, value in self if value != {}}
        return given | {"protocol": self.protocol.name}
