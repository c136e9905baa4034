"""Metrics, cross-validation, the leaderboard and the report."""
