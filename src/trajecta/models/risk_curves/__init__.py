"""The illness-death model: three hazards, the curves that they give, and their likelihood."""
