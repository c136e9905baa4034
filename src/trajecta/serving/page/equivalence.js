import { ask } from "./api.js";
import { heatMap } from "./charts.js";
import { card, headline, hint, percent, table } from "./dom.js";

const accuracy = (row) => [percent(row.accuracy), row.interval?.map(percent).join(" to ") ?? "–"];

async function results(form) {
  const numbers = [...form.querySelectorAll("input")].map((input) => [input.name, input.valueAsNumber]);
  const protocol = form.elements.protocol.value;
  const summary = await ask("equivalence/simulate", { protocol, ...Object.fromEntries(numbers) });
  const { derived, chance, outcome, categories, relations, kinds, nodal_distances, stages } = summary;
  const byName = new Map(relations.map((row) => [row.relation, row]));
  const relation = (sample, other) => byName.get(sample + other) ?? byName.get(`${sample}-${other}`);
  return [
    card(
      "Simulated participants",
      derived && headline(
        percent(derived.accuracy),
        `right on relations that were never trained; chance is ${percent(chance)}`,
      ),
      hint(outcome),
    ),
    relations.length && card(
      "Percent right, by relation",
      hint("Rows are samples and columns are comparisons. Trained relations are underlined."),
      heatMap(categories, relation),
    ),
    kinds.length && card("By kind and distance", table("By kind and distance", ["Relations", "Right", "95% interval"], [
      ...kinds.map((row) => [row.kind, ...accuracy(row)]),
      ...nodal_distances.map((row) => [`${row.nodal_distance}-node`, ...accuracy(row)]),
    ])),
    card("Training", table(
      "Training",
      ["Stage", "Agents that mastered it", "Mean blocks"],
      stages.map((row) => [row.stage, String(row.mastered), row.blocks?.toFixed(1) ?? "–"]),
    )),
  ];
}

export const equivalenceTool = (form) => ({
  choices: ({ protocols }) => new Map(Object.entries({ spencer_chase: "", ...protocols })),
  chosen: (description) => [hint(description)],
  answer: () => results(form),
});
