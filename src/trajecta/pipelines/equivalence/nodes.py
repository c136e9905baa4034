from typing import TYPE_CHECKING

from trajecta.bundle.store import Bundle

if TYPE_CHECKING:
    from trajecta.memory.equivalence import Population


def train_agents(parameters: object) -> "Population":
    from trajecta.memory.equivalence import AgentSettings, simulate

    population = simulate(AgentSettings.parse(parameters, "equivalence"))
    population.require_tested()
    return population


def bundle_agents(population: "Population") -> Bundle:
    from trajecta.memory.equivalence.bundle import bundle_population

    return bundle_population(population)


def measure_agents(population: "Population") -> dict[str, float]:
    from trajecta.memory.equivalence.summary import headline_metrics, summarise

    return headline_metrics(summarise(population))


def plot_agents(population: "Population") -> bytes:
    from trajecta.memory.equivalence.plots import plot_population
    from trajecta.memory.equivalence.summary import summarise

    return plot_population(summarise(population))
