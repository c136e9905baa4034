"""Predictions and explanations from a loaded bundle, and their log."""
