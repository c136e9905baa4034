"""Tracing, verifying and reproducing what was recorded, and consent."""
