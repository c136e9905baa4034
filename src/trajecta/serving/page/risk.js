import { ask } from "./api.js";
import { element, folded, hint, note, number, provenance, scrolling, showIn } from "./dom.js";
import { peopleList } from "./people.js";
import { personView } from "./person.js";
import { served, suggest } from "./tools.js";
import { csvLine, meaning } from "./wording.js";

const LISTED_COLUMNS = 8;
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 }).format;

/** One person's rows of the table that the service read, as /explain takes them. */
function personIn({ subject: subjects, ...columns }, subject) {
  const visits = [];
  for (let at = subjects.indexOf(subject); subjects[at] === subject; at++) {
    const cells = Object.entries(columns).map(([name, values]) => [name, values[at]]);
    visits.push(Object.fromEntries(cells.filter(([, value]) => value !== null)));
  }
  return { subject, visits };
}

/** A file of scans can have hundreds, which would push the results off the screen. */
function ignoredColumns(names) {
  if (names.length <= LISTED_COLUMNS) return note(`Ignored columns: ${names.join(", ")}.`);
  const title = `Ignored columns: ${number(names.length)} that this model does not read`;
  return Object.assign(folded(title, names.join(", ")), { className: "note" });
}

async function results(model, options, content, refresh) {
  const query = new URLSearchParams([["model", model], ["visits", true], ...options]);
  const answer = await ask(`predict/file?${query}`, content);
  const { predictions, visits, details } = answer;
  const detail = element("div", { class: "stack person" });
  const show = ({ subject }) => showIn(detail, async () => {
    const { identity, nodes } = await personView(model, personIn(visits, subject));
    const replaced = `The model has been replaced. This person is scored by ${provenance(identity)}, `
      + "and the list by the earlier one. Press Predict to score everyone again.";
    if (identity.digest === answer.model.digest) return nodes;
    refresh().catch(() => {}); // so that the form describes the new model
    return [note(replaced), ...nodes];
  });
  await show(predictions[0]);
  const unused = ["education", "apoe4"].filter((name) => name in visits && !(name in details.inputs));
  const ignored = [...answer.ignored, ...unused];
  return [
    ignored.length && ignoredColumns(ignored),
    predictions.length > 1 && peopleList(answer, show),
    detail,
  ];
}

function glossary({ inputs, derived }) {
  const items = Object.entries(inputs).map(([name, { title, note: scale, usual }]) => element("li", {},
    element("code", {}, name),
    title !== name && ` ${title}`,
    element("small", {}, [scale, usual && `about ${usual.map(rough).join(" to ")} in training`].filter(Boolean).join("; "))));
  const formulas = Object.entries(derived).map(([name, formula]) =>
    element("li", {}, name, element("small", {}, `worked out as ${formula}`)));
  return folded("What this model reads", scrolling("What this model reads", element("ul", {}, items, formulas)));
}

export function riskTool(form, refresh) {
  const { model, source, example, visits, file, years, date_order } = form.elements;
  const content = async () => {
    if (source.value !== "file") {
      const text = form.elements[source.value].value;
      if (!text.trim()) throw new Error("Type or paste some visits first.");
      return new Blob([text]);
    }
    if (!file.files.length) throw new Error("Choose a file first.");
    return new Blob([await file.files[0].arrayBuffer().catch(() => {
      throw new Error("The file has changed or moved since it was chosen. Choose it again.");
    })]);
  };
  file.onclick = () => (file.value = ""); // so that choosing the same file again reads it again
  file.onchange = () => file.files.length && form.requestSubmit();
  example.onchange = () => suggest(example, example.suggested);
  return {
    choices: (catalogue) => served(catalogue, "risk"),
    chosen(details) {
      const { visits: own, ...person } = details.example;
      const rows = own.map(({ age, ...measures }) => ({ subject: person.subject, age, ...person, ...measures }));
      suggest(example, [Object.keys(rows[0]), ...rows.map(Object.values)].map(csvLine).join(""));
      visits.placeholder = csvLine(Object.keys(rows[0]));
      return [hint(`Gives the ${meaning(details)}.`), glossary(details)];
    },
    async answer() {
      const options = [years, date_order].filter((own) => own.value).map((own) => [own.name, own.value]);
      const name = source.value === "file" ? "the file" : "The table";
      return results(model.value, options, await content(), refresh).catch((error) => {
        throw new Error(error.message.replace(/^the file/gm, name));
      });
    },
  };
}
