// Writes everything around the board: the status, the score, hints and the move list.

export const byId = (id) => document.getElementById(id);

const WINS = [null, "the game", "a gammon", "a backgammon"];
// Equity lost from which a move is shown as doubtful, and as bad.
const DOUBTFUL = 0.02;
const BAD = 0.08;

const rollText = (dice) => dice.toSorted((a, b) => b - a).join("-");
const percent = (chance) => (100 * chance).toFixed(1);
const signed = (equity) => (equity < 0 ? "−" : "+") + Math.abs(equity).toFixed(3);
const lossText = (lost) => (lost === 0 ? "best" : lost < 0.001 ? "<0.001" : `−${lost.toFixed(3)}`);
const grade = (lost) => (lost >= BAD ? "bad" : lost >= DOUBTFUL ? "doubtful" : "good");

function add(parent, tag, className, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

function replyText({ record, has_opening_roll: hasOpeningRoll, turn }) {
  const last = record.at(-1);
  if (!last) {
    return hasOpeningRoll ? `Your ${turn.dice[0]} beat the computer's ${turn.dice[1]}, so you start.` : "";
  }
  if (last.side === "person") return "";
  if (record.length === 1) {
    return `The computer's ${last.dice[1]} beat your ${last.dice[0]}. It started with ${last.notation}.`;
  }
  const outcome = last.notation ? `played ${last.notation}` : "had no legal move";
  return `The computer rolled ${rollText(last.dice)} and ${outcome}.`;
}

function statusText({ turn, checkers }, selected) {
  if (!turn) return "The game is over.";
  const rolled = `You rolled ${rollText(turn.dice)}`;
  if (turn.complete && !turn.notation) {
    return `${rolled} and ${checkers.person.at(-1) ? "cannot enter from the bar" : "have no legal move"}.`;
  }
  if (turn.complete) return `${turn.notation}. ${turn.dice_left.length ? "No more can be played." : "Confirm, or undo."}`;
  if (selected !== null) return "Choose where it goes. Each ring shows the dice it takes.";
  if (turn.notation) return `${turn.notation}, with ${turn.dice_left.join("-")} to play.`;
  return `${rolled}. ${checkers.person.at(-1) ? "Enter from the bar." : "Pick a checker."}`;
}

export function showStatus(state, selected) {
  const { turn, points } = state;
  byId("about").textContent = `Game ${state.game} · cubeless · ${state.plies}-ply ·`;
  byId("position-id").textContent = state.position_id;
  byId("reply").textContent = replyText(state);
  byId("status").textContent = statusText(state, selected);
  for (const side of ["person", "computer"]) {
    byId(`${side}-pips`).textContent = `${state.pips[side]} pips`;
    byId(`${side}-score`).textContent = state.score[side];
  }
  const mustPass = Boolean(turn?.complete && !turn.notation);
  byId("confirm-label").textContent = mustPass ? "Pass" : "Confirm move";
  byId("confirm").disabled = !turn?.complete;
  byId("undo").disabled = !state.can_undo;
  byId("hint").disabled = !turn || mustPass;
  byId("banner").hidden = !points;
  if (points) {
    const size = Math.abs(points);
    byId("result").textContent = `${points > 0 ? "You win" : "The computer wins"} ${WINS[size]}`;
    byId("summary").textContent =
      `${size} ${size > 1 ? "points" : "point"}. Your moves lost ${state.lost.toFixed(3)} in equity.`;
  }
}

export function showError(message) {
  byId("error").textContent = message && message[0].toUpperCase() + message.slice(1).replace(/\.?$/, ".");
}

export function showRecord({ record, lost }) {
  const list = byId("record");
  list.replaceChildren();
  // Newest first, so the latest verdict is in sight without scrolling.
  for (const played of record.toReversed()) {
    const row = add(list, "li", played.side);
    add(row, "i", `chip ${played.side}`).title = played.side === "person" ? "You" : "Computer";
    add(row, "span", "roll", rollText(played.dice));
    add(row, "span", played.notation ? "notation" : "quiet", played.notation || "no legal move");
    if (played.lost !== null) add(row, "span", `loss ${grade(played.lost)}`, lossText(played.lost));
    else if (played.side === "person" && played.notation) add(row, "span", "loss quiet", "forced");
    if (played.better) add(row, "span", "better", `better: ${played.better}`);
  }
  byId("lost").textContent = lost.toFixed(3);
}

export function showHints(hints, onPick) {
  byId("hints-card").hidden = !hints.length;
  byId("hints").replaceChildren();
  hints.forEach((hint, index) => {
    const row = add(byId("hints"), "button", "hint");
    row.addEventListener("click", () => onPick(hint));
    row.title = "Chances in percent. Wins and losses include gammons (g), which include backgammons (bg).";
    add(row, "kbd", "", index + 1);
    add(row, "span", "notation", hint.notation);
    add(row, "span", "equity", signed(hint.equity));
    if (hint.lost === null) add(row, "span", "loss quiet", `${hint.plies}-ply`);
    else add(row, "span", `loss ${grade(hint.lost)}`, lossText(hint.lost));
    const chances = add(row, "span", "chances");
    const side = (word, any, gammon, backgammon) =>
      add(chances, "span", "", `${word} ${percent(any)}% g ${percent(gammon)} bg ${percent(backgammon)}`);
    side("win", hint.win, hint.win_gammon, hint.win_backgammon);
    side("lose", 1 - hint.win, hint.lose_gammon, hint.lose_backgammon);
  });
}
