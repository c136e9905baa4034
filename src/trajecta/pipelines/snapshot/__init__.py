from trajecta.pipelines.snapshot.pipeline import create_pipeline

__all__ = ["create_pipeline"]
