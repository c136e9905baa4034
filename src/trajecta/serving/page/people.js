// Everyone in a file. Only one page of rows is drawn, so thousands of people cost no more than ten.

import { button, card, counted, element, hint, number, provenance, row, scrolling } from "./dom.js";
import { chance, csvLine, interval, meaning, result, resultName, resultText, sentence } from "./wording.js";

const PAGE = 8;
const byText = new Intl.Collator("en", { numeric: true }).compare;
const byNumber = (first, second) => first - second;

/** The columns of `trajecta predict --out`. */
function csv({ model, details }, people) {
  const records = people.map(({ subject, age, flags, id, horizon_years, probabilities, ...figures }) => ({
    subject,
    age,
    ...figures,
    ...(probabilities !== undefined && Object.fromEntries(
      details.stages.map((name) => [`p_${name.toLowerCase()}`, probabilities?.[name]]))),
    horizon_years,
    model: model.name,
    version: model.version ?? model.digest.slice(0, 12),
    simulated: model.simulated,
    flags: flags.join("; "),
    prediction_id: id,
  }));
  return new Blob(["\uFEFF", csvLine(Object.keys(records[0])), ...records.map(Object.values).map(csvLine)]);
}

function save(content, name) {
  const address = URL.createObjectURL(content);
  element("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}

function columnsOf({ predictions: [first], details }) {
  const figure = (title, value, text) =>
    ({ title, value, compare: byNumber, text: (own) => (value(own) === null ? "–" : text(value(own), own)) });
  const words = (title, value) => ({ title, value, compare: byText, text: value });
  const years = Object.keys(first).flatMap((name) => name.match(/^risk_(.+)y$/)?.[1] ?? []);
  return [
    words("Subject", (own) => own.subject),
    figure("Age", (own) => own.age, (age) => age.toFixed(1)),
    figure(resultName(details), result, resultText(details)),
    "risk_low" in first
      && figure("95% interval", (own) => own.risk_low, (low, own) => interval(low, own.risk_high)),
    ...years.map((year) => figure(counted(+year, "year"), (own) => own[`risk_${year}y`], chance)),
    words("Flags", (own) => own.flags.join("; ")),
  ].filter(Boolean);
}

/** `show(prediction)` is called with each person who is chosen. The first is chosen already. */
export function peopleList(answer, show) {
  const { predictions, details, model } = answer;
  const columns = columnsOf(answer);
  const search = element("input", { type: "search", placeholder: "Search ids and flags", "aria-label": "Search ids and flags" });
  const body = element("tbody", {});
  const position = element("span", { role: "status" });
  let [sorted, found, chosen, start] = [predictions, predictions, predictions[0], 0];

  const turn = (step) => () => {
    if (start + step >= 0 && start + step < found.length) draw(start + step);
  };
  const [previous, next] = [button("Previous", turn(-PAGE)), button("Next", turn(PAGE))];
  const saving = button("", () => found.length && save(csv(answer, found), `${model.name}.csv`));

  function draw(first, focused) {
    start = first;
    const page = found.slice(start, start + PAGE);
    body.replaceChildren(...page.map((own) => {
      const open = button(own.subject, () => {
        show((chosen = own));
        draw(start, own);
      }, { "aria-pressed": own === chosen });
      return row([open, ...columns.slice(1).map((column) => column.text(own))]);
    }));
    body.querySelectorAll("button")[page.indexOf(focused)]?.focus();
    position.textContent = found.length
      ? `${number(start + 1)} to ${number(start + page.length)} of ${number(found.length)}`
      : "Nobody matches";
    previous.ariaDisabled = !start;
    next.ariaDisabled = start + PAGE >= found.length;
    saving.ariaDisabled = !found.length;
    saving.textContent = `Save ${found.length < predictions.length ? number(found.length) : "all"} as CSV`;
  }

  search.oninput = () => {
    const wanted = search.value.trim().toLowerCase();
    found = sorted.filter((own) => `${own.subject}\n${own.flags.join("; ")}`.toLowerCase().includes(wanted));
    draw(0);
  };
  body.onkeydown = (event) => {
    const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -PAGE, PageDown: PAGE, Home: -Infinity, End: Infinity }[event.key];
    if (!step) return;
    event.preventDefault();
    const at = Math.max(0, Math.min(start + event.target.closest("tr").sectionRowIndex + step, found.length - 1));
    draw(at - (at % PAGE), found[at]);
  };
  const headings = columns.map(({ title, value, compare }) => {
    const heading = element("th", { scope: "col" }, button(title, () => {
      const isFalling = heading.ariaSort ? heading.ariaSort === "ascending" : compare === byNumber;
      const [unknown, known] = [true, false].map((is) => predictions.filter((own) => (value(own) === null) === is));
      sorted = [...known.sort((one, other) => (isFalling ? -1 : 1) * compare(value(one), value(other))), ...unknown];
      headings.forEach((own) => (own.ariaSort = null));
      heading.ariaSort = isFalling ? "descending" : "ascending";
      search.oninput();
    }, {}));
    return heading;
  });
  draw(0);

  const withheld = predictions.filter((own) => result(own) === null).length;
  return card(
    counted(predictions.length, "person", "people"),
    hint(`${sentence(meaning(details))}, at the latest visit.`,
      withheld && ` There is none to give for ${number(withheld)}, and their flags say why.`,
      ` By ${provenance(model)}${model.simulated ? ", which was trained on simulated data" : ""}.`),
    element("div", { class: "toolbar" }, search, saving),
    scrolling("People", element("table", { class: "people" }, element("thead", {}, element("tr", {}, headings)), body)),
    element("div", { class: "toolbar pages" }, position, previous, next),
  );
}
