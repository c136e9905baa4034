import { ask } from "./api.js";
import { driverBars, trajectory } from "./charts.js";
import { card, connect, element, headline, hint, note, percent, provenance, showIn, table } from "./dom.js";
import { readVisits, writeVisits } from "./visits.js";

const DRIVERS = 6;
const MOST_FILE_BYTES = 8e6;
const STAGES = { CN: "normal cognition", MCI: "MCI", Dementia: "dementia" };

const years = (count) => `${count} year${count === 1 ? "" : "s"}`;
const figure = ({ risk, score }) => (risk === undefined ? score.toFixed(2) : percent(risk));

function meaning({ kind, design, from_stage, to_stage, horizon_years }) {
  if (kind === "next_diagnosis") return `risk of a diagnosis of dementia in ${years(horizon_years)}`;
  const whom = `for a person with ${STAGES[from_stage]}`;
  if (design === "retrospective") return `score (not a risk) for ${STAGES[to_stage]}, ${whom}`;
  return `risk of ${STAGES[to_stage]} within ${years(horizon_years)}, ${whom}`;
}

async function explanation(model, task, person) {
  const answer = await ask("explain", { model, subjects: [person], count: DRIVERS });
  const [prediction] = answer.predictions;
  const { subject, age, flags, drivers, probabilities } = prediction;
  const summary = card(
    `${subject}, at age ${+age.toFixed(1)}`,
    headline(figure(prediction), meaning(task)),
    probabilities && element("p", {},
      Object.entries(probabilities).map(([name, share]) => `${name} ${percent(share)}`).join(" · ")),
    answer.model.simulated && note("Trained on simulated data: this says nothing about real people."),
    flags.map(note),
    provenance(answer.model),
  );
  if (!drivers.length) return [summary];
  return [
    summary,
    card(
      "What moved it",
      hint("Percentage points, against never having taken the measure. They do not add up to the total."),
      driverBars(drivers),
    ),
    card(
      "Trajectories by age",
      hint("This person, against the training cohort's curve and the band that holds 80% of its visits."),
      element("div", { class: "charts" }, drivers.map((own) => trajectory(own, answer.curves[own.measure]))),
    ),
  ];
}

async function results(model, { task, measures }, text) {
  const { subjects, leftOut } = readVisits(text, measures);
  const { predictions, unknown } = await ask("predict", { model, subjects }).catch((error) => {
    const where = (_, person, visit) =>
      subjects[person].subject + (visit ? ` at age ${subjects[person].visits[visit].age}, ` : ", ");
    throw new Error(error.message.replace(/^subjects\.(\d+)\.(?:visits\.(\d+)\.)?/gm, where));
  });
  const detail = element("div", {});
  const buttons = subjects.map(({ subject }) => element("button", { type: "button" }, subject));
  const choose = (index) => {
    buttons.forEach((button, at) => (button.ariaPressed = at === index));
    return showIn(detail, () => explanation(model, task, subjects[index]));
  };
  buttons.forEach((button, index) => (button.onclick = () => choose(index)));
  await choose(0);
  const rows = predictions.map((own, at) =>
    [buttons[at], own.age.toFixed(1), figure(own), own.flags.join("; ")]);
  const header = ["Subject", "Age", "risk" in predictions[0] ? "Risk" : "Score", "Flags"];
  const unread = [...leftOut, ...unknown];
  return [
    unread.length && note(`Columns that this model does not know: ${unread.join(", ")}.`),
    rows.length > 1 && card(`${rows.length} people`, table(header, rows)),
    detail,
  ];
}

export function setUpRisk(section, models) {
  const form = section.querySelector("form");
  const { model, visits, example, upload, file } = form.elements;
  let shownExample = "";
  example.onclick = () => (visits.value = shownExample = writeVisits(models.get(model.value).example));
  example.disabled = upload.disabled = !models.size;
  upload.onclick = () => file.click();
  file.onchange = async () => {
    const [chosen] = file.files;
    if (chosen.size > MOST_FILE_BYTES) {
      const error = new Error(`${chosen.name} is over 8 MB. Score it with \`trajecta predict\`.`);
      await showIn(section.querySelector(".result"), () => Promise.reject(error));
    } else {
      visits.value = await chosen.text();
      form.requestSubmit();
    }
    file.value = "";
  };
  const chosen = (name) => {
    if (visits.value === shownExample) example.onclick();
    const { family, task, measures } = models.get(name);
    return `Gives the ${meaning(task)}. Model: ${family}, on ${measures.length} measures.`;
  };
  connect(section, [...models.keys()], chosen, () =>
    results(model.value, models.get(model.value), visits.value));
}
