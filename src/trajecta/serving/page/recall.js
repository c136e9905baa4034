import { ask } from "./api.js";
import { card, connect, element, hint, note, percent, provenance } from "./dom.js";

const OUTCOMES = {
  verified: ["Verified", "One stored sequence holds this cue, and it passed its check."],
  unchecked: ["Unchecked", "This is the method's best guess. Nothing confirms that it was stored."],
  ambiguous: ["Ambiguous", "The memory cannot settle on one sequence. Give a longer cue."],
  not_found: ["Not found", "No stored sequence holds this cue."],
};

function marked(sequence, cue) {
  const isText = typeof sequence === "string";
  const text = isText ? sequence : sequence.join(" ");
  const part = isText ? cue : cue.trim().split(/[\s,]+/).join(" ");
  const start = isText ? text.indexOf(part) : ` ${text} `.indexOf(` ${part} `);
  const pieces = start < 0
    ? [text]
    : [text.slice(0, start), element("mark", {}, part), text.slice(start + part.length)];
  return element("p", { class: "sequence" }, pieces);
}

async function results(model, cue, method) {
  const answer = await ask("memory/recall", { model, cues: [cue], method });
  const [{ status, sequence, candidates, out_of_steps }] = answer.recalls;
  const [title, meaning] = OUTCOMES[status];
  return [
    card(
      title,
      hint(meaning),
      out_of_steps && note("The search ran out of steps."),
      (sequence === null ? candidates : [sequence]).map((found) => marked(found, cue)),
      provenance(answer.model),
    ),
  ];
}

export function setUpRecall(section, memories) {
  const { model, cue, method } = section.querySelector("form").elements;
  const chosen = (name) => {
    const { stored, unit, load, layout, example } = memories.get(name);
    cue.value = example?.join(" ") ?? "";
    return `Holds ${stored.toLocaleString("en")} sequences of ${unit}, and is ${percent(load)} full. `
      + `A cue needs at least ${layout.degree} symbols.`;
  };
  connect(section, [...memories.keys()], chosen, () => results(model.value, cue.value, method.value));
}
