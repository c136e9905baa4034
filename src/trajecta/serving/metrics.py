"""The state of the served models, in Prometheus's format."""

from collections.abc import Iterator

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from trajecta.serving.risks import ServedRisk
from trajecta.serving.served_models import ServedModels

DRIFT = {
    "shift": "Mean of recent visits less the training mean, in training standard deviations.",
    "unusual_ratio": "Share of recent values outside the training range.",
    "missing_ratio": "Share of recent people with no value at any visit.",
}


def model_metrics(served: ServedModels) -> str:
    """The served versions and their drift, in Prometheus's text format."""
    return generate_latest(_Gauges(served)).decode()


class _Gauges(Collector):
    def __init__(self, served: ServedModels) -> None:
        self.served = served

    def collect(self) -> Iterator[GaugeMetricFamily]:
        models, refused = self.served.models, self.served.refused
        info = _gauge("model_info", "The versions being served.", "version", "digest")
        stale = _gauge("bundle_refused", "1 if the model's bundle on disk could not be loaded.")
        risk = _gauge("mean_risk", "Mean risk of recent people.")
        drift = {name: _gauge(f"input_{name}", text, "input") for name, text in DRIFT.items()}
        for name in sorted({*models, *refused}):
            stale.add_metric([name], name in refused)
        for name, model in models.items():
            info.add_metric([name, model.identity.version or "", model.identity.digest], 1)
            inputs, mean = model.drift.latest() if isinstance(model, ServedRisk) else ({}, None)
            if mean is not None:
                risk.add_metric([name], mean)
            for statistic, values in inputs.items():
                for measure, value in values.items():
                    drift[statistic].add_metric([name, measure], value)
        yield from (info, stale, risk, *drift.values())


def _gauge(name: str, text: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"trajecta_{name}", text, labels=["model", *labels])
