"""The one deployable thing: write, verify and sign."""
