from trajecta.pipelines.outcomes.pipeline import create_pipeline

__all__ = ["create_pipeline"]
