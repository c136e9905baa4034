// What the three tools share: a form with a menu of models, and a result beside it.

import { element, note, showIn } from "./dom.js";

export const served = (catalogue, kind) =>
  new Map(catalogue.models.filter((own) => own.kind === kind).map((own) => [own.served_as, own.details]));

/** Put `text` in a field, unless the user has typed there. */
export function suggest(field, text) {
  if (!field.value.trim() || field.value === field.suggested) field.value = text;
  field.suggested = text;
}

/**
 * `tool(form, refresh)` gives `choices(catalogue)`, a Map for the menu; `chosen(choice)`, which describes
 * one; and `answer()`, the nodes of a result. Returns the function that takes each new catalogue.
 */
export function connect(section, tool, refresh) {
  const form = section.querySelector("form");
  const menu = form.querySelector("select");
  const result = section.querySelector(".result");
  const stale = section.querySelector(".stale");
  const { choices, chosen, answer } = tool(form, refresh);
  let offered = new Map();
  let described;
  let changes = 0;

  const describe = () => {
    const choice = offered.get(menu.value);
    if (described === JSON.stringify([menu.value, choice])) return;
    described = JSON.stringify([menu.value, choice]);
    const about = choice ? chosen(choice) : [note("This service holds no model of this kind.")];
    form.querySelector(".about").replaceChildren(...about);
    section.classList.toggle("unserved", !choice);
  };
  menu.onchange = describe;
  form.oninput = () => {
    changes++;
    stale.hidden = !result.ariaBusy;
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    const asked = changes;
    if (!(await showIn(result, answer))) return;
    stale.hidden = asked === changes;
    section.querySelector("[role=status]").textContent = result.querySelector("h2").textContent;
    if (result.offsetLeft === form.offsetLeft) result.scrollIntoView(); // it lies below the form
    refresh().catch(() => {}); // the result has already said what is wrong
  };
  stale.querySelector("button").onclick = () => form.requestSubmit();

  return (catalogue) => {
    const kept = menu.value;
    offered = choices(catalogue);
    menu.replaceChildren(...[...offered.keys()].map((name) => element("option", { value: name }, name)));
    if (offered.has(kept)) menu.value = kept;
    describe();
  };
}
