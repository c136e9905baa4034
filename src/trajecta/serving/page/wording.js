// A risk model's task and results in words. `details` always come with the answer that they label.

import { counted, percent } from "./dom.js";

const STAGES = { CN: "normal cognition", Dementia: "dementia" };

/** No risk is certain, so none is rounded to 0% or 100%. */
export const chance = (risk) => (risk < 0.0005 ? "<0.1%" : risk >= 0.9995 ? ">99.9%" : percent(risk));
export const stage = (name) => STAGES[name] ?? name;
export const isScore = ({ task }) => task.design === "retrospective";
export const resultName = (details) => (isScore(details) ? "Score" : "Risk");
export const resultText = (details) => (isScore(details) ? (score) => score.toFixed(2) : chance);
export const result = (prediction) => prediction.risk ?? prediction.score ?? null;
export const interval = (low, high) => `${chance(low)} to ${chance(high)}`;
export const sentence = (text) => text[0].toUpperCase() + text.slice(1);
export const target = ({ task, stages }) => stage(task.kind === "conversion" ? task.to_stage : stages.at(-1));

export function meaning(details) {
  const { kind, from_stage, horizon_years } = details.task;
  const years = counted(horizon_years, "year");
  if (kind === "next_diagnosis") return `risk of a diagnosis of ${target(details)} in ${years}`;
  const state = ["CN", "MCI"].includes(from_stage) ? "with" : "recorded as";
  const whom = `for a person ${state} ${stage(from_stage)}`;
  if (isScore(details)) return `score (not a risk) for ${target(details)}, ${whom}`;
  return `risk of ${target(details)} within ${years}, ${whom}`;
}

/** A line of CSV, in which a spreadsheet runs no text as a formula. */
export function csvLine(cells) {
  const guarded = (text) => text.replace(/^'*[=+\-@\t\r]/, "'$&");
  const quoted = (text) => (/[",;\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  return `${cells.map((cell) => (typeof cell === "string" ? quoted(guarded(cell)) : cell)).join(",")}\n`;
}
