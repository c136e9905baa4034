"""Histories, outcomes and splits, and the simulated cohort."""
