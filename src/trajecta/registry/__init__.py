"""MLflow, promotion, the ledger and audit queries."""
