// Everything shown goes through these, as text nodes: nothing is ever parsed as HTML.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(2).filter(Boolean));
  return node;
}

export const element = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const shape = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const hint = (...text) => element("p", { class: "hint" }, text);
export const note = (text) => element("p", { class: "note" }, text);
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const number = (value) => value.toLocaleString("en", { maximumSignificantDigits: 7 });
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

export const button = (text, onclick, attributes = { class: "quiet" }) =>
  Object.assign(element("button", { type: "button", ...attributes }, text), { onclick });

export const card = (title, ...children) =>
  element("div", { class: "card" }, element("h2", {}, title), ...children);

export const folded = (title, ...children) =>
  element("details", {}, element("summary", {}, title), ...children);

export const headline = (figure, ...words) =>
  element("p", { class: "headline" }, element("strong", {}, figure), element("span", {}, words));

export const provenance = ({ name, version, digest }) =>
  `${name}, ${version ? `version ${version}` : "unregistered"}, digest ${digest.slice(0, 12)}`;

/** A box that the keyboard can scroll. */
export const scrolling = (label, content) =>
  element("div", { class: "scroll", role: "group", "aria-label": label, tabindex: 0 }, content);

export const row = ([name, ...cells]) =>
  element("tr", {}, element("th", { scope: "row" }, name), cells.map((cell) => element("td", {}, cell)));

export function table(label, header, rows) {
  const top = element("tr", {}, header.map((name) => element("th", { scope: "col" }, name)));
  return scrolling(label, element("table", {}, element("thead", {}, top), element("tbody", {}, rows.map(row))));
}

/** Fill `target` with what `work` gives, or with its error. False if a later call took over. */
export async function showIn(target, work) {
  const turn = (target.turn = Symbol());
  target.ariaBusy = "true";
  const nodes = await work().catch((error) => [
    card("No answer", element("p", { class: "error", role: "alert" }, error.message)),
  ]);
  if (target.turn !== turn) return false;
  target.replaceChildren(...nodes.filter(Boolean));
  target.ariaBusy = "false";
  return true;
}
