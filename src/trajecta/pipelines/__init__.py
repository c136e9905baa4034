"""Kedro wiring."""
