import { ask } from "./api.js";
import { equivalenceTool } from "./equivalence.js";
import { recallTool } from "./recall.js";
import { riskTool } from "./risk.js";
import { connect } from "./tools.js";

const trouble = document.querySelector("#trouble");
const section = (name) => document.querySelector(`[data-tool=${name}]`);
const tools = { risk: riskTool, recall: recallTool, equivalence: equivalenceTool };
const offers = Object.entries(tools).map(([name, tool]) => connect(section(name), tool, refresh));

function showTool() {
  const links = [...document.querySelectorAll("nav a")];
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) {
    section(link.hash.slice(1)).hidden = link !== current;
    link.ariaCurrent = link === current ? "page" : null;
  }
}

/** Models are replaced while the page is open, so their menus follow the service. */
async function refresh() {
  const catalogue = await ask("models");
  offers.forEach((offer) => offer(catalogue));
}

async function start() {
  try {
    await refresh();
    trouble.hidden = true;
    window.onhashchange = showTool;
    showTool();
  } catch (error) {
    trouble.firstElementChild.textContent = error.message;
    trouble.hidden = false;
  }
}

trouble.querySelector("button").onclick = start;
start();
