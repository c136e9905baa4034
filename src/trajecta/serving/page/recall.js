import { ask } from "./api.js";
import { card, counted, element, hint, note, number, percent, provenance } from "./dom.js";
import { served, suggest } from "./tools.js";

const OUTCOMES = {
  verified: ["Verified", "One stored sequence holds this cue, and it passed its check."],
  unchecked: ["Unchecked guess", "Nothing confirms that this sequence was ever stored. It may be wrong."],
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

async function results({ model, cue, method, errors, gap }) {
  const text = cue.value.replace(/^\n+|\n+$/g, ""); // which a paste or the Enter key leaves
  const damage = method.value === "search" && { errors: +errors.value, gap: gap.value || null };
  const answer = await ask("memory/recall", { model: model.value, cues: [text], method: method.value, ...damage });
  const [{ status, sequence, candidates, errors: mended, out_of_steps }] = answer.recalls;
  const [title, meaning] = OUTCOMES[status];
  const shown = card(
    title,
    (status === "verified" ? hint : note)(meaning),
    mended && note(`The cue differs from it by ${counted(mended, "symbol")}.`),
    out_of_steps && note("The search ran out of steps."),
    (sequence === null ? candidates : [sequence]).map((found) => marked(found, text)),
    hint(provenance(answer.model)),
  );
  shown.classList.add(status);
  return [shown];
}

export function recallTool(form) {
  const { cue, method, damage } = form.elements;
  method.onchange = () => (damage.disabled = method.value !== "search");
  return {
    choices: (catalogue) => served(catalogue, "tournament"),
    chosen({ stored, unit, load, shortest_cue, example }) {
      suggest(cue, example?.join(" ") ?? "");
      return [hint(`Holds ${number(stored)} sequences of ${unit}, and is ${percent(load)} full. `
        + `A cue needs at least ${counted(shortest_cue, "symbol")}.`)];
    },
    answer: () => results(form.elements),
  };
}
