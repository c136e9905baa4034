"""Sequences stored in a chain of tournaments (Mofrad, Mofrad, Yazidi and Parker, 2021)."""
