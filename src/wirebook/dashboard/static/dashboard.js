// Asks the gateway what is going on, and carries out what the buttons ask.

import * as draw from "./draw.js";

const STATE_EVERY_MS = 1000;
const TOKENS_EVERY_MS = 5000;
const TYPING_PAUSE_MS = 150;
const SETTLING_MS = 1000; // long enough to notice that another card is now under the pointer

const token = new URLSearchParams(location.search).get("token");
const byId = (id) => document.getElementById(id);

async function api(path, body) {
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// Changes the page. A button that decides something, and has just appeared or moved, does nothing for a moment:
// the click that lands on it was aimed at something else.
function redraw(work) {
  const places = () =>
    new Map([...document.querySelectorAll(".urgent button")].map((each) => [each, each.getBoundingClientRect()]));
  const before = places();
  work();
  for (const [button, { x, y }] of places()) {
    const was = before.get(button);
    if (was && Math.hypot(was.x - x, was.y - y) < 2) continue;
    button.ariaDisabled = "true";
    clearTimeout(button.settling);
    button.settling = setTimeout(() => (button.ariaDisabled = "false"), SETTLING_MS);
  }
}

function showProblem(text) {
  redraw(() => {
    byId("problem").hidden = !text;
    byId("problem").firstElementChild.textContent = text;
  });
}

// Resolves to whether the change was made.
async function change(path, body) {
  try {
    await api(path, body);
    showProblem("");
    return true;
  } catch (error) {
    showProblem(error.message);
    return false;
  } finally {
    await Promise.allSettled([showState(), showTools(), showTokens()]);
  }
}

// An item that has not changed keeps its element, so that a refresh steals no focus, selection or click.
function showList(id, items, drawItem) {
  const list = byId(id);
  const keys = items.map((item) => JSON.stringify(item));
  const kept = new Map([...list.children].map((row) => [row.key, row]));
  redraw(() => {
    for (const [key, row] of kept) if (!keys.includes(key)) row.remove();
    keys.forEach((key, place) => {
      const row = kept.get(key) ?? Object.assign(drawItem(items[place], change), { key });
      if (list.children[place] !== row) list.insertBefore(row, list.children[place] ?? null);
    });
    const section = list.closest(".urgent");
    if (section) section.hidden = items.length === 0;
  });
}

let catalogSeen;
async function showState() {
  const state = await api("state");
  showList("waiting", state.waiting, draw.waitingCall);
  showList("quarantined", state.quarantined, draw.update);
  showList("servers", state.servers, draw.server);
  showList("trace", state.trace, draw.event);
  const urgent = state.waiting.length + state.quarantined.length;
  document.title = `${urgent ? `(${urgent}) ` : ""}Wirebook gateway`;

  const catalog = JSON.stringify([state.catalogVersion, state.servers, state.quarantined]);
  if (catalog !== catalogSeen) await showTools();
  catalogSeen = catalog;
}

async function showTools() {
  const query = byId("query").value;
  const { tools, total } = await api(`tools?${new URLSearchParams({ query })}`);
  if (query !== byId("query").value) return; // the answer to a newer query is on its way
  showList("tools", tools, draw.tool);
  byId("tool-count").textContent = `${tools.length} of ${draw.count(total, "tool")}`;
}

async function showTokens() {
  showList("tokens", draw.figures(await api("tokens")), draw.figure);
}

function showConnection(text, className) {
  if (byId("connection").textContent === text) return;
  redraw(() => Object.assign(byId("connection"), { textContent: text, className }));
}

async function repeat(work, pause) {
  try {
    await work();
    showConnection("Live", "badge ready");
  } catch (error) {
    showConnection(error instanceof TypeError ? "The gateway is not answering" : error.message, "badge");
  }
  setTimeout(repeat, pause, work, pause);
}

let typing;
byId("query").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => showTools().catch((error) => showProblem(error.message)), TYPING_PAUSE_MS);
});

byId("add-server").addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = byId("add-server");
  if (await change("add-server", Object.fromEntries(new FormData(form)))) form.reset();
});

byId("problem").querySelector("button").addEventListener("click", () => showProblem(""));

repeat(showState, STATE_EVERY_MS);
repeat(showTokens, TOKENS_EVERY_MS);
