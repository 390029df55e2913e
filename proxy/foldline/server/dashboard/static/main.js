// What the operator can do. Each handler changes the state or the place, and the page follows.

import * as api from "./api.js";
import { turnAt } from "./chart.js";
import { dates } from "./controls.js";
import { h, patch } from "./dom.js";
import { $, lock, pointed, refresh, render, state } from "./page.js";
import { link, place } from "./place.js";

// Milliseconds after the last key, before the page follows.
const SEARCH_PAUSE = 250;
const DATE_PAUSE = 600;
let typing;
let typedDates = {};

async function act(action) {
  Object.assign(state, { failure: null, refusal: null });
  try {
    await action();
  } catch (failure) {
    state.failure = { message: failure.message, time: Date.now() };
  }
  await refresh();
}

const go = (changes) => (location.hash = link(changes));

function point(index) {
  const pointedAt = index === null ? null : Math.min(Math.max(index, 0), state.data.report.turns.length - 1);
  if (pointedAt !== state.pointedAt) {
    state.pointedAt = pointedAt;
    render();
  }
}

function turnUnder({ clientX }) {
  const box = $("chart").getBoundingClientRect();
  return turnAt(clientX - box.left, box.width, state.data.report.turns.length);
}

const openPointed = () => go({ turn: state.data.report.turns[pointed()].id });

function findInTurn(text, skipped) {
  state.find = { text, skipped };
  render();
  const match = $("turn").querySelector("mark[aria-current]");
  match?.scrollIntoView({ block: "center" });
}

/** A date field changes with every key, so the page waits for a whole date and a pause. */
function chooseDates(field) {
  clearTimeout(typing);
  if (!field.checkValidity()) return;
  typedDates[field.id] = field.value;
  typing = setTimeout(() => {
    go({ ...typedDates, cursor: null, conversation: null, turn: null });
    typedDates = {};
  }, DATE_PAUSE);
}

function revealTurn() {
  $("turn")?.scrollIntoView({ block: "start" });
}

async function copyNote() {
  try {
    await navigator.clipboard.writeText($("note").textContent);
    state.find.copied = "Copied";
  } catch {
    getSelection().selectAllChildren($("note")); // a page that is served over plain HTTP has no clipboard
    state.find.copied = "Selected";
  }
  render();
}

async function downloadCsv() {
  const file = await api.csv(place());
  const href = URL.createObjectURL(file);
  h("a", { href, download: file.name }).click();
  URL.revokeObjectURL(href);
}

async function toggleFold() {
  const { id, fold_requested: requested, fold_refusal: refusal } = state.data.report;
  if (requested) await api.withdrawFold(id);
  else if (refusal) state.refusal = refusal;
  else await api.fold(id);
}

function askToForget() {
  const { id, tenant, user } = state.data.report;
  Object.assign($("confirm").dataset, { id, tenant, user: user ?? "" });
  const box = h("input", { id: "all-of-user", type: "checkbox" });
  patch($("whose"));
  patch($("whose"), user && h("label", {}, box, " And all the others of the user ", h("b", {}, user), " in this tenant"));
  $("confirm").showModal();
}

function forget() {
  const { id, tenant, user } = $("confirm").dataset;
  return $("all-of-user")?.checked ? api.eraseUser(tenant, user) : api.forget(id);
}

const CLICKS = {
  skip: () => $("fold").focus(),
  fold: () => act(toggleFold),
  forget: askToForget,
  confirmed: () => act(forget),
  csv: () => act(downloadCsv),
  copy: copyNote,
  "sign-out": () => lock(""),
};

const CHANGES = {
  tenant: (tenant) => go({ tenant, cursor: null, conversation: null, turn: null }),
  order: (order) => go({ order, cursor: null }),
  since: () => chooseDates($("since")),
  until: () => chooseDates($("until")),
};

const INPUTS = {
  find: (text) => findInTurn(text, 0),
  search(search) {
    history.replaceState(null, "", link({ search, cursor: null }));
    clearTimeout(typing);
    typing = setTimeout(refresh, SEARCH_PAUSE);
  },
};

const CHART_KEYS = {
  ArrowLeft: () => point(pointed() - 1),
  ArrowRight: () => point(pointed() + 1),
  Home: () => point(0),
  End: () => point(Infinity),
  Enter: openPointed,
};

function keysOf(target) {
  if (target.id === "chart") return CHART_KEYS;
  if (target.id === "find") return { Enter: () => findInTurn(state.find.text, state.find.skipped + 1) };
  const entry = target.closest?.(".list li");
  const focus = (neighbour) => () => neighbour?.firstChild.focus();
  return entry ? { ArrowUp: focus(entry.previousSibling), ArrowDown: focus(entry.nextSibling) } : {};
}

addEventListener("click", (event) => {
  // A link to the turn that is already open changes no address.
  if (place().turn && event.target.closest?.("a.to-turn")?.hash === location.hash) revealTurn();
  if (!event.target.closest?.("#chart")) return CLICKS[event.target.id]?.();
  point(turnUnder(event));
  openPointed();
});

addEventListener("change", ({ target }) => CHANGES[target.id]?.(target.value));
addEventListener("input", ({ target }) => INPUTS[target.id]?.(target.value));

addEventListener("keydown", (event) => {
  const action = !event.altKey && !event.metaKey && keysOf(event.target)[event.key];
  if (!action) return;
  event.preventDefault();
  action();
});

addEventListener("pointermove", (event) => {
  if (event.target.closest?.("#chart")) point(turnUnder(event));
  else if ($("chart") && document.activeElement !== $("chart")) point(null);
});

addEventListener("hashchange", async ({ oldURL }) => {
  const conversationBefore = state.data?.id;
  const turnBefore = new URLSearchParams(new URL(oldURL).hash.slice(1)).get("turn");
  Object.assign(state, { pointedAt: null, failure: null, refusal: null, find: { text: state.find.text, skipped: 0 } });
  await refresh();
  resetFields();
  if (!state.data) return;
  if (place().turn && place().turn !== turnBefore) revealTurn();
  else if (state.data.id !== conversationBefore && !document.activeElement.closest("#top"))
    $("detail")?.firstChild.scrollIntoView({ block: "nearest" });
});

/** A field that has been edited no longer follows its attribute, as after the Back button. */
function resetFields() {
  const values = { tenant: "", order: "", search: "", ...place(), ...dates(state.data?.totals) };
  for (const id of ["tenant", "order", "search", "since", "until"]) {
    const field = $(id);
    const beingTyped = field?.type === "date" && (field === document.activeElement || id in typedDates);
    if (field && !beingTyped && field.value !== values[id]) field.value = values[id];
  }
}

async function open() {
  await refresh();
  if (place().turn) revealTurn();
}

$("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  api.token.set($("token").value.trim());
  event.target.reset();
  open();
});

addEventListener("resize", render);
addEventListener("visibilitychange", () => document.hidden || state.locked || refresh());

render();
open();
