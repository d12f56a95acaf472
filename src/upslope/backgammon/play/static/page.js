// Turns clicks and keys into requests, and the server's answers into the page.

import { Board } from "./board.js";
import { byId, showError, showHints, showRecord, showStatus } from "./panel.js";

const SHORTCUTS = { enter: "confirm", " ": "confirm", u: "undo", backspace: "undo", h: "hint", n: "new" };

let state = null;
let selected = null;
let hints = [];
let busy = false;

const board = new Board(byId("board"), clickPlace);
const turnName = ({ position_id: positionId, turn }) => `${positionId} ${turn?.dice}`;

async function ask(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error("the server does not answer: start it again with upslope backgammon play");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

async function send(path, body) {
  if (busy) return;
  setBusy(true);
  try {
    accept(await ask(path, body));
  } catch (error) {
    // Another tab may have moved the game on.
    await ask("state").then(accept, () => {});
    showError(error.message);
  } finally {
    setBusy(false);
  }
}

function setBusy(value) {
  busy = value;
  document.body.setAttribute("aria-busy", value);
}

function accept(answer) {
  hints = answer.hints ?? (state && turnName(state) === turnName(answer) ? hints : []);
  state = answer;
  showRecord(state);
  showHints(hints, playHint);
  select(null);
}

function select(place) {
  selected = place;
  showError("");
  showStatus(state, selected);
  board.draw(state, selected);
}

function clickPlace(place) {
  if (busy || !state?.turn) return;
  const { routes, stuck } = state.turn;
  const isTarget = routes.some((route) => route.source === selected && route.target === place);
  if (place === selected) select(null);
  else if (!isTarget && routes.some((route) => route.source === place)) select(place);
  else if (selected !== null) send("move", { source: selected, target: place });
  else showError(stuck[place] ?? "");
}

function playHint(hint) {
  send("play", { position_id: hint.position_id });
}

function toggleHints() {
  if (!hints.length) return send("hints", {});
  hints = [];
  showHints(hints, playHint);
}

function newGame() {
  if (state?.turn && state.can_undo) byId("abandon").showModal();
  else send("new", {});
}

function pressKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || byId("abandon").open) return;
  const key = event.key.toLowerCase();
  if (SHORTCUTS[key] === "confirm" && event.target.matches("button:enabled")) return;
  if (key === "escape" && state) select(null);
  else if (/^[1-9]$/.test(key) && hints[key - 1]) playHint(hints[key - 1]);
  else if (key in SHORTCUTS) byId(SHORTCUTS[key]).click();
  else return;
  event.preventDefault();
}

byId("confirm").addEventListener("click", () => send("confirm", {}));
byId("undo").addEventListener("click", () => send("undo", {}));
byId("hint").addEventListener("click", toggleHints);
byId("new").addEventListener("click", newGame);
byId("again").addEventListener("click", newGame);
byId("leave").addEventListener("click", () => send("new", {}));
document.addEventListener("keydown", pressKey);
// A clicked button must not take the focus, or Enter would press it again instead of confirming.
document.addEventListener("mousedown", (event) => event.target.closest("button") && event.preventDefault());
document.addEventListener("visibilitychange", () => document.hidden || send("state"));
send("state");
