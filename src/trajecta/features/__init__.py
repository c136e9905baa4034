"""A history to arrays."""

from trajecta.features.mixed_model import TrajectoryFit, fit_trajectories

__all__ = ["TrajectoryFit", "fit_trajectories"]
