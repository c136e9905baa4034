"""A regular package, because a dependency installs a `tests` of its own that would win."""
