"""Users' files and DataFrames to a cohort."""

from trajecta.reading.findings import Problem, ReadingError
from trajecta.reading.loading import describe_source, read_file, read_for_model
from trajecta.reading.pooling import read_cohort
from trajecta.reading.study import Description

__all__ = [
    "Description",
    "Problem",
    "ReadingError",
    "describe_source",
    "read_cohort",
    "read_file",
    "read_for_model",
]
