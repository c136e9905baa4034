"""The one deployable thing: write, verify, load and predict."""
