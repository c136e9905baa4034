"""Store random sequences in a tournament memory, and measure their recall."""

from trajecta.pipelines.memory.pipeline import create_pipeline

__all__ = ["create_pipeline"]
