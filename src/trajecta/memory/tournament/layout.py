"""A network's dimensions, and what theory expects of them (equations 6 to 8)."""

import math
from typing import Self

from pydantic import Field, model_validator

from trajecta.options import Options

MAX_BYTES = 512 * 2**20
CHECK_BITS = 24
PRECODED_CHECK_BITS = 40  # users' sequences can be long, and every position may be an end
# False branches feed on the true path's links, so they stop dying out well before one a step.
MAX_FALSE_CANDIDATES = 0.35


class Layout(Options):
    clusters: int = Field(20, ge=2, le=1024)
    alphabet: int = Field(256, ge=2, le=4096)
    degree: int = Field(12, ge=1, le=31)  # scores have five bits
    feedback: int = Field(0, ge=0)  # how many of the `degree` links, the longest, point backwards
    checks: int | None = Field(None, ge=0, le=64)  # by default, enough for CHECK_BITS
    precoding: bool = False

    @model_validator(mode="after")
    def _is_a_chain_of_tournaments(self) -> Self:
        if self.degree >= self.clusters:
            raise ValueError(f"degree must be less than the {self.clusters} clusters")
        if 2 * self.feedback > self.degree:
            raise ValueError(f"feedback must be at most half the degree: 0 to {self.degree // 2}")
        if self.nbytes > MAX_BYTES:
            raise ValueError(
                f"the network would take {self.nbytes >> 20:,} MiB, and the limit is "
                f"{MAX_BYTES >> 20}. Lower alphabet, clusters or degree"
            )
        return self

    @property
    def shape(self) -> tuple[int, int, int, int]:
        """Of the links, in 64-bit words."""
        return self.clusters, self.degree, self.alphabet, -(-self.alphabet // 64)

    @property
    def nbytes(self) -> int:
        return 8 * math.prod(self.shape)

    @property
    def furthest_lookahead(self) -> int:
        """Explore needs a known symbol in reach, and must not come round to its own links."""
        return min(self.degree, self.clusters - self.degree) - 1

    @property
    def check_symbols(self) -> int:
        bits = PRECODED_CHECK_BITS if self.precoding else CHECK_BITS
        return math.ceil(bits / math.log2(self.alphabet)) if self.checks is None else self.checks

    def expected_density(self, stored: int, length: int) -> float:
        """d = 1 - (1 - 1/l²)^(|S| L / c), for uniformly random sequences."""
        return -math.expm1(math.log1p(-(self.alphabet**-2)) * stored * length / self.clusters)

    def structural_cer(self, density: float) -> float:
        """1 - (1 - dʳ)^(l - 1): the chance of a tie at one step after r correct symbols."""
        return 1 - (1 - density**self.degree) ** (self.alphabet - 1)

    def structural_ser(self, density: float, length: int) -> float:
        """1 - (1 - dʳ)^((l - 1)(L - r)): the chance of a tie somewhere in a sequence."""
        return 1 - (1 - self.structural_cer(density)) ** (length - self.degree)

    def highest_density(self, longest: int) -> float:
        """Where search stops being dependable, for uniform symbols.

        False branches must die out: (l - 1) dʳ a step. And single wrong symbols after which the
        true path goes on, (l - 1) d²ʳ a step, must be rare in a sequence, since each one doubles
        the paths to try.
        """
        rivals = self.alphabet - 1
        per_step = min(MAX_FALSE_CANDIDATES / rivals, (rivals * max(longest, 1)) ** -0.5)
        return math.pow(per_step, 1 / self.degree)
