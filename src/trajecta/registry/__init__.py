"""MLflow, the ledger, the gate and promotion."""
