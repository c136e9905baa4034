"""The papers' own experiments, with their published figures alongside."""
