"""One study's files, as the parameters name them."""

from pydantic import ConfigDict, Field

from trajecta.options import Options
from trajecta.reading.dates import DateOrder
from trajecta.reading.mapping import MAPPING_ENDINGS
from trajecta.reading.request import JOIN_WINDOW_DAYS


class Source(Options):
    """One study. Paths are relative to the workspace."""

    model_config = ConfigDict(coerce_numbers_to_str=True)  # stages may be 0, 0.5 and 1

    visits: str  # a file, or a folder of tables
    format: str | None = None  # a built-in name or a mapping file; None: recognise the header
    study: str | None = None  # that of an earlier source: this is a later export of it
    measures: tuple[str, ...] | None = None  # None: the format's, or the columns that qualify
    covariates: tuple[str, ...] = ()
    stages: tuple[str, ...] | None = None
    event: str | None = None
    scans: tuple[str, ...] = ()
    genotypes: str | None = None
    join_window_days: float = Field(default=JOIN_WINDOW_DAYS, ge=0)
    sum_sides: bool = False
    date_order: DateOrder | None = None
    distinct_people: bool = False  # nobody here is in an earlier study, however alike they look

    @property
    def paths(self) -> tuple[str, ...]:
        """Every file or folder that the cohort is made from."""
        mapping = self.format if self.format and self.format.endswith(MAPPING_ENDINGS) else None
        genotypes = [self.genotypes]
        if self.genotypes and self.genotypes.endswith(".bed"):
            genotypes += [self.genotypes.removesuffix("bed") + ending for ending in ("bim", "fam")]
        return tuple(filter(None, (self.visits, mapping, *self.scans, *genotypes)))
