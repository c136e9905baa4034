"""Forecasts of a person's measures, learned from pairs of a history and a later visit."""
