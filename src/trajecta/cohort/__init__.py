"""Files or the simulator to a cohort; its prediction points and splits."""
