from kedro.pipeline import Node, Pipeline

from trajecta.pipelines.memory.nodes import bundle_network, measure_recall, plot_recall, summarise


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            Node(measure_recall, "params:memory", "memory_scores", name="measure_recall"),
            Node(
                summarise,
                ["params:memory", "memory_scores"],
                "memory_metrics",
                name="summarise_recall",
            ),
            Node(
                bundle_network,
                ["params:memory", "memory_metrics"],
                "memory_bundle",
                name="bundle_network",
            ),
            Node(plot_recall, "memory_scores", "memory_plot", name="plot_recall"),
        ]
    )
