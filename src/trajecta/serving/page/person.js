// One person: their risk, what moved it, their scores, and what the number rests on.

import { ask } from "./api.js";
import { bars, chart, figure, key, wholePercent } from "./charts.js";
import { card, counted, element, folded, headline, hint, note, number, provenance, table } from "./dom.js";
import { chance, interval, isScore, meaning, result, resultName, resultText, sentence, stage, target } from "./wording.js";

const DRIVERS = 8;
const CHARTS = 6;
const FORECAST_YEARS = [0.5, 1, 2, 3, 4, 5];
const LISTED_YEARS = [1, 3, 5, 10, 15];
const age = (years) => String(+years.toFixed(1));
const value = (own) => (typeof own === "number" ? number(+own.toPrecision(6)) : own);

function summary({ model, details }, prediction) {
  const { subject, flags, probabilities, risk_low, risk_high } = prediction;
  const isWithheld = result(prediction) === null;
  const typical = !isScore(details) && details.basis.cv.observed_risk;
  return card(
    `${subject}, at age ${age(prediction.age)}`,
    isWithheld
      ? headline("No result", `${sentence(flags[0].replace("no result: ", ""))}.`)
      : headline(resultText(details)(result(prediction)), meaning(details)),
    !isWithheld && element("p", {},
      risk_high && `95% interval: ${interval(risk_low, risk_high)}. `,
      typical && `A typical risk in the training cohort is ${chance(typical)}.`,
      probabilities && Object.entries(probabilities)
        .map(([name, share]) => `${sentence(stage(name))} ${chance(share)}`).join(" · ")),
    model.simulated && note("Trained on simulated data: this says nothing about real people."),
    flags.slice(+isWithheld).map((flag) => note(sentence(flag))),
  );
}

function riskCurve(details, curve) {
  const [x, y, low, high] = ["years", "risk", "low", "high"].map((name) => [0, ...curve[name]]);
  const horizon = details.task.horizon_years;
  const title = `Risk of ${target(details)} from now on`;
  return figure(
    title,
    curve.death ? "The chance that it comes before death." : "For someone who stays alive, since the model learned no deaths.",
    chart({ label: title, xTitle: "Years after the latest visit", yText: wholePercent, series: [
      curve.death && { kind: "death", x, y: [0, ...curve.death] },
      { kind: "own", x, y, low, high },
      x.includes(horizon) && { kind: "own", x: [horizon], y: [y[x.indexOf(horizon)]], dots: (_, risk) => chance(risk) },
    ].filter(Boolean) }),
    key(["own", "line", "Risk"], ["own", "band", "95% interval"], curve.death && ["death", "line", "Dying first"]),
  );
}

function riskByVisit(details, { age: x, risk: y, low, high }) {
  const title = `${resultName(details)} at each visit`;
  const dots = (at, risk) => `${resultText(details)(risk)} at age ${age(at)}`;
  return figure(
    title,
    "Each from the visits up to it.",
    chart({
      label: title,
      xTitle: "Age at the visit",
      yText: isScore(details) ? undefined : wholePercent,
      fromZero: true,
      series: [{ kind: "own", x, y, low, high, dots }],
    }),
    low && key(["own", "line", `Within ${counted(details.task.horizon_years, "year")}`], ["own", "band", "95% interval"]),
  );
}

function overTime(details, { risk_curve: curve, by_visit: visits }) {
  const hasCourse = visits.risk.filter((risk) => risk !== null).length > 1;
  const isListed = (year) => LISTED_YEARS.includes(year) || year === details.task.horizon_years;
  return (curve || hasCourse) && card(
    "Over time",
    element("div", { class: "charts large" }, curve && riskCurve(details, curve), hasCourse && riskByVisit(details, visits)),
    curve && table(
      "Risk by years ahead",
      ["Within", "Risk", "95% interval", curve.death && "Dying first"].filter(Boolean),
      curve.years.flatMap((year, at) => isListed(year)
        ? [[counted(year, "year"), chance(curve.risk[at]), interval(curve.low[at], curve.high[at]),
          ...(curve.death ? [chance(curve.death[at])] : [])]]
        : [])),
  );
}

function drivers(details, prediction, person) {
  const changeText = (change) => (isScore(details) ? change.toFixed(3) : (100 * change).toFixed(1));
  const rows = prediction.drivers.filter(({ change }) => +changeText(change)).map(({ measure, change }) => {
    const latest = person.visits.findLast((visit) => measure in visit)?.[measure];
    const { title, note: scale } = details.inputs[measure] ?? { title: measure };
    const against = `${age(prediction.age)}, against a typical ${details.basis.typical_age.toFixed(0)}`;
    const given = typeof latest === "number" && scale ? `${value(latest)} (${scale})` : value(latest);
    return { title, change, detail: measure === "age" ? against : given };
  });
  return rows.length && card(
    "What moved it",
    hint(`${isScore(details) ? "The change in the score" : "Percentage points"}, against a measure that is typical for the age. `
      + "Age is against the same visits at a typical age, and other inputs against not knowing them. Bars to the right raise the result. "
      + "They do not add up to it, and they are not causes."),
    bars(rows, changeText),
  );
}

function scores({ details, curves }, prediction, forecast) {
  const ahead = forecast.forecasts?.[0];
  const measured = prediction.drivers.filter(({ measure }) => measure in curves).slice(0, CHARTS);
  const expected = (measure) => ahead?.measures[measure]?.value.some((own) => own !== null) && ahead.measures[measure];
  const charts = measured.map(({ measure, ages, values }) => {
    const { title, note: scale } = details.inputs[measure];
    const { age: cohortAges, middle, low, high } = curves[measure];
    const next = expected(measure);
    return figure(title, scale, chart({ label: `${title} by age`, xTitle: "Age", width: 240, height: 170, series: [
      { kind: "cohort", x: cohortAges, y: middle, low, high },
      next && { kind: "forecast", x: forecast.years.map((years) => ahead.age + years), y: next.value, low: next.low, high: next.high },
      { kind: "own", x: ages, y: values, dots: (at, own) => `${value(own)} at age ${age(at)}` },
    ].filter(Boolean) }));
  });
  const hasForecast = measured.some(({ measure }) => expected(measure));
  return charts.length && card(
    hasForecast ? "Scores and forecasts" : "Scores",
    details.measures.length > charts.length && hint("The measures that moved it most. The rest are in the last card."),
    key(
      ["own", "line", "This person"],
      hasForecast && ["forecast", "line band", `Forecast if alive, with its ${wholePercent(forecast.level)} range`],
      ["cohort", "line band", "Training cohort, with 80% of its visits"],
    ),
    element("div", { class: "charts" }, charts),
    forecast.error && note(`There is no forecast: ${forecast.error}`),
  );
}

function basis({ model, details }, prediction, person) {
  const { study, people, visits, cv, test } = details.basis;
  const accuracy = (scores) => scores.auc !== null && `AUC ${scores.auc.toFixed(2)}, Brier score ${scores.brier.toFixed(3)}`;
  const facts = {
    Cohort: [study, people ? `${counted(people, "person", "people")} at ${counted(visits, "visit")} in training` : "its size was not recorded"]
      .filter(Boolean).join("; "),
    "Cross-validation": accuracy(cv) || "not recorded",
    "Test people": accuracy(test),
    "Typical risk": !isScore(details) && cv.observed_risk !== null
      && `${chance(cv.observed_risk)} within ${counted(details.task.horizon_years, "year")}, observed over training visits`,
    Model: `${provenance(model)} (${details.family})`,
    Prediction: prediction.id,
  };
  const names = [...new Set(person.visits.flatMap(Object.keys))].filter((name) => name !== "age");
  const byVisit = prediction.by_visit.risk.map((risk) => (risk === null ? "–" : resultText(details)(risk)));
  return card(
    "What this rests on",
    element("dl", {}, Object.entries(facts).map(([name, fact]) => fact && [element("dt", {}, name), element("dd", {}, fact)])),
    hint("An AUC of 0.5 is chance and 1 is perfect; a lower Brier score is better. Both can be worse in other people. ",
      prediction.risk_high && "The interval is for the true rate among people who are given this risk."),
    folded("The visits as they were read", table(
      "The visits as they were read",
      ["Age", ...person.visits.map((visit) => age(visit.age))],
      [[resultName(details), ...byVisit], ...names.map((name) => [name, ...person.visits.map((visit) => value(visit[name]) ?? "–")])],
    )),
  );
}

/** Never fails, and never mixes two models: the rest of the view stands without a forecast. */
async function forecastFor(model, person, { model: identity, details, curves }) {
  const measures = Object.keys(curves).filter((name) => details.forecast?.measures.includes(name));
  const years = FORECAST_YEARS.filter((own) => own <= details.forecast?.max_years);
  if (!measures.length || !years.length) return {};
  const forecast = await ask("forecast", { model, subjects: [person], years, measures })
    .catch((error) => ({ error: error.message }));
  return forecast.error || forecast.model.digest === identity.digest ? forecast : {};
}

export async function personView(model, person) {
  const answer = await ask("explain", { model, subjects: [person], count: DRIVERS });
  const { details, predictions: [prediction] } = answer;
  const nodes = [
    summary(answer, prediction),
    overTime(details, prediction),
    drivers(details, prediction, person),
    scores(answer, prediction, await forecastFor(model, person, answer)),
    basis(answer, prediction, person),
  ];
  return { identity: answer.model, nodes };
}
