// Everything shown goes through these, as text nodes: nothing is ever parsed as HTML.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const element = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const shape = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const hint = (text) => element("p", { class: "hint" }, text);
export const note = (text) => element("p", { class: "note" }, text);
export const percent = (share) => `${(100 * share).toFixed(1)}%`;

export const card = (title, ...children) =>
  element("div", { class: "card" }, element("h2", {}, title), ...children);

export const headline = (figure, words) =>
  element("p", { class: "headline" }, element("strong", {}, figure), element("span", {}, words));

export const provenance = ({ name, version, digest }) =>
  hint(`${name}, ${version ? `version ${version}` : "unregistered"}, digest ${digest.slice(0, 12)}`);

export function table(header, rows) {
  const row = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  const body = rows.map((cells) => row("td", cells));
  return element("div", { class: "scroll" }, element("table", {}, row("th", header), body));
}

/** Fill `target` with what `work` gives, or with its error. The latest call wins. */
export async function showIn(target, work) {
  const turn = (target.turn = Symbol());
  target.setAttribute("aria-busy", "true");
  const nodes = await work().catch((error) => [
    element("p", { class: "error", role: "alert" }, error.message),
  ]);
  if (target.turn !== turn) return;
  target.replaceChildren(...nodes.filter(Boolean));
  target.setAttribute("aria-busy", "false");
}

/** Answer a tool's form with `work`. `choices` fill its first menu, and `chosen` hears of each. */
export function connect(section, choices, chosen, work) {
  const form = section.querySelector("form");
  const menu = form.querySelector("select");
  const result = section.querySelector(".result");
  if (!choices.length) {
    form.querySelector("button").disabled = true;
    result.firstElementChild.textContent = "This service holds no model of this kind.";
    return;
  }
  menu.append(...choices.map((name) => new Option(name)));
  menu.onchange = () => (form.querySelector(".about").textContent = chosen(menu.value));
  menu.onchange();
  form.onsubmit = async (event) => {
    event.preventDefault();
    await showIn(result, work);
    if (result.offsetTop > form.offsetTop) result.scrollIntoView({ behavior: "smooth" });
  };
}
