"""Scores, intervals, subgroups and importance."""
