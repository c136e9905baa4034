"""Train a population of equivalence agents, and test their derived relations."""

from trajecta.pipelines.equivalence.pipeline import create_pipeline

__all__ = ["create_pipeline"]
