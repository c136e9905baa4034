"""The Python interface: DataFrames in and out, with no workspace needed."""
