// Draws the board. It knows where things go on the screen, and none of the rules.

const OFF = 0;
const BAR = 25;
const SIDES = ["person", "computer"];

const EDGE = 22;
const RIM = 34;
const POINT = 64;
const BAR_WIDTH = 66;
const TRAY = 68;
const RADIUS = 28;
const HALF = 6 * POINT;
const BAR_X = EDGE + HALF;
const HOME_X = BAR_X + BAR_WIDTH;
const TRAY_X = HOME_X + HALF + 18;
const WIDTH = TRAY_X + TRAY + 18;
const HEIGHT = 730;
const MIDDLE = HEIGHT / 2;
const REACH = 10 * RADIUS + 4;
const SLAB = 17.4;
const DIE = 52;

// Cells of a three-by-three grid, for each face of a die.
const FACES = [[], [4], [2, 6], [2, 4, 6], [0, 2, 6, 8], [0, 2, 4, 6, 8], [0, 2, 3, 5, 6, 8]];

function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function ring(layer, name, { x, y }, r) {
  add(layer, "circle", { class: name, cx: x, cy: y, r });
}

const tallest = (place) => (place === BAR ? 4 : 5);
const largerFirst = (dice) => dice.toSorted((a, b) => b - a);

// The column of a place, numbered as `side` counts it, and whether it is in the upper half.
function column(side, place) {
  if (place === OFF) return { x: TRAY_X + TRAY / 2, upper: side === "computer" };
  if (place === BAR) return { x: BAR_X + BAR_WIDTH / 2, upper: side === "person" };
  const point = side === "person" ? place : BAR - place;
  const fromLeft = point > 12 ? point - 13 : 12 - point;
  return { x: EDGE + (fromLeft + 0.5) * POINT + (fromLeft < 6 ? 0 : BAR_WIDTH), upper: point > 12 };
}

// The centre of a stack's checker, counting from 0. Those beyond the tallest stack hide under its top one.
function spot(side, place, index) {
  const { x, upper } = column(side, place);
  const along = RADIUS * (2 * Math.min(index, tallest(place) - 1) + 1);
  let depth = RIM + 2 + along;
  if (place === BAR) depth = MIDDLE - 24 - along;
  if (place === OFF) depth = RIM + 5 + SLAB * (index + 0.5);
  return { x, y: upper ? depth : HEIGHT - depth };
}

function triangle(point) {
  const { x, upper } = column("person", point);
  const [base, tip] = upper ? [RIM, RIM + REACH - 6] : [HEIGHT - RIM, HEIGHT - RIM - REACH + 6];
  return `${x - POINT / 2 + 1},${base} ${x + POINT / 2 - 1},${base} ${x},${tip}`;
}

function tray(side) {
  const height = 15 * SLAB + 10;
  return { x: TRAY_X, y: side === "computer" ? RIM : HEIGHT - RIM - height, width: TRAY, height, rx: 6 };
}

function placeName(place) {
  return { [OFF]: "Bear off", [BAR]: "Bar" }[place] ?? `Point ${place}`;
}

export class Board {
  constructor(svg, onClick) {
    svg.setAttribute("viewBox", `0 0 ${WIDTH} ${HEIGHT}`);
    this.drawTable(add(svg, "g"));
    this.below = add(svg, "g");
    this.pieces = add(svg, "g");
    this.above = add(svg, "g");
    const targets = add(svg, "g");
    this.places = Array.from({ length: BAR + 1 }, (_, place) => this.addPlace(targets, place, onClick));
    this.stacks = Object.fromEntries(SIDES.map((side) => [side, this.places.map(() => [])]));
  }

  drawTable(layer) {
    add(layer, "rect", { class: "frame", x: 1, y: 1, width: WIDTH - 2, height: HEIGHT - 2, rx: 16 });
    add(layer, "rect", { class: "bar", x: BAR_X, y: 2, width: BAR_WIDTH, height: HEIGHT - 4 });
    const halves = [EDGE, HOME_X].map((x) => ({ x, y: RIM, width: HALF, height: HEIGHT - 2 * RIM, rx: 3 }));
    for (const half of halves) add(layer, "rect", { class: "felt", ...half });
    for (let point = 1; point < BAR; point++) {
      const { x, upper } = column("person", point);
      add(layer, "polygon", { class: point % 2 ? "point odd" : "point even", points: triangle(point) });
      add(layer, "text", { class: "number", x, y: upper ? RIM / 2 + 1 : HEIGHT - RIM / 2 }, point);
    }
    for (const half of halves) add(layer, "rect", { class: "lip", ...half });
    for (const side of SIDES) add(layer, "rect", { class: "tray", ...tray(side) });
  }

  addPlace(layer, place, onClick) {
    const { x, upper } = column("person", place);
    const area = { x: x - POINT / 2, y: upper ? 0 : MIDDLE + 20, width: POINT, height: MIDDLE - 20, rx: 8 };
    const element = add(layer, "rect", { class: "place", role: "button", "data-place": place, ...area });
    element.addEventListener("click", () => onClick(place));
    // A click must not take the focus, or Enter would press this place again instead of confirming.
    element.addEventListener("mousedown", (event) => event.preventDefault());
    element.addEventListener("keydown", (event) => {
      if (event.key !== " " && event.key !== "Enter") return;
      if (!element.matches(".movable, .target")) return;
      event.preventDefault();
      event.stopPropagation();
      onClick(place);
    });
    return element;
  }

  draw(state, selected) {
    this.below.replaceChildren();
    this.above.replaceChildren();
    for (const side of SIDES) this.arrange(side, state.checkers[side]);
    for (const side of SIDES) this.drawCounts(side, state.checkers[side]);
    const last = state.record.at(-1);
    if (last?.side === "computer") {
      this.markReply(last.steps, state.checkers);
      this.drawDice("computer", largerFirst(last.dice), () => last.steps.length > 0);
    }
    if (state.turn) this.drawRoll(state.turn);
    this.markChoices(state, selected);
  }

  // Checkers keep their elements from one position to the next, so they slide to their new places.
  arrange(side, counts) {
    const stacks = this.stacks[side];
    const lifted = stacks.flatMap((stack, place) => stack.splice(counts[place]));
    stacks.forEach((stack, place) => {
      while (stack.length < counts[place]) {
        const checker = lifted.shift() ?? this.newChecker(side);
        const { x, y } = spot(side, place, stack.length);
        this.pieces.append(checker);
        // A transition starts only from a style that has been computed since the element was inserted.
        if (checker.style.transform) checker.getBoundingClientRect();
        checker.style.transform = `translate(${x}px, ${y}px)`;
        checker.classList.toggle("off", place === OFF);
        checker.classList.toggle("buried", stack.length >= tallest(place));
        stack.push(checker);
      }
    });
  }

  newChecker(side) {
    const checker = add(this.pieces, "g", { class: `checker ${side}` });
    add(checker, "circle", { class: "shadow", cx: 1, cy: 2.5, r: RADIUS });
    add(checker, "circle", { class: "body", r: RADIUS - 0.5 });
    add(checker, "circle", { class: "groove", r: RADIUS - 9 });
    return checker;
  }

  drawCounts(side, counts) {
    counts.forEach((count, place) => {
      if (place === OFF || count <= tallest(place)) return;
      add(this.above, "text", { class: `count ${side}`, ...spot(side, place, count) }, count);
    });
    for (let index = 0; index < counts[OFF]; index++) {
      const { x, y } = spot(side, OFF, index);
      const slab = { x: x - RADIUS, y: y - SLAB / 2 + 1, width: 2 * RADIUS, height: SLAB - 2, rx: 4 };
      add(this.below, "rect", { class: `slab ${side}`, ...slab });
    }
    if (counts[OFF]) {
      const y = MIDDLE + (side === "person" ? 42 : -42);
      add(this.below, "text", { class: "number", x: column(side, OFF).x, y }, `${counts[OFF]} off`);
    }
  }

  markReply(steps, checkers) {
    const gained = this.places.map(() => 0);
    for (const { source, target } of steps) {
      gained[source]--;
      gained[target]++;
    }
    gained.forEach((gain, place) => {
      const count = checkers.computer[place];
      if (place === OFF || (place !== BAR && checkers.person[BAR - place])) return;
      const shown = Math.min(count, tallest(place));
      const shownBefore = Math.min(count - gain, tallest(place));
      for (let index = Math.min(count, tallest(place) - 1); gain < 0 && index < shownBefore; index++) {
        ring(this.above, "left", spot("computer", place, index), RADIUS - 4);
      }
      for (let index = Math.max(shown - gain, 0); index < shown; index++) {
        ring(this.above, "arrived", spot("computer", place, index), RADIUS - 9);
      }
    });
  }

  drawRoll({ dice, dice_left: left, complete }) {
    const faces = dice[0] === dice[1] ? [...dice, ...dice] : largerFirst(dice);
    const isLive = (face, index) => (faces.length > 2 ? index >= faces.length - left.length : left.includes(face));
    this.drawDice("person", faces, (face, index) => !complete && isLive(face, index));
  }

  drawDice(side, faces, isLive) {
    const centre = (side === "person" ? HOME_X : EDGE) + HALF / 2;
    faces.forEach((face, index) => {
      const x = centre + (index - (faces.length - 1) / 2) * (DIE + 14);
      const die = add(this.below, "g", {
        class: `die ${side} ${isLive(face, index) ? "" : "used"}`,
        transform: `translate(${x} ${MIDDLE}) rotate(${index % 2 ? 4 : -5})`,
        role: "img",
        "aria-label": `${side === "person" ? "Your" : "The computer's"} die: ${face}`,
      });
      const square = { x: -DIE / 2, y: -DIE / 2, width: DIE, height: DIE, rx: 11 };
      add(die, "rect", { class: "shadow", ...square, transform: "translate(1.5 3)" });
      add(die, "rect", { class: "body", ...square });
      for (const cell of FACES[face]) {
        ring(die, "pip", { x: 13.5 * ((cell % 3) - 1), y: 13.5 * (Math.floor(cell / 3) - 1) }, 4.8);
      }
    });
  }

  markChoices({ turn, checkers }, selected) {
    const routes = turn?.routes ?? [];
    this.places.forEach((element, place) => {
      const count = checkers.person[place];
      const top = spot("person", place, count - 1);
      const movable = routes.some((route) => route.source === place);
      const route = routes.find((route) => route.source === selected && route.target === place);
      element.classList.toggle("movable", movable);
      element.classList.toggle("target", Boolean(route));
      element.setAttribute("tabindex", movable || route ? 0 : -1);
      element.setAttribute("aria-pressed", place === selected);
      element.setAttribute("aria-label", `${placeName(place)}: ${count} of yours${route ? ", move here" : ""}`);
      if (route) this.markTarget(route, count);
      else if (place === selected) ring(this.above, "selected", top, RADIUS - 1);
      else if (movable && selected === null) ring(this.above, "ready", top, RADIUS - 1);
    });
  }

  markTarget({ target, dice }, count) {
    let centre = spot("person", target, count);
    if (target === OFF) {
      const area = tray("person");
      add(this.above, "rect", { class: "glow tray-glow", ...area });
      centre = { x: centre.x, y: area.y + RADIUS + 6 };
    } else {
      add(this.below, "polygon", { class: "glow", points: triangle(target) });
    }
    ring(this.above, "landing", centre, RADIUS - 3);
    const label = dice.length > 2 ? `${dice.length}×${dice[0]}` : dice.join("+");
    add(this.above, "text", { class: "landing-dice", ...centre }, label);
  }
}
