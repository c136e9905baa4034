"""The BentoML service."""

# mypy: disable-error-code="untyped-decorator"

import bentoml

from trajecta.inference.messages import Catalogue
from trajecta.inference.prediction_log import PredictionLog
from trajecta.memory.equivalence import messages as equivalence
from trajecta.memory.tournament import messages as tournament
from trajecta.serving import forecasts, risk_messages
from trajecta.serving.application import GuardedService
from trajecta.serving.metrics import model_metrics
from trajecta.serving.model_store import served_folder
from trajecta.serving.polling import poll
from trajecta.serving.risks import ServedRisk
from trajecta.serving.served_models import ServedModels
from trajecta.serving.settings import ServiceSettings


@bentoml.service(name="trajecta", service_class=GuardedService, http={"host": "127.0.0.1"})
class Trajecta:
    """Dementia risk from visit histories, and two simulators of memory. Not a medical device."""

    def __init__(self) -> None:
        settings = ServiceSettings.from_environment()
        bundles = served_folder(settings.bundles)
        self.log = PredictionLog.from_environment()
        self.served = ServedModels(bundles, settings.public_key)
        self.served.refresh()
        self._stop_polling = poll(self.served.refresh, settings.poll_seconds, str(bundles))

    async def __is_ready__(self) -> bool:
        return bool(self.served.models) and self.log.is_writable()

    def __metrics__(self, content: str) -> str:
        return content + model_metrics(self.served)

    @bentoml.on_shutdown
    def stop_following(self) -> None:
        self._stop_polling()

    def catalogue(self) -> Catalogue:
        """The answer to GET /models."""
        models = [
            vars(model.identity)
            | {"served_as": name, "kind": model.kind, "details": model.describe()}
            for name, model in sorted(self.served.models.items())
        ]
        return Catalogue.model_validate({"models": models, "protocols": equivalence.protocols()})

    @bentoml.api
    def predict(self, question: risk_messages.PeopleToScore, /) -> risk_messages.Predictions:
        """Each person's risk at their latest visit."""
        return self.served.get(ServedRisk, question.model).predict(question, self.log)

    @bentoml.api(route="/predict/file")
    def predict_file(self, question: risk_messages.FileToScore, /) -> risk_messages.FilePredictions:
        """Each person's risk, from a table as it was saved: what `trajecta predict` gives."""
        return self.served.get(ServedRisk, question.model).predict_file(question, self.log)

    @bentoml.api
    def explain(self, question: risk_messages.PeopleToExplain, /) -> risk_messages.Explanations:
        """Each person's risk, with its curve, its course and the inputs that moved it most."""
        return self.served.get(ServedRisk, question.model).explain(question, self.log)

    @bentoml.api
    def forecast(self, question: forecasts.PeopleToForecast, /) -> forecasts.Forecasts:
        """Each person's measures in the years ahead, with intervals."""
        return self.served.get(ServedRisk, question.model).forecasts.answer(question)

    @bentoml.api
    def embed(self, question: risk_messages.People, /) -> risk_messages.Embeddings:
        """Each person's history as an autoencoder's fixed-length vector."""
        return self.served.get(ServedRisk, question.model).embed(question)

    @bentoml.api
    def reconstruct(
        self, question: risk_messages.PeopleToReconstruct, /
    ) -> risk_messages.Reconstructions:
        """An autoencoder's values of each person's measures at the given ages."""
        return self.served.get(ServedRisk, question.model).reconstruct(question)

    @bentoml.api(route="/memory/recall")
    def recall(self, question: tournament.Cues, /) -> tournament.Recalls:
        """The stored sequences that hold the cues."""
        return self.served.get(tournament.ServedMemory, question.model).recall(question)

    @bentoml.api(route="/memory/simulate")
    def simulate_memory(self, question: tournament.MemorySimulation, /) -> tournament.MemoryScores:
        """Store random sequences in a new memory, and score their recall."""
        return tournament.simulate_memory(question)

    @bentoml.api(route="/equivalence/trials")
    def trials(self, question: equivalence.Trials, /) -> equivalence.Choices:
        """Trained agents' chance of each choice in test trials."""
        return self.served.get(equivalence.ServedAgents, question.model).trials(question)

    @bentoml.api(route="/equivalence/simulate")
    def simulate_equivalence(self, question: equivalence.Experiment, /) -> equivalence.Summary:
        """Train new agents on a protocol, and test them."""
        return equivalence.simulate_agents(question)
