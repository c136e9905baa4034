"""A study's cohort: from its files, or from the simulator where it lists none."""

from pathlib import Path
from typing import Self

from pydantic import model_validator

from trajecta.cohort.derived import with_derived
from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort
from trajecta.cohort.table import Cohort
from trajecta.options import Options
from trajecta.reading import read_cohort
from trajecta.reading.source import Source


class CohortSettings(Options):
    sources: tuple[Source, ...] = ()
    simulator: SimulatorSettings = SimulatorSettings()
    derived: dict[str, str] = {}  # noqa: RUF012  (formulas, by the measure's name)

    @model_validator(mode="after")
    def _files_are_versioned(self) -> Self:
        for text in (path for source in self.sources for path in source.paths):
            if Path(text).is_absolute() or ".." in Path(text).parts:
                raise ValueError(
                    f"{text} lies outside the raw data folder, where DVC would not see it change. "
                    "Copy it to data/01_raw and give its path from there"
                )
        return self

    def assemble(self, raw_files: Path) -> Cohort:
        if self.sources:
            return with_derived(read_cohort(self.sources, raw_files), self.derived)
        return with_derived(simulate_cohort(self.simulator), self.derived)
