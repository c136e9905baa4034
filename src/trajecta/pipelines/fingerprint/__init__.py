"""Show DVC what it cannot see: the code, the libraries and the registry."""

from trajecta.pipelines.fingerprint.pipeline import create_pipeline

__all__ = ["create_pipeline"]
