// A table of visits, as the service's `subjects`. What is in doubt is refused, never guessed.

const TEXTS = ["subject", "sex", "diagnosis", "site", "scanner"];
const NUMBERS = ["age", "education", "apoe4"];
const BLANK = /^(|na|n\/a|#n\/a|nan|null|none|\.|-)$/i;
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const DECIMAL_COMMA = /^[-+]?(0,\d+|\d+,(\d{1,2}|\d{4,})|\d{4,},\d+)$/;
const CONVERT = "`trajecta check FILE --out CSV` turns other layouts into this one.";

const key = (name) => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

function splitRows(text) {
  const header = text.split(/[\r\n]/, 1)[0];
  const mark = ["\t", ";"].find((candidate) => header.includes(candidate)) ?? ",";
  const cell = new RegExp(` *(?:"((?:[^"]|"")*)" *|([^${mark}\\r\\n]*))(${mark}|\\r\\n?|\\n|$)`, "gy");
  const rows = [[]];
  for (const [, quoted, plain, end] of text.matchAll(cell)) {
    rows.at(-1).push((quoted?.replaceAll('""', '"') ?? plain).trim());
    if (end !== mark) rows.push([]);
  }
  return rows;
}

/** `subjects`, and the columns that were `leftOut` because they hold text that no model reads. */
export function readVisits(text, measures) {
  if (/[\0\uFFFD]/.test(text)) throw new Error("This is not UTF-8 text. Save it as CSV UTF-8.");
  const [header, ...rows] = splitRows(text.replace(/^\uFEFF?[\r\n]*/, ""));
  const known = new Map([...TEXTS, ...NUMBERS, ...measures].map((name) => [key(name), name]));
  const names = header.map((name) => known.get(key(name)) ?? name);
  for (const name of ["subject", "age"]) {
    if (!names.includes(name)) throw new Error(`The first row has no column ${name}. ${CONVERT}`);
  }
  const twice = names.find((name, column) => name && names.indexOf(name) < column);
  if (twice) throw new Error(`The column ${twice} is there twice. Keep one.`);

  const commas = rows.some((row) =>
    row.some((cell, column) => !TEXTS.includes(names[column]) && DECIMAL_COMMA.test(cell)));
  const plain = (cell) => (commas ? cell.replace(".", "?").replace(",", ".") : cell);
  const isNumber = (cell = "") => BLANK.test(cell) || NUMBER.test(plain(cell));
  const read = names.map((name, column) =>
    known.has(key(name)) || (name && rows.every((row) => isNumber(row[column]))));

  const people = new Map();
  rows.forEach((row, index) => {
    if (row.every((cell) => !cell)) return;
    const refuse = (why) => {
      throw new Error(`Row ${index + 2} ${why}`);
    };
    if (row.slice(names.length).some(Boolean)) refuse("has more cells than the first row.");
    const cells = row.flatMap((cell, column) => {
      const name = names[column];
      if (!read[column] || (name === "subject" ? !cell : BLANK.test(cell))) return [];
      if (TEXTS.includes(name)) return [[name, cell]];
      if (!isNumber(cell)) {
        refuse(`has "${cell}" for ${name}. Write a plain number, with one kind of decimal mark.`);
      }
      return [[name, Number(plain(cell))]];
    });
    const { subject, ...visit } = Object.fromEntries(cells);
    if (!subject || visit.age === undefined) refuse("needs both a subject and an age.");
    if (!people.has(subject)) people.set(subject, { subject, visits: [] });
    people.get(subject).visits.push(visit);
  });
  if (!people.size) throw new Error("There are no visits below the first row.");
  return { subjects: [...people.values()], leftOut: names.filter((name, at) => name && !read[at]) };
}

export function writeVisits({ visits, ...person }) {
  const rows = visits.map((visit) => ({ ...person, ...visit }));
  return [Object.keys(rows[0]), ...rows.map(Object.values)].join("\n");
}
