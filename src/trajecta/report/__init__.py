"""The evidence report and the model cards."""
