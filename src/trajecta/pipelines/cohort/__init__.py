from trajecta.pipelines.cohort.pipeline import create_pipeline

__all__ = ["create_pipeline"]
