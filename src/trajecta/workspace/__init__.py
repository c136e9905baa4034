"""Making, upgrading and running a workspace."""
