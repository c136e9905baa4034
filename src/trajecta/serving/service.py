"""The BentoML service."""

import threading

import bentoml

from trajecta.bundle.risk import RiskModel
from trajecta.errors import UserError
from trajecta.serving import risks
from trajecta.serving.application import GuardedService
from trajecta.serving.settings import ServiceSettings
from trajecta.serving.shelf import Shelf


@bentoml.service(
    name="trajecta",
    service_class=GuardedService,
    http={"host": "127.0.0.1"},
    logging={"access": {"enabled": False}},
    traffic={"timeout": ServiceSettings.from_environment().timeout_seconds},
)
class Trajecta:
    """Dementia risk from visit histories, and two simulators of memory. Not a medical device."""

    def __init__(self) -> None:
        settings = ServiceSettings.from_environment()
        if settings.bundles is None:
            raise UserError("Set TRAJECTA_BUNDLES to a folder of bundles, or use `trajecta serve`.")
        self.shelf = Shelf(settings.bundles, settings.public_key)
        self.shelf.refresh()
        self._stop = threading.Event()
        arguments = settings.poll_seconds, self._stop
        threading.Thread(target=self.shelf.follow, args=arguments, daemon=True).start()

    async def __is_ready__(self) -> bool:
        return bool(self.shelf.models)

    @bentoml.on_shutdown
    def stop_following(self) -> None:
        self._stop.set()

    @bentoml.api
    def predict(self, question: risks.People, /) -> risks.Predictions:
        """Each person's risk at their latest visit."""
        return risks.predictions(self.shelf.get(RiskModel, question.model), question)
