import { ask, useToken } from "./api.js";
import { setUpEquivalence } from "./equivalence.js";
import { setUpRecall } from "./recall.js";
import { setUpRisk } from "./risk.js";

const signIn = document.querySelector("#sign-in");
const trouble = document.querySelector("#trouble");
const tool = (name) => document.querySelector(`[data-tool=${name}]`);

function showTool() {
  const links = [...document.querySelectorAll("nav a")];
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) {
    tool(link.hash.slice(1)).hidden = link !== current;
    link.ariaCurrent = link === current ? "page" : null;
  }
}

async function start() {
  let catalogue;
  try {
    catalogue = await ask("models");
  } catch (error) {
    const locked = error.status === 401;
    trouble.textContent = locked ? "That is not this service's token." : error.message;
    trouble.hidden = locked && signIn.hidden;
    signIn.hidden = !locked;
    return;
  }
  signIn.hidden = trouble.hidden = true;
  const ofKind = (kind) =>
    new Map(catalogue.models.filter((m) => m.kind === kind).map((m) => [m.served_as, m.details]));
  setUpRisk(tool("risk"), ofKind("risk"));
  setUpRecall(tool("recall"), ofKind("tournament"));
  setUpEquivalence(tool("equivalence"), catalogue.protocols);
  window.onhashchange = showTool;
  showTool();
}

signIn.onsubmit = (event) => {
  event.preventDefault();
  useToken(signIn.elements.token.value);
  start();
};
start();
