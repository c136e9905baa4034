"""The model families, behind one contract."""
