"""`python -m trajecta.serving.warm_up` starts the service without a port, as an image is built.

It fails unless every bundle loads, and leaves the simulators' kernels compiled in Numba's cache.
"""

import sys

from trajecta.serving.service import Trajecta


def warm_up() -> None:
    """Load every bundle, and run each simulator's example once."""
    service = Trajecta()
    if service.served.refused or not service.served.models:
        sys.exit("The bundles cannot be served. Make them again with `trajecta package`.")
    for simulate in (service.simulate_memory, service.simulate_equivalence):
        question = simulate.__annotations__["question"]
        simulate(question.model_validate(question.model_json_schema()["examples"][0]))


if __name__ == "__main__":
    warm_up()
