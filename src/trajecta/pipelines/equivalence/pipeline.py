from kedro.pipeline import Node, Pipeline

from trajecta.pipelines.equivalence.nodes import (
    bundle_agents,
    measure_agents,
    plot_agents,
    train_agents,
)


def create_pipeline() -> Pipeline:
    trained = "equivalence_population"
    return Pipeline(
        [
            Node(train_agents, "params:equivalence", trained, name="train_agents"),
            Node(bundle_agents, trained, "equivalence_bundle", name="bundle_agents"),
            Node(measure_agents, trained, "equivalence_metrics", name="measure_agents"),
            Node(plot_agents, trained, "equivalence_plot", name="plot_agents"),
        ]
    )
