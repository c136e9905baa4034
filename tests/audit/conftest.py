from tests.registry.conftest import (  # noqa: F401
    _embedded_registry,
    fresh_copy,
    registered,
    two_versions,
)
