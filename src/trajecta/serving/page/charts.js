import { element, scrolling, shape } from "./dom.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [40, 12, 8, 34];
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
export const wholePercent = (share) => `${short(100 * share)}%`;

/** A scale over `values`, from pixel `from` to pixel `to`, with round ticks. */
function axis(values, from, to) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const [low, span] = most > least ? [least, most - least] : [least - 1, 2];
  const power = 10 ** Math.floor(Math.log10(span / 5));
  const step = power * [1, 2, 5, 10].find((times) => span / (power * times) <= 5.5);
  const ticks = [];
  for (let at = Math.ceil(low / step); at * step <= low + span; at++) ticks.push(at * step + 0);
  return Object.assign((value) => from + ((to - from) * (value - low)) / span, { ticks });
}

/**
 * Each of `series` has a `kind`, which is its CSS class, and `x`; then any of `y`, `low` and `high`,
 * and `dots`: a function that words each point. Null is a gap.
 */
export function chart({ label, xTitle, series, width = 330, height = 200, yText = short, fromZero }) {
  const all = (...names) =>
    series.flatMap((own) => names.flatMap((name) => own[name] ?? [])).filter((value) => value !== null);
  const x = axis(all("x"), LEFT + 6, width - RIGHT);
  const y = axis([...all("y", "low", "high"), ...(fromZero ? [0, 0.02] : [])], height - BOTTOM, TOP);
  const points = (own, name) =>
    own.x.flatMap((at, index) => (own[name][index] === null ? [] : [[x(at), y(own[name][index])]]));
  const band = (own) => [...points(own, "low"), ...points(own, "high").reverse()].join(" ");
  const dot = (own) => (value, index) =>
    value !== null && shape("circle", { class: own.kind, cx: x(own.x[index]), cy: y(value), r: 3.2 },
      shape("title", {}, own.dots(own.x[index], value)));
  return shape(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    y.ticks.map((tick) => [
      shape("line", { class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(tick), y2: y(tick) }),
      shape("text", { x: LEFT - 5, y: y(tick) + 4, "text-anchor": "end" }, yText(tick)),
    ]),
    x.ticks.map((tick) => shape("text", { x: x(tick), y: height - BOTTOM + 16 }, String(+tick.toFixed(2)))),
    shape("text", { x: (LEFT + width - RIGHT) / 2, y: height - 3 }, xTitle),
    series.map((own) => own.low && shape("polygon", { class: own.kind, points: band(own) })),
    series.map((own) => own.y && shape("polyline", { class: own.kind, points: points(own, "y").join(" ") })),
    series.map((own) => own.dots && own.y.map(dot(own))),
  );
}

/** Each entry is a series' kind, whether to draw its "line", its "band" or both, and its meaning. */
export function key(...entries) {
  const sample = (kind, parts) => shape(
    "svg",
    { viewBox: "0 0 26 12", "aria-hidden": true },
    parts.includes("band") && shape("polygon", { class: kind, points: "0,0 26,0 26,12 0,12" }),
    parts.includes("line") && shape("polyline", { class: kind, points: "0,6 26,6" }),
  );
  return element("ul", { class: "key" }, entries.filter(Boolean).map(([kind, parts, meaning]) =>
    element("li", {}, sample(kind, parts), meaning)));
}

export const figure = (title, detail, ...children) =>
  element("figure", {}, element("figcaption", {}, title, element("small", {}, detail)), ...children);

/** Bars to either side of zero, for `{ title, detail, change }`, the largest first. */
export function bars(drivers, changeText) {
  const largest = Math.abs(drivers[0].change);
  const rows = drivers.map(({ title, detail, change }) => {
    const bar = element("div", { class: change > 0 ? "raises" : "lowers" });
    const width = (50 * Math.abs(change)) / largest;
    Object.assign(bar.style, { width: `${width}%`, marginLeft: `${change > 0 ? 50 : 50 - width}%` });
    return element("li", {},
      element("span", {}, title, element("small", {}, detail)),
      element("div", { class: "track" }, bar),
      element("b", {}, `${change > 0 ? "+" : "−"}${changeText(Math.abs(change))}`));
  });
  return element("ul", { class: "drivers" }, rows);
}

/** `cell(row, column)` gives a relation's result, or nothing. */
export function heatMap(categories, cell) {
  const shaded = (relation) => {
    if (!relation) return element("td", {});
    const { accuracy, kind } = relation;
    const node = element("td", { class: kind, title: kind }, (100 * accuracy).toFixed(0));
    node.style.background = `color-mix(in srgb, var(--accent) ${45 * accuracy ** 2}%, var(--card))`;
    return node;
  };
  const heading = (scope) => (name) => element("th", { scope }, name);
  const rows = categories.map((row) =>
    element("tr", {}, heading("row")(row), categories.map((column) => shaded(cell(row, column)))));
  const top = element("tr", {}, element("td", {}), categories.map(heading("col")));
  return scrolling("Percent right, by relation", element("table", { class: "heat" }, top, rows));
}
