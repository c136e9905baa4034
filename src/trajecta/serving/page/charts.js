import { element, shape } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, BOTTOM, PAD] = [230, 150, 38, 20, 8];
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** A scale over `values`, from pixel `from` to pixel `to`, with round ticks. */
function axis(values, from, to) {
  const low = Math.min(...values);
  const span = Math.max(...values) - low || 1;
  const power = 10 ** Math.floor(Math.log10(span / 4));
  const step = power * [1, 2, 5, 10].find((times) => span / (power * times) <= 4.5);
  const ticks = [];
  for (let at = Math.ceil(low / step); at * step <= low + span; at++) ticks.push(at * step + 0);
  return Object.assign((value) => from + ((to - from) * (value - low)) / span, { ticks });
}

export function trajectory({ measure, ages, values }, curve) {
  const x = axis([...ages, ...curve.age], LEFT, WIDTH - PAD);
  const y = axis([...values, ...curve.low, ...curve.high], HEIGHT - BOTTOM, PAD);
  const points = (xs, ys) => xs.map((age, at) => `${x(age)},${y(ys[at])}`);
  const band = [...points(curve.age, curve.low), ...points(curve.age, curve.high).reverse()];
  const label = (text, position) => shape("text", position, short.format(text));
  const drawing = shape(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${measure} by age` },
    y.ticks.flatMap((tick) => [
      shape("line", { class: "grid", x1: LEFT, x2: WIDTH - PAD, y1: y(tick), y2: y(tick) }),
      label(tick, { x: LEFT - 5, y: y(tick) + 3, "text-anchor": "end" }),
    ]),
    x.ticks.map((tick) => label(tick, { x: x(tick), y: HEIGHT - 4, "text-anchor": "middle" })),
    shape("polygon", { class: "band", points: band.join(" ") }),
    shape("polyline", { class: "middle", points: points(curve.age, curve.middle).join(" ") }),
    shape("polyline", { class: "person", points: points(ages, values).join(" ") }),
    ages.map((age, at) =>
      shape("circle", { cx: x(age), cy: y(values[at]), r: 2.8 },
        shape("title", {}, `${+values[at].toPrecision(6)} at age ${age}`))),
  );
  return element("figure", {}, element("figcaption", {}, measure), drawing);
}

export function driverBars(drivers) {
  const largest = Math.abs(drivers[0].change);
  const rows = drivers.flatMap(({ measure, change }) => {
    const bar = element("div", { class: change > 0 ? "raises" : "lowers" });
    const width = (50 * Math.abs(change)) / largest;
    Object.assign(bar.style, { width: `${width}%`, marginLeft: `${change > 0 ? 50 : 50 - width}%` });
    const points = `${change > 0 ? "+" : "−"}${Math.abs(100 * change).toFixed(1)}`;
    return [
      element("span", {}, measure),
      element("div", { class: "track" }, bar),
      element("output", {}, points),
    ];
  });
  return element("div", { class: "drivers" }, rows);
}

/** `cell(row, column)` gives a relation's result, or nothing. */
export function heatMap(categories, cell) {
  const shaded = (relation) => {
    if (!relation) return element("td", {});
    const { accuracy, kind } = relation;
    const node = element("td", { class: kind, title: kind }, (100 * accuracy).toFixed(0));
    node.style.background = `color-mix(in srgb, var(--accent) ${55 * accuracy ** 2}%, var(--card))`;
    return node;
  };
  const heading = (name) => element("th", {}, name);
  const rows = categories.map((row) =>
    element("tr", {}, heading(row), categories.map((column) => shaded(cell(row, column)))));
  const top = element("tr", {}, ["", ...categories].map(heading));
  return element("div", { class: "heat" }, element("table", {}, top, rows));
}
