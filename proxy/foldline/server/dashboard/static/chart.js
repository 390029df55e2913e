// One conversation, turn by turn. It is drawn at its size on the screen, so that its text is never scaled.

import { h, svg } from "./dom.js";
import { moment, short, whole } from "./format.js";

const HEIGHT = 270;
const MARGIN = { top: 14, right: 12, bottom: 26, left: 44 };

export const failed = (turn) => turn.status >= 400 && turn.status !== 499;

/** It is drawn only where it parts from the client's history. */
const hasBaseline = (turns) => turns.every((turn) => turn.baseline) && turns.some((turn) => turn.baseline < turn.received);

/** Under `threshold: auto` it is a forecast that jumps from turn to turn, and its line would hide the others. */
const isForecast = (turns) =>
  turns.filter((turn, index) => Math.abs(turn.threshold / turns[index - 1]?.threshold - 1) > 0.05).length > 3;

/** The index of the turn under a pointer that is `offset` pixels into the chart. */
export function turnAt(offset, width, length) {
  return Math.round(((offset - MARGIN.left) / (width - MARGIN.left - MARGIN.right)) * (length - 1));
}

/** `at` is the index of the turn whose figures are spelt out. */
export function chart({ turns, first_turn: first, shadow }, at, width) {
  const highest = Math.max(...turns.flatMap((turn) => [turn.received, turn.forwarded, turn.threshold]), 1);
  const step = roundStep(highest / 5);
  const top = Math.ceil(highest / step) * step;
  const x = (index) =>
    MARGIN.left + (width - MARGIN.left - MARGIN.right) * (turns.length > 1 ? index / (turns.length - 1) : 0.5);
  const y = (tokens) => MARGIN.top + (HEIGHT - MARGIN.top - MARGIN.bottom) * (1 - tokens / top);

  const path = (field) => turns.map((turn, index) => `${index ? "L" : "M"}${x(index)},${y(turn[field])}`).join("");
  const series = (field, kind) =>
    svg(
      "g",
      { class: kind },
      svg("path", { class: "area", d: `${path(field)}V${y(0)}H${x(0)}Z` }),
      svg("path", { class: "line", d: path(field) }),
      svg("circle", { cx: x(at), cy: y(turns[at][field]), r: 3.5 }),
    );
  // A limit can change or be unknown, so it is a run of levels, with gaps.
  const level = (field) => {
    const shown = (turn) => turn?.[field] != null && turn[field] <= top;
    const end = (index) => (index + 1 < turns.length ? x(index + 1) : width - MARGIN.right);
    const start = (turn, index) =>
      (shown(turns[index - 1]) ? "V" : `M${index ? x(index) : MARGIN.left},`) + y(turn[field]);
    return svg("path", {
      class: `line ${field}`,
      d: turns.map((turn, index) => (shown(turn) ? `${start(turn, index)}H${end(index)}` : "")).join(""),
    });
  };
  const fold = (turn, index) =>
    turn.folded && svg("path", { class: "fold", d: `M${x(index)},${y(turn.forwarded) - 6}l6,6l-6,6l-6,-6z` });
  const failure = (turn, index) =>
    failed(turn) && svg("path", { class: "line failure", d: `M${x(index) - 4},${y(turn.forwarded) - 4}l8,8m0,-8l-8,8` });
  const baseline = hasBaseline(turns) && svg("path", { class: "line baseline", d: path("baseline") });

  const rules = multiples(step, 0, top).map((tokens) => [
    svg("path", { class: "rule", d: `M${MARGIN.left},${y(tokens)}H${width - MARGIN.right}` }),
    svg("text", { x: MARGIN.left - 8, y: y(tokens) + 4, "text-anchor": "end" }, short(tokens)),
  ]);
  const numbers = multiples(roundStep((turns.length * 70) / width), first, first + turns.length - 1).map((number) =>
    svg("text", { x: x(number - first), y: HEIGHT - 6, "text-anchor": "middle" }, whole(number)),
  );
  const drawing = svg(
    "svg",
    { width, height: HEIGHT, "aria-hidden": "true" },
    rules,
    numbers,
    svg("path", { class: "cursor", d: `M${x(at)},${MARGIN.top}V${y(0)}` }),
    series("received", "history"),
    baseline,
    series("forwarded", "forwarded"),
    level("budget"),
    !isForecast(turns) && level("threshold"),
    turns.map(fold),
    turns.map(failure),
  );
  return h("figure", {}, legend(turns, at, first, shadow), h("div", slider(turns, first, at), drawing));
}

function slider(turns, first, at) {
  const { received, forwarded, folded } = turns[at];
  return {
    id: "chart",
    role: "slider",
    tabindex: 0,
    "aria-label": "Tokens in each turn. Enter opens the turn.",
    "aria-valuemin": first,
    "aria-valuemax": first + turns.length - 1,
    "aria-valuenow": first + at,
    "aria-valuetext": `Turn ${first + at}: history ${whole(received)}, forwarded ${whole(forwarded)}${folded ? ", folded" : ""}`,
  };
}

function legend(turns, at, first, shadow) {
  const turn = turns[at];
  const key = (kind, name, tokens) =>
    h("span", { class: `key ${kind}` }, h("span", {}, name), " ", h("b", {}, whole(tokens)));
  return h(
    "figcaption",
    {},
    key("history", "Client's history", turn.received),
    hasBaseline(turns) && key("baseline", "Compacting itself", turn.baseline),
    key("forwarded", shadow ? "Projected" : "Forwarded", turn.forwarded),
    isForecast(turns) ? key("forecast", "Next fold at about", turn.threshold) : key("threshold", "Threshold", turn.threshold),
    key("budget", "Budget", turn.budget),
    h("span", { class: "key fold" }, h("span", {}, "Fold")),
    turns.some(failed) && h("span", { class: "key failure" }, h("span", {}, "Failed")),
    h("span", { class: "which" }, `Turn ${whole(first + at)}, ${moment(turn.time)}. Click to open it.`),
  );
}

/** The least of 1, 2, 5, 10, 20 and so on that is no less than `size`. */
function roundStep(size) {
  const power = 10 ** Math.floor(Math.log10(Math.max(size, 1)));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= size);
}

function multiples(step, from, to) {
  const least = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - least + 1 }, (_, index) => (least + index) * step);
}
