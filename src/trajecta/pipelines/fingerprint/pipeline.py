from kedro.pipeline import Node, Pipeline

from trajecta.pipelines.fingerprint.nodes import fingerprint_stages


def create_pipeline(stages: dict[str, Pipeline]) -> Pipeline:
    def fingerprint(models: dict[str, object]) -> dict[str, bytes]:
        return fingerprint_stages(stages, models)

    return Pipeline([Node(fingerprint, "params:models", "fingerprints", name="fingerprint")])
